"""A heat map: slices of the atlas, with each structure coloured by its value."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from ...analysis.groups.results import NOTABLE_DOUBT, Results
from ...analysis.groups.statistics import SIGNIFICANT
from ...atlas.display.cut import cut_through
from ...atlas.display.outlines import outline_segments
from ...atlas.pose import Pose, StandardView, nearest_view, plane_at, pose_of, standard_views
from ...atlas.sides import hemispheres_at
from ...atlas.structures import Structure
from ...base.errors import RegistraError
from ...base.types import XY, Array, Mask
from ...geometry.pixels import pixel_grid
from ...geometry.transform import flat_section
from ..tables.groups import comparison_name
from .captions import atlas_title
from .panel import printable

MOST_ROWS = 12
_SAMPLES = 360
_MISSING = (0.85, 0.85, 0.85, 1)
_BRIGHTEST_PERCENT = 98
_PLAIN: dict[str, Any] = {"parse_math": False}


@dataclass(frozen=True, eq=False)
class Subject:
    """What one row of slices shows. Its arrays are (region, side), with the remainders last."""

    title: str
    values: Array
    is_flagged: Mask
    is_significant: Mask | None = None
    """Only a difference has this."""


@dataclass(frozen=True, eq=False)
class Slice:
    """A plane of the atlas, with each pixel's row in a `Subject`, or -1, and its side."""

    title: str
    rows: Array
    sides: Array
    is_tissue: Mask


def specimen_subjects(results: Results) -> list[Subject]:
    """Return a row for each specimen."""
    rows = zip(
        results.specimens, _joined(results, "values"), _joined(results, "is_flagged"), strict=True
    )
    return [Subject(specimen.name, values, flagged) for specimen, values, flagged in rows]


def group_subjects(results: Results) -> list[Subject]:
    """Return a row for each group's mean and, if there are two groups, one for their difference."""
    subjects = []
    for group, mean in zip(results.groups, _joined(results, "comparison.mean"), strict=True):
        members = results.members(group)
        flagged = np.asarray(_joined(results, "is_flagged")[members].any(axis=0))
        subjects.append(Subject(f"{group}, n = {members.sum()}", mean, flagged))
    if len(subjects) == 2:
        difference = _joined(results, "comparison.difference")
        flagged = subjects[0].is_flagged | subjects[1].is_flagged
        significant = np.zeros(difference.shape, bool)  # The table has no test of a remainder.
        significant[: len(results.regions.structures)] = results.comparison.q < SIGNIFICANT
        subjects.append(Subject(comparison_name(results), difference, flagged, significant))
    return subjects


def value_at(
    results: Results, subject: Subject, where: Slice, xy: XY
) -> tuple[Structure | None, float]:
    """Return the structure under a point of a slice's axes, and its value."""
    x, y = np.clip(np.round(xy).astype(int), 0, np.subtract(where.rows.shape[::-1], 1))
    painted = [*results.regions.structures, *results.remainders.regions.structures, None]
    return painted[int(where.rows[y, x])], float(_paint(subject.values, where, np.nan)[y, x])


def cut_slices(results: Results, count: int, plane: str = "", by_side: bool = False) -> list[Slice]:
    """Cut evenly spaced planes through the sections' range, or in another view the whole atlas."""
    atlas, measured = results.study.atlas, results.study.sections
    placed = [each.section.transform() for each in measured[:: len(measured) // 300 + 1]]
    planes = [transform.plane for transform in placed if transform]
    names = [nearest_view(each, atlas).name for each in planes]
    views = {view.name: view for view in standard_views(atlas)}
    if plane and plane not in views:
        raise RegistraError(f"The atlas's axes are unknown, so it has no {plane} plane.")
    view = views[plane or max(names, key=names.count)]
    own = [pose_of(p, atlas).distance for p, n in zip(planes, names, strict=True) if n == view.name]
    step, length = atlas.voxel_um[view.axis], atlas.extent_um[view.axis]
    ends = (min(own), max(own)) if own else (0.1 * length, 0.9 * length)
    shares = (np.arange(count) + 0.5) / count
    voxels = np.unique(np.round(np.interp(shares, (0, 1), ends) / step))
    slices = [_cut_slice(results, view, voxel * step, by_side) for voxel in voxels]
    return [each for each in slices if each.is_tissue.any()] or slices[:1]


def heat_map(
    results: Results, subjects: Sequence[Subject], slices: Sequence[Slice], inches: XY | None = None
) -> Figure:
    """Draw the subjects on the slices. The first axes are the slices, subject after subject.

    All rows share one scale, except that a difference has its own, centred on zero.
    """
    height, width = slices[0].rows.shape
    columns = len(slices)
    if len(subjects) == 1:  # One subject's slices wrap, so as to fill the page.
        columns = min(round(np.sqrt(1.6 * len(slices) * height / width)) or 1, columns)
    lines = -(-len(slices) // columns)
    inches = inches or (1.8 * columns + 1.5, 1.8 * height / width * lines * len(subjects) + 1.1)
    figure = Figure(figsize=inches, facecolor="white", layout="compressed")
    grid = figure.add_gridspec(lines * len(subjects), columns, wspace=0, hspace=0)
    panels = [
        [figure.add_subplot(grid[row * lines * columns + n]) for n in range(len(slices))]
        for row in range(len(subjects))
    ]
    outlines = [outline_segments(each.rows + each.is_tissue, (width, height), 8) for each in slices]
    for is_difference in (False, True):
        rows = [
            i for i, s in enumerate(subjects) if (s.is_significant is not None) == is_difference
        ]
        if not rows:
            continue
        scale, extend = _colour_scale([subjects[row] for row in rows], slices, is_difference)
        for row in rows:
            for axes, each, borders in zip(panels[row], slices, outlines, strict=True):
                _draw_slice(axes, subjects[row], each, borders, scale)
                if row == 0:
                    axes.set_title(each.title, size=7, pad=2)
            title = textwrap.fill(printable(subjects[row].title), 18)
            panels[row][0].set_ylabel(title, size=8, **_PLAIN)
        shown = [axes for row in rows for axes in panels[row]]
        aspect = min(8 * len(rows) * lines, 24)
        bar = figure.colorbar(scale, ax=shown, extend=extend, shrink=0.85, aspect=aspect, pad=0.01)
        bar.ax.tick_params(labelsize=7)
    figure.suptitle(printable(results.measure_name), size=11, **_PLAIN)
    caption = textwrap.fill(printable(_caption(results, subjects)), round(17 * inches[0]))
    figure.supxlabel(caption, x=0.01, ha="left", size=7, **_PLAIN)
    return figure


def _cut_slice(results: Results, view: StandardView, distance: float, by_side: bool) -> Slice:
    atlas = results.study.atlas
    spans = np.abs([view.right, view.down]) @ atlas.extent_um
    width, height = np.maximum(spans * _SAMPLES / spans.max(), 2).astype(int).tolist()
    size = width, height
    plane = flat_section(plane_at(Pose(view, distance), atlas, size))
    cut = cut_through(atlas, plane, size, size)
    sides = np.zeros(cut.labels.shape, np.intp)
    if by_side and len(results.sides) > 1:
        sides[:] = hemispheres_at(atlas, plane(pixel_grid(size)))
    title = f"{distance / 1000:.2f} mm" if atlas.calibrated else f"voxel {distance:.0f}"
    rest = results.remainders.regions.row_of_label
    rows = np.where(rest < 0, results.regions.row_of_label, len(results.regions.structures) + rest)
    return Slice(title, rows[cut.labels], sides, cut.tissue)


def _joined(results: Results, figure: str) -> Array:
    """Return a figure of the regions, and then of the remainders."""
    return np.concatenate([attrgetter(figure)(each) for each in (results, results.remainders)], -2)


def _paint(values: Array, where: Slice, outside: float) -> Array:
    return np.where(where.rows >= 0, values[where.rows, where.sides], outside)


def _colour_scale(
    subjects: Sequence[Subject], slices: Sequence[Slice], is_difference: bool
) -> tuple[ScalarMappable, Any]:
    """Return the scale, and the ends that values pass. A sliver's wild value does not set it."""
    shown = np.abs([_paint(s.values, each, np.nan)[::2, ::2] for s in subjects for each in slices])
    shown = shown[shown > 0]
    top = float(np.percentile(shown, _BRIGHTEST_PERCENT)) if shown.size else 1.0
    colours = colormaps["RdBu_r" if is_difference else "viridis"].with_extremes(bad=_MISSING)
    passed = ("both" if is_difference else "max") if (shown > top).any() else "neither"
    return ScalarMappable(Normalize(-top * is_difference, top), colours), passed


def _draw_slice(
    axes: Any, subject: Subject, where: Slice, borders: Array, scale: ScalarMappable
) -> None:
    values = _paint(subject.values, where, np.nan)
    pixels = scale.to_rgba(values, bytes=True)
    y, x = np.indices(values.shape)
    stripes = (_paint(subject.is_flagged, where, 0) > 0) & np.isfinite(values) & ((x + y) % 12 < 2)
    pixels[stripes, :3] = 170
    pixels[~where.is_tissue] = 0
    axes.imshow(pixels, interpolation="antialiased")
    is_difference = subject.is_significant is not None
    _draw_borders(axes, borders, "#00000050" if is_difference else "#ffffff70", 0.25)
    if subject.is_significant is not None:
        significant = _paint(subject.is_significant, where, 0)
        _draw_borders(axes, outline_segments(significant, values.shape[::-1], 8), "black", 0.8)
    axes.set(xticks=[], yticks=[], frame_on=False)


def _draw_borders(axes: Any, segments: Array, colour: str, width: float) -> None:
    path = np.pad(segments, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(-1, 2)
    lines = LineCollection([path], colors=colour, linewidths=width, capstyle="round")
    axes.add_collection(lines, autolim=False)


def _caption(results: Results, subjects: Sequence[Subject]) -> str:
    parts = [f"{atlas_title(results.study.atlas)}. Grey is not measured, which is not zero."]
    if any(subject.is_significant is not None for subject in subjects):
        parts.append(f"A black outline marks q under {SIGNIFICANT}.")
    if any(subject.is_flagged.any() for subject in subjects):
        parts.append(f"Stripes: {NOTABLE_DOUBT:.0%} or more of an animal's value is doubtful.")
    if results.question.without_doubtful:
        parts.append("Doubtful tissue is left out.")
    return " ".join(parts)
