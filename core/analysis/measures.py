"""Measuring one section: the area of tissue and the stain in each structure, on each side."""

import numpy as np

from ..atlas.sides import hemispheres_at
from ..atlas.volume import Atlas
from ..base.progress import Progress
from ..base.types import Array, Points, Size
from ..data.stains import Stains, stain_of
from ..geometry.pixels import pixel_grid, samples_for
from ..project.section import Section
from ..project.sources import source_problem
from ..project.tissue_mask import MAX_MASK_SIDE
from .local_status import doubtful_at
from .tissue import measurable_at

_BAND_PIXELS = 2**22
_SAMPLES_A_VOXEL = 3
_FEWEST_SAMPLES_A_SIDE = 512

Sums = dict[str, Array]
"""Quantities that add up, each of shape (label index, hemisphere code)."""


def zones_at(atlas: Atlas, points_um: Array) -> Array:
    """Return each point's label index and hemisphere as one flat index into `Sums`."""
    return np.asarray(
        3 * atlas.labels_at(points_um).astype(np.intp) + hemispheres_at(atlas, points_um)
    )


def sum_by_zone(atlas: Atlas, zones: Array, weights: Array | None = None) -> Array:
    """Add up the weights, or count the entries, of each zone."""
    flat = None if weights is None else weights.ravel()
    sums = np.bincount(zones.ravel(), flat, 3 * (len(atlas.structures) + 1))
    return sums.reshape(-1, 3).astype(float)


def measure_section(
    section: Section,
    atlas: Atlas,
    stain: Stains,
    progress: Progress,
    counted: Points | None = None,
) -> Sums:
    """Return the areas of a section's tissue and, if its image is at hand, its sums of intensity.

    The keys are `atlas_area`, `doubtful_area` and `specimen_area` in square µm, and for each
    channel `pixels NAME`, `intensity NAME` and, given a stain, `stained NAME`. Every zone that
    holds a `counted` pixel gets an area, even if it is a sliver that falls between the samples.
    """
    zones, sums = measure_areas(section, atlas, counted)
    if source_problem(section):
        return sums
    return sums | measure_intensities(section, atlas, zones, stain, progress)


def measure_areas(section: Section, atlas: Atlas, counted: Points | None) -> tuple[Array, Sums]:
    """Return the zones of a grid over a section, and its sums of area. No image is read."""
    assert section.size is not None
    samples = _sample_size(section, atlas)
    cell = np.divide(section.size, samples)
    grid = pixel_grid(section.size, samples)
    on_tissue = measurable_at(section, grid)
    zones = np.zeros(on_tissue.shape, np.intp)
    zones[on_tissue], sums = _areas(section, atlas, grid[on_tissue], cell)
    if counted is not None:
        for key, part in measure_slivers(section, atlas, counted, sums["atlas_area"]).items():
            sums[key] += part
    return zones, sums


def measure_slivers(section: Section, atlas: Atlas, counted: Points, areas: Array) -> Sums:
    """Return areas for the zones that hold some of the pixels, and have none in `areas`."""
    assert section.size is not None
    cell = np.divide(section.size, _sample_size(section, atlas))
    slivers = _pixels_in_unsampled_zones(section, atlas, counted, cell, areas)
    return _areas(section, atlas, slivers, cell)[1]


def _sample_size(section: Section, atlas: Atlas) -> Size:
    """Return the size of a grid over the section that resolves the voxels and the tissue mask."""
    transform = section.transform()
    assert transform is not None and section.size is not None
    voxels_a_pixel = np.linalg.norm(transform.plane.array()[:, :2].T / atlas.voxel_um, axis=1).max()
    side = max(
        _SAMPLES_A_VOXEL * voxels_a_pixel * max(section.size),
        *(section.tissue.size if section.tissue else ()),
        _FEWEST_SAMPLES_A_SIDE,
    )
    return samples_for(section.size, min(side, MAX_MASK_SIDE))


def _areas(section: Section, atlas: Atlas, pixels: Points, cell: Array) -> tuple[Array, Sums]:
    """Return the zones of (n, 2) samples, and the areas of their cells summed by zone."""
    points_um = section.map(pixels)
    zones = zones_at(atlas, points_um)
    # The derivatives take small steps, because a neighbouring sample may lie in another piece.
    across, down = (
        (section.map(pixels + 1e-3 * step) - points_um) / 1e-3 for step in np.diag(cell)
    )
    areas = np.nan_to_num(np.linalg.norm(np.cross(across, down), axis=-1))
    largest = 50 * np.median(areas) if len(areas) else 0
    areas = np.minimum(areas, largest)
    sums = {"atlas_area": sum_by_zone(atlas, zones, areas)}
    sums["doubtful_area"] = sum_by_zone(atlas, zones, areas * doubtful_at(section, pixels))
    if section.pixel_um:
        sums["specimen_area"] = sum_by_zone(atlas, zones) * cell.prod() * section.pixel_um**2
    return zones, sums


def _pixels_in_unsampled_zones(
    section: Section, atlas: Atlas, pixels: Points, cell: Array, areas: Array
) -> Points:
    """Of the pixels whose zones have no area, return one for each zone and cell of the grid."""
    zones = zones_at(atlas, section.map(pixels))
    missed = areas.ravel()[zones] == 0
    places = np.column_stack([zones[missed], (pixels[missed] + 0.5) // cell])
    return np.asarray(pixels[missed][np.unique(places, axis=0, return_index=True)[1]])


def measure_intensities(
    section: Section, atlas: Atlas, zones: Array, stain: Stains, progress: Progress
) -> Sums:
    """Read the image in bands at full resolution: reducing it would blur a sparse stain away."""
    from ..io.images import open_image  # The window starts without the readers.

    picture = open_image(section.source)
    width, height = picture.size
    columns = ((np.arange(width) + 0.5) * (zones.shape[1] / width)).astype(np.intp)
    band = max(_BAND_PIXELS // width, 1)
    sums: Sums = {}
    for top in range(0, height, band):
        progress(top / height, f"Measuring {section.source.path.name}")
        values = picture.values(region=(0, top, width, band))
        rows = ((top + np.arange(len(values)) + 0.5) * (zones.shape[0] / height)).astype(np.intp)
        under = zones[rows][:, columns]
        counts = sum_by_zone(atlas, under)
        for name, channel in zip(picture.channel_names, np.moveaxis(values, 2, 0), strict=True):
            parts = {
                f"pixels {name}": counts,
                f"intensity {name}": sum_by_zone(atlas, under, channel),
            }
            if own := stain_of(stain, name):
                parts[f"stained {name}"] = sum_by_zone(atlas, under[own.covers(channel)])
            sums |= {key: sums.get(key, 0) + part for key, part in parts.items()}
    return sums
