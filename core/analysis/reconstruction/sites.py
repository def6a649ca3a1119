"""An injection site or a lesion, rebuilt from its outlines on a specimen's sections."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from skimage.measure import points_in_poly

from ...atlas.volume import Atlas
from ...base.progress import Progress, silent
from ...base.types import Array, Points
from ...project.annotation import Annotation
from ...project.section import Section
from ..annotations import outline
from .doubts import MOST_DOUBTFUL, is_usable, name_sections, placement_doubt, verdict_of
from .solids import Solid
from .stacking import Grid, Series, fill_grid

_MOST_OUTSIDE = 0.25


def site_names(sections: Sequence[Section]) -> list[str]:
    """List the sites that are outlined on these sections."""
    shapes = (each for section in sections for each in section.annotations)
    return list(dict.fromkeys(each.name for each in shapes if each.is_site))


def build_site(
    name: str, sections: Sequence[Section], atlas: Atlas, progress: Progress = silent
) -> Solid:
    """Rebuild the site of this name. All within its outlines counts, since a lesion is a hole."""
    usable = list(filter(is_usable, sections))
    marked = [each for each in sections if _outlines(each, name) and not each.excluded]
    placed = list(filter(is_usable, marked))
    rims = [each.map(outline(shape)) for each in placed for shape in _outlines(each, name)]
    rim = np.vstack([np.empty((0, 3)), *rims])
    rim = rim[np.isfinite(rim).all(axis=1)]
    solid = partial(
        Solid.of, atlas=atlas, name=name, specimen=sections[0].specimen, spacing_um=np.zeros(3)
    )
    if not len(rim):
        verdict = verdict_of([], "No outline lies on a placed section that is in use.")
        grid = Grid.over(atlas, np.zeros((1, 3)))
        return solid(np.zeros(grid.shape), grid, sections=(), verdict=verdict, has_depth=False)
    series = Series.of(usable, atlas, rim.mean(axis=0))
    outlined = [index for index, each in enumerate(series.sections) if _outlines(each, name)]
    if not outlined:  # It was outlined only on sections that were cut another way.
        series = Series.of(placed, atlas, rim.mean(axis=0))
        outlined = list(range(len(series.sections)))
    used = [series.sections[index] for index in outlined]
    has_depth = bool(series.spacing_um) and len(used) > 1
    doubts = _doubts(series, outlined, marked)
    series = _around(series, outlined)
    doubts.insert(0, placement_doubt(series.sections, partial(_rim_on, name, rim), MOST_DOUBTFUL))
    reach = np.eye(3)[series.axis] * series.reach_um
    grid = Grid.over(atlas, np.vstack([rim - reach, rim + reach]))
    (volume,) = fill_grid(series, grid, partial(_inside, name), progress)
    ids = tuple(section.id for section in used)
    site = solid(volume, grid, sections=ids, verdict=verdict_of(doubts), has_depth=has_depth)
    site = replace(site, spacing_um=series.step_um)
    if not len(site.voxels):
        failure = "The outlines enclose nothing of the atlas."
        return replace(site, verdict=verdict_of(doubts, failure), has_depth=False)
    outside = site.by_zone[0].sum() / site.by_zone.sum()
    if atlas.is_brain and atlas.labels is not None and outside > _MOST_OUTSIDE:
        doubts.append(f"{outside:.0%} of it lies outside the atlas's brain.")
    return replace(site, verdict=verdict_of(doubts))


def _outlines(section: Section, name: str) -> list[Annotation]:
    return [each for each in section.annotations if each.is_site and each.name == name]


def _rim_on(name: str, rim_um: Points, section: Section) -> Points:
    """Return a section's own outlines or, for a bare one, the pixels that face the site."""
    own, transform = _outlines(section, name), section.transform()
    assert transform is not None
    return np.vstack([*map(outline, own)]) if own else transform.inverse()(rim_um[::10])


def _inside(name: str, section: Section, pixels: Points, _: Progress) -> Array:
    inside = np.zeros(len(pixels), bool)
    for shape in _outlines(section, name):
        inside |= points_in_poly(pixels, shape.points)
    return inside[:, None].astype(float)


def _around(series: Series, outlined: list[int]) -> Series:
    """Keep the outlined sections, and the bare one at each end that limits the site.

    A bare section between two outlines was skipped, so its neighbours stand for it.
    """
    bounds = {max(outlined[0] - 1, 0), min(outlined[-1] + 1, len(series.sections) - 1)}
    kept = sorted({*outlined, *bounds})
    spacing = series.spacing_um
    if spacing and len(outlined) > 1:
        spacing = max(spacing, float(np.median(np.diff(series.depths_um[outlined]))))
    sections = tuple(series.sections[index] for index in kept)
    return replace(series, sections=sections, depths_um=series.depths_um[kept], spacing_um=spacing)


def _doubts(series: Series, outlined: list[int], marked: Sequence[Section]) -> list[str]:
    first, last, kept = outlined[0], outlined[-1], _around(series, outlined)
    used = {series.sections[index].id for index in outlined}
    doubts = []
    if len(outlined) == 1 or not series.spacing_um:
        doubts.append("It is outlined at one depth, so it has no volume, and shares are of area.")
    elif len(outlined) == 2:
        doubts.append("Two outlines give only a rough volume.")
    if series.spacing_um and (first == 0 or last == len(series.sections) - 1):
        doubts.append("It reaches the end of the series, so it may go on beyond.")
    if bare := [each for each in series.sections[first:last] if each.id not in used]:
        doubts.append(f"It is taken to pass through {name_sections(bare)}, with no outline there.")
    if kept.wide_gaps().any():
        doubts.append("The series has a wide gap at the site, so the volume may be too small.")
    if left_out := [each for each in marked if each.id not in used]:
        doubts.append(
            f"The outlines on {name_sections(left_out)} are left out, since the section is not "
            "placed or was cut another way."
        )
    return doubts
