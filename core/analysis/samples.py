"""Sampling a section's tissue on a fine grid: each sample's structure, side, area and doubt."""

from dataclasses import dataclass

import numpy as np
from skimage.measure import points_in_poly

from ..atlas.sides import hemispheres_at
from ..atlas.volume import Atlas
from ..base.types import Array, Mask, Points, Size
from ..geometry.grid_sampling import GridMap, grid_points
from ..geometry.pixels import grid_axes, samples_for
from ..project.section import Section
from ..project.tissue_mask import MAX_MASK_SIDE
from .local_status import doubt_of, doubtful_at
from .tissue import measurable_on_grid

_SAMPLES_A_VOXEL = 3
_FEWEST_SAMPLES_A_SIDE = 512
_BAND_SAMPLES = 2**16  # So few stay in the CPU's cache.
_MOST_STRETCH = 50


@dataclass(frozen=True, eq=False)
class Samples:
    """Cells of the grid over a section.

    Attributes
    ----------
    zones
        Each one's label index and hemisphere, as `zones_at` gives them.
    areas
        Each one's area in the atlas, in square µm.
    """

    zones: Array
    areas: Array
    is_doubtful: Mask


def zones_at(atlas: Atlas, points_um: Array) -> Array:
    """Return each point's label index and hemisphere as one flat index into `Sums`."""
    return np.asarray(
        3 * atlas.labels_at(points_um).astype(np.intp) + hemispheres_at(atlas, points_um)
    )


def cell_size(section: Section, atlas: Atlas) -> Array:
    """Return the width and height of a sample, in the section's pixels."""
    assert section.size is not None
    return np.divide(section.size, _grid_size(section, atlas))


def sample_tissue(section: Section, atlas: Atlas) -> tuple[Mask, Samples]:
    """Return which cells of the grid are on measured tissue, and those cells row by row."""
    transform, doubt = section.transform(), doubt_of(section)
    assert transform is not None and section.size is not None
    size = _grid_size(section, atlas)
    (x, y), on_tissue = grid_axes(section.size, size), measurable_on_grid(section, size)
    whole = GridMap(transform, x, y)
    pieces = [(each.outline, GridMap(each.transform, x, y)) for each in section.pieces]
    zones, areas = [np.empty(0, np.intp)], [np.empty(0)]
    rows = max(_BAND_SAMPLES // len(x), 1)
    for band in (slice(top, top + rows) for top in range(0, len(y), rows)):
        if not (chosen := on_tissue[band]).any():
            continue
        positions, scales = whole.map_rows(band, chosen)
        for outline, piece in pieces:
            inside = points_in_poly(grid_points(x, y[band], chosen), outline)
            if inside.any():
                positions[inside], scales[inside] = piece.map_rows(band, scatter(inside, chosen))
        zones.append(zones_at(atlas, positions))
        areas.append(scales * np.divide(section.size, size).prod())
    if isinstance(doubt, bool):
        is_doubtful = np.full(sum(map(len, zones)), doubt)
    else:
        is_doubtful = doubt.doubtful_on_grid(x, y)[on_tissue]
    return on_tissue, Samples(np.concatenate(zones), _bounded(np.concatenate(areas)), is_doubtful)


def sample_slivers(section: Section, atlas: Atlas, pixels: Points, is_sampled: Mask) -> Samples:
    """Return a cell for each of the pixels in a zone that no sample fell in, and each cell once."""
    cell, zones = cell_size(section, atlas), zones_at(atlas, section.map(pixels))
    missed = ~is_sampled[zones]
    places = np.column_stack([zones[missed], (pixels[missed] + 0.5) // cell])
    first = np.unique(places, axis=0, return_index=True)[1]
    pixels, zones = pixels[missed][first], zones[missed][first]
    # The derivatives take small steps, because a neighbouring sample may lie in another piece.
    here, across, down = section.map(pixels + np.vstack([(0, 0), 1e-3 * np.diag(cell)])[:, None])
    areas = np.linalg.norm(np.cross(across - here, down - here), axis=-1) / 1e-6
    return Samples(zones, _bounded(areas), doubtful_at(section, pixels))


def scatter(values: Array, chosen: Mask) -> Array:
    """Return a grid that has the values in its chosen cells, and 0 in the others."""
    grid = np.zeros(chosen.shape, values.dtype)
    grid[chosen] = values
    return grid


def _grid_size(section: Section, atlas: Atlas) -> Size:
    """Return the size of a grid over the section that resolves the voxels and the tissue mask."""
    transform = section.transform()
    assert transform is not None and section.size is not None
    steps = transform.surface.array()[:, :2].T / atlas.voxel_um
    side = max(
        _SAMPLES_A_VOXEL * np.linalg.norm(steps, axis=1).max() * max(section.size),
        *(section.tissue.size if section.tissue else ()),
        _FEWEST_SAMPLES_A_SIDE,
    )
    return samples_for(section.size, min(side, MAX_MASK_SIDE))


def _bounded(areas: Array) -> Array:
    """Give an undefined sample no area, and keep one at a tear from outweighing the rest."""
    if not len(areas) or areas.max() <= _MOST_STRETCH * areas.min():
        return areas
    areas = np.nan_to_num(areas)
    return np.asarray(np.minimum(areas, _MOST_STRETCH * np.median(areas)))
