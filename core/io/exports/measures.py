"""Measuring one section: the area, points and stain in each structure, on each side."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ...atlas.sides import hemispheres_at
from ...atlas.tissue import section_tissue
from ...atlas.volume import Atlas
from ...geometry.pixels import pixel_grid
from ...geometry.resampling import values_at
from ...progress import Progress
from ...project.section import Section
from ...project.sources import source_problem
from ...types import Array, Mask
from ..images import open_image
from .sampling import damaged_at, geometry_of, sample_size

_BAND_PIXELS = 2**22
_MISSING_PART_RADIUS = 0.025  # of the tissue's width; anything thinner is a ventricle or a misfit

Sums = dict[str, Array]
"""Quantities that add up, each of shape (label index, hemisphere code)."""


@dataclass(frozen=True)
class Stain:
    """What counts as stained: values above `threshold`, in the file's units, or below it."""

    threshold: float
    is_dark: bool = False


def zones_at(atlas: Atlas, points_um: Array) -> Array:
    """Return each point's label index and hemisphere as one flat index into `Sums`."""
    return np.asarray(
        3 * atlas.labels_at(points_um).astype(np.intp) + hemispheres_at(atlas, points_um)
    )


def summed(atlas: Atlas, zones: Array, weights: Array | None = None) -> Array:
    """Add up the weights, or count the entries, of each zone."""
    flat = None if weights is None else weights.ravel()
    sums = np.bincount(zones.ravel(), flat, 3 * (len(atlas.structures) + 1))
    return sums.reshape(-1, 3).astype(float)


def measured(section: Section, atlas: Atlas, stain: Stain | None, progress: Progress) -> Sums:
    """Return a section's areas and, if its image is at hand, its sums of intensity.

    The keys are `atlas_area` and `specimen_area` in square µm, and for each channel `pixels NAME`,
    `intensity NAME` and, given a stain, `stained NAME`.
    """
    size, samples = geometry_of(section)[1], sample_size(section, atlas)
    pixels = pixel_grid(size, samples)
    points_um = section.map(pixels)
    zones = zones_at(atlas, points_um)
    has_image = not source_problem(section)
    if has_image:
        zones[_missing_tissue(section, zones >= 3)] = 0
    zones[damaged_at(section, pixels)] = 0
    cell = np.divide(size, samples)
    # Small steps, not the neighbouring samples, which may lie in another piece.
    across, down = (
        (section.map(pixels + 1e-3 * step) - points_um) / 1e-3 for step in np.diag(cell)
    )
    areas = np.nan_to_num(np.linalg.norm(np.cross(across, down), axis=-1))
    sums = {"atlas_area": summed(atlas, zones, np.minimum(areas, 50 * np.median(areas)))}
    if section.pixel_um:
        sums["specimen_area"] = summed(atlas, zones) * cell.prod() * section.pixel_um**2
    return sums | (_intensities(section, atlas, zones, stain, progress) if has_image else {})


def _missing_tissue(section: Section, labelled: Mask) -> Mask:
    """Return where the atlas has a broad part that the section lacks, such as a hemisphere."""
    was_segmented = section.tissue_strokes or (section.automatic and section.automatic.candidates)
    if not was_segmented:
        # Nobody has seen a tissue mask of an imported section, whose image may be anything.
        return np.zeros_like(labelled)
    tissue = section_tissue(section)
    expected = values_at(labelled, tissue.size, pixel_grid(tissue.size, tissue.mask.shape[::-1]))
    present = ndimage.binary_fill_holes(tissue.mask) if not section.tissue_strokes else tissue.mask
    absent = expected & ~present
    radius = _MISSING_PART_RADIUS * np.sqrt(expected.sum()) + 1
    cores = ndimage.distance_transform_edt(absent) > radius
    if not cores.any():
        return np.zeros_like(labelled)
    missing = ~present & (ndimage.distance_transform_edt(~cores) <= 2 * radius)
    return values_at(missing, tissue.size, pixel_grid(tissue.size, labelled.shape[::-1]))


def _intensities(
    section: Section, atlas: Atlas, zones: Array, stain: Stain | None, progress: Progress
) -> Sums:
    """Read the image in bands at full resolution: reducing it would blur a sparse stain away."""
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
        counts = summed(atlas, under)
        for name, channel in zip(picture.channel_names, np.moveaxis(values, 2, 0), strict=True):
            parts = {f"pixels {name}": counts, f"intensity {name}": summed(atlas, under, channel)}
            if stain:
                stained = channel < stain.threshold if stain.is_dark else channel > stain.threshold
                parts[f"stained {name}"] = summed(atlas, under[stained])
            sums |= {key: sums.get(key, 0) + part for key, part in parts.items()}
    return sums
