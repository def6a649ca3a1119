"""Between annotations and shapely's polygons."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
import shapely
from numpy.typing import ArrayLike
from shapely import Polygon
from shapely.geometry.base import BaseGeometry

from ...base.types import Points
from ...project.annotation import Annotation

Area: TypeAlias = BaseGeometry
Mapping = Callable[[Points], Points]
_DECIMALS = 3
_STEPS_ROUND = 240
_SAME_FOCUS = 0.25
"""Two outlines are of one focus if they share this much of the smaller."""


def enclose(outer: ArrayLike, holes: Sequence[ArrayLike] = ()) -> Area:
    """Return all that a ring goes round, even if it crosses itself, less its holes."""
    corners = np.asarray(outer, float)
    if len(corners) < 3:
        return Polygon()
    area = shapely.make_valid(Polygon(corners), method="structure", keep_collapsed=False)
    return area - shapely.union_all([enclose(hole) for hole in holes]) if len(holes) else area


def area_of(annotation: Annotation) -> Area:
    """Return what a polygon encloses, in the pixels of its own image."""
    return enclose(annotation.points, annotation.holes)


def parts_of(area: Area) -> list[Polygon]:
    """Return an area's separate polygons, the largest first."""
    parts = shapely.get_parts(shapely.get_parts(area))
    return sorted((p for p in parts if isinstance(p, Polygon) and p.area), key=lambda p: -p.area)


def rings_of(area: Area) -> list[Points]:
    """Return every closed ring of an area: each part's outer one, and then its holes."""
    return [shapely.get_coordinates(ring) for ring in shapely.get_rings(parts_of(area))]


def move_area(area: Area, mapping: Mapping) -> Area | None:
    """Return an area carried through a warp, or None if the warp is undefined on its edge."""
    moved = []
    for part in parts_of(area):
        dense = rings_of(shapely.segmentize(part, part.length / _STEPS_ROUND))
        points = mapping(np.vstack(dense))
        if not np.isfinite(points).all():
            return None
        outer, *holes = np.split(points, np.cumsum([len(ring) for ring in dense])[:-1])
        moved.append(enclose(outer, holes))
    return shapely.union_all(moved)


def is_same_focus(first: Area, second: Area) -> bool:
    """Whether two outlines, from two pictures, visits or graders, are of one focus."""
    return bool((first & second).area > _SAME_FOCUS * min(first.area, second.area))


def with_polygon(annotation: Annotation, polygon: Polygon) -> Annotation:
    """Return an annotation with another polygon's corners and holes."""
    outer, *holes = (ring[:-1].round(_DECIMALS).tolist() for ring in rings_of(polygon))
    return annotation.replace(shape="polygon", points=outer, holes=holes)
