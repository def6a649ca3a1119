"""Measuring one section: the area of tissue and the stain in each structure, on each side."""

import numpy as np

from ..atlas.volume import Atlas
from ..base.progress import Progress
from ..base.types import Array, Points
from ..data.stains import Stains, stain_of
from ..project.section import Section
from ..project.sources import source_problem
from .samples import Samples, cell_size, sample_slivers, sample_tissue, scatter

_BAND_PIXELS = 2**22

Sums = dict[str, Array]
"""Quantities that add up, each of shape (label index, hemisphere code)."""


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
    on_tissue, samples = sample_tissue(section, atlas)
    sums = sum_samples(section, atlas, samples)[0]
    if counted is not None:
        slivers = sample_slivers(section, atlas, counted, sums["atlas_area"].ravel() != 0)
        for key, part in sum_samples(section, atlas, slivers)[0].items():
            sums[key] += part
    if source_problem(section):
        return sums
    zones = scatter(samples.zones, on_tissue)
    return sums | measure_intensities(section, atlas, zones, stain, progress)


def sum_samples(section: Section, atlas: Atlas, samples: Samples) -> tuple[Sums, Array]:
    """Return the samples' sums of area, and the share of each zone's samples that is doubtful."""
    codes, length = 2 * samples.zones + samples.is_doubtful, 6 * (len(atlas.structures) + 1)
    counts, areas = (
        np.bincount(codes, weights, length).reshape(-1, 3, 2).astype(float)
        for weights in (None, samples.areas)
    )
    count = counts[..., 0] + counts[..., 1]
    sums = {"atlas_area": areas[..., 0] + areas[..., 1], "doubtful_area": areas[..., 1]}
    if section.pixel_um:
        sums["specimen_area"] = count * cell_size(section, atlas).prod() * section.pixel_um**2
    return sums, counts[..., 1] / np.maximum(count, 1)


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
