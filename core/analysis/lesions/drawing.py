"""What the drawing tools do to an image's outlines. Each function returns new annotations."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
import shapely
from numpy.typing import ArrayLike
from shapely import Polygon

from ...base.types import XY
from ...project.annotation import DEFAULT_COLOUR, Annotation, Surface
from ...project.specimen import name_key
from .polygons import Area, area_of, enclose, parts_of, with_polygon

_TOLERANCE_PX = 0.05
"""How far an edge may move when needless corners are dropped."""
_LEAST_AREA_PX = 0.25


@dataclass(frozen=True)
class Pen:
    """Where a tool draws, and what it records on its outlines."""

    image: Surface
    grader: str = ""
    lesion_class: str = ""
    lesion: str = ""
    colour: str = DEFAULT_COLOUR
    bscan: int | None = None

    def can_change(self, annotation: Annotation) -> bool:
        """Whether a shape is a polygon of the pen's own image, class and grader."""
        return (
            annotation.shape == "polygon"
            and not annotation.is_site
            and (annotation.image, annotation.bscan) == (self.image, self.bscan)
            and name_key(annotation.lesion_class) == name_key(self.lesion_class)
            and name_key(annotation.grader) == name_key(self.grader)
        )

    def start(self, name: str) -> Annotation:
        """Return a signed annotation that has yet to be given its shape."""
        return Annotation(
            name=name,
            shape="point",
            points=((0, 0),),
            image=self.image,
            bscan=self.bscan,
            colour=self.colour,
            lesion_class=self.lesion_class.strip(),
            lesion=self.lesion.strip(),
        ).sign(self.grader)


def brush_area(path: ArrayLike, radius: float | XY) -> Area:
    """Return what a round brush covers along a path. Oblong pixels need a radius for each axis."""
    radii = np.broadcast_to(np.asarray(radius, float), 2)
    points = np.asarray(path, float).reshape(-1, 2) / radii
    line = shapely.LineString(points) if len(points) > 1 else shapely.Point(points[0])
    return shapely.transform(line.buffer(1), lambda corners: corners * radii)


def loop_area(path: ArrayLike) -> Area:
    """Return what a freehand loop goes round, once its ends are joined."""
    return enclose(path)


def add_area(annotations: Sequence[Annotation], area: Area, pen: Pen) -> tuple[Annotation, ...]:
    """Add an area to the pen's outlines. Those that it touches become one, in the first's place."""
    shapes, names = list(annotations), free_names(annotations, "Outline")
    for part in _tidy_parts(area):
        touched = _touched(shapes, part, pen)
        joined = shapely.union_all([part, *touched.values()])
        if len(touched) == 1 and joined.area - next(iter(touched.values())).area < 1e-6:
            continue  # A stroke within a copy changes nothing, so it does not confirm the copy.
        olds = [shapes[index] for index in touched] or [pen.start(next(names))]
        kept = next((each for each in olds if each.lesion_name), olds[0])
        place = min(touched, default=len(shapes))
        shapes = [each for index, each in enumerate(shapes) if index not in touched]
        shapes[place:place] = _reshape(kept, joined, pen, names)
    return tuple(shapes)


def erase_area(annotations: Sequence[Annotation], area: Area, pen: Pen) -> tuple[Annotation, ...]:
    """Take an area out of the pen's outlines. That may leave a hole, several foci, or nothing."""
    touched, names = _touched(annotations, area, pen), free_names(annotations, "Outline")
    shapes: list[Annotation] = []
    for index, each in enumerate(annotations):
        shapes += _reshape(each, touched[index] - area, pen, names) if index in touched else [each]
    return tuple(shapes)


def add_extent(
    annotations: Sequence[Annotation], first: XY, last: XY, pen: Pen
) -> tuple[Annotation, ...]:
    """Add the stretch of the pen's B-scan between two points, each an A-scan and a depth."""
    blank = pen.start(next(free_names(annotations, "Extent")))
    return (*annotations, blank.replace(shape="extent", points=sorted([first, last])))


def free_names(annotations: Iterable[Annotation], stem: str) -> Iterator[str]:
    """Yield the numbered names that no annotation has yet."""
    taken = {each.name for each in annotations}
    return (name for number in count(1) if (name := f"{stem} {number}") not in taken)


def _touched(annotations: Sequence[Annotation], area: Area, pen: Pen) -> dict[int, Area]:
    areas = {index: area_of(each) for index, each in enumerate(annotations) if pen.can_change(each)}
    return {index: each for index, each in areas.items() if (each & area).area > 0}


def _reshape(old: Annotation, area: Area, pen: Pen, names: Iterator[str]) -> list[Annotation]:
    """Return an outline for each part of an area. All stay foci of the old outline's lesion."""
    signed = old.sign(pen.grader)
    return [
        with_polygon(signed.replace(name=next(names), lesion=old.lesion_name) if n else signed, p)
        for n, p in enumerate(_tidy_parts(area))
    ]


def _tidy_parts(area: Area) -> list[Polygon]:
    """Drop needless corners, and specks and pinholes too small to have been meant."""
    return [
        Polygon(part.exterior, [h for h in part.interiors if Polygon(h).area >= _LEAST_AREA_PX])
        for part in parts_of(area.simplify(_TOLERANCE_PX))
        if part.area >= _LEAST_AREA_PX
    ]
