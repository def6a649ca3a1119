"""Joining the extents that are marked on neighbouring B-scans into areas."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, product
from statistics import median_low
from typing import NamedTuple

import shapely

from ...geometry.tracks import Tracks
from ...project.annotation import Annotation
from ...project.eye import Eye
from ...project.specimen import name_key
from .polygons import enclose, parts_of, with_polygon

_WIDEST_STEP = 1 / 16
"""The share of a volume's B-scans that a grader may skip between marks: 0.4 mm of a 6 mm scan."""


class JoinedExtents(NamedTuple):
    """An outline on the en face image, its extents, and how many B-scans apart those lie."""

    outline: Annotation
    extents: tuple[Annotation, ...]
    step: int


class _Span(NamedTuple):
    row: int
    first: float
    last: float


def join_extents(eye: Eye) -> list[JoinedExtents]:
    """Return the areas that each grader's extents of one class and lesion cover.

    An extent stands for the retina half way to the next B-scan on each side, so an area is the
    sum of the extents' lengths times the B-scans' spacing.
    """
    base = eye.base
    if base and any(isinstance(stage, Tracks) for stage in base.stages):
        return []  # The B-scans of a star or of circles do not lie side by side.
    groups: dict[tuple[str, ...], list[Annotation]] = {}
    for each in eye.annotations:
        if each.shape == "extent":
            key = tuple(map(name_key, (each.grader, each.lesion_class, each.lesion_name)))
            groups.setdefault(key, []).append(each)
    widest = int(eye.size[1] * _WIDEST_STEP) if eye.size else 1
    return [joined for extents in groups.values() for joined in _join(extents, widest)]


def _join(extents: Sequence[Annotation], widest: int) -> list[JoinedExtents]:
    rows = _spans_by_row(extents)
    pairs = [
        (above, below)
        for upper, lower in pairwise(rows)
        for above, below in product(upper, lower)
        if above.first < below.last and below.first < above.last
    ]
    # A grader of a dense volume may mark only every few B-scans.
    gaps = [gap for above, below in pairs if (gap := below.row - above.row) <= widest]
    step = median_low(gaps) if len(gaps) >= 2 else 1
    pairs = [(above, below) for above, below in pairs if below.row - above.row < 2 * step]
    partners = Counter(end for above, below in pairs for end in ((above, 1), (below, -1)))
    cells = []
    for above, below in pairs:
        middle = (above.row + below.row) / 2
        is_simple = partners[above, 1] == partners[below, -1] == 1
        shared = ((above.first + below.first) / 2, (above.last + below.last) / 2)
        cells += [_cell(span, middle, shared if is_simple else span[1:]) for span in (above, below)]
    for span, side in product((span for row in rows for span in row), (-1, 1)):
        if not partners[span, side]:
            reach = step if partners[span, -side] else 1
            cells.append(_cell(span, span.row + side * reach / 2, span[1:]))
    joined = []
    for part in parts_of(shapely.union_all(cells).simplify(1e-9)):
        members = tuple(each for each in extents if part.intersects(_line(each)))
        times = [each.drawn_at for each in members if each.drawn_at]
        latest = max(times, default=None)
        flat = members[0].replace(shape="line", image="en_face", bscan=None, drawn_at=latest)
        skipped = step if len(members) > 1 else 1
        joined.append(JoinedExtents(with_polygon(flat, part), members, skipped))
    return joined


def _spans_by_row(extents: Sequence[Annotation]) -> list[list[_Span]]:
    """Return each marked B-scan's stretches in order, with those that overlap made one."""
    rows: dict[int, list[_Span]] = {}
    for span in sorted(map(_span, extents)):
        row = rows.setdefault(span.row, [])
        if row and span.first <= row[-1].last:
            row[-1] = row[-1]._replace(last=max(span.last, row[-1].last))
        else:
            row.append(span)
    return list(rows.values())


def _span(extent: Annotation) -> _Span:
    return _Span(extent.bscan or 0, *sorted(x for x, _ in extent.points))


def _line(extent: Annotation) -> shapely.LineString:
    row, first, last = _span(extent)
    return shapely.LineString([(first, row), (last, row)])


def _cell(span: _Span, to_row: float, ends: Sequence[float]) -> shapely.Geometry:
    near = [(span.first, span.row), (span.last, span.row)]
    return enclose([*near, (ends[1], to_row), (ends[0], to_row)])
