"""Showing an outline on the eye's other pictures, and copying it to another visit."""

from collections.abc import Iterable

import numpy as np

from ...base.errors import RegistraError
from ...base.types import Points
from ...project.annotation import Annotation, Surface, now
from ...project.eye import Eye
from ...project.frame.eye_frame import EyeFrame
from ..annotations import rings
from .drawing import Pen, free_names
from .extents import join_extents
from .polygons import Area, area_of, is_same_focus, move_area, parts_of, with_polygon

_TOLERANCE_PX = 0.05


def image_key(eye: Eye, annotation: Annotation) -> str:
    """Return the key of the pixels that a shape is on. A B-scan's shape is on its volume's."""
    return eye.photograph_key if annotation.image == "fundus" else eye.own_key


def outlines_of(eye: Eye) -> list[Annotation]:
    """Return an image's polygons, and then the areas that its extents join into."""
    drawn = [each for each in eye.annotations if each.is_outline]
    return drawn + [joined.outline for joined in join_extents(eye)]


def carry_outline(frame: EyeFrame, eye: Eye, annotation: Annotation, to_key: str) -> list[Points]:
    """Return a shape's path, and then its holes', in another picture. NaN marks no result."""
    paths = rings(annotation)
    if annotation.image == "bscan":
        paths = [np.column_stack([paths[0][:, 0], np.full(len(paths[0]), annotation.bscan or 0)])]
    return [frame.carry(path, image_key(eye, annotation), to_key) for path in paths]


def carry_area(frame: EyeFrame, eye: Eye, outline: Annotation, to_key: str) -> Area | None:
    """Return what an outline encloses in another picture, or None if it cannot be carried there."""
    if (key := image_key(eye, outline)) == to_key:
        return area_of(outline)
    return move_area(area_of(outline), lambda points: frame.carry(points, key, to_key))


def copy_outlines(
    frame: EyeFrame,
    from_eye: Eye,
    outlines: Iterable[Annotation],
    to_eye: Eye,
    grader: str = "",
    onto: Surface | None = None,
) -> tuple[Annotation, ...]:
    """Return another image's annotations with copies of these outlines, to start from.

    A focus that the grader has already outlined there is not copied. Raises `RegistraError` if
    the two images are not joined.
    """
    # A volume is graded on its en face image, and a pair on its photograph.
    image = onto or ("en_face" if to_eye.joins else "fundus")
    key = to_eye.own_key if image == "en_face" else to_eye.photograph_key
    shapes, names = list(to_eye.annotations), free_names(to_eye.annotations, "Outline")
    present = [(each, carry_area(frame, to_eye, each, key)) for each in outlines_of(to_eye)]
    for outline in (each for each in outlines if each.is_outline):
        if (area := carry_area(frame, from_eye, outline, key)) is None:
            raise RegistraError(f"The outline cannot be carried from {from_eye.id} to {to_eye.id}.")
        copy = outline.replace(
            image=image,
            lesion=outline.lesion_name,
            grader=grader.strip() or outline.grader,
            drawn_at=now(),
            origin="copied",
            came_from=from_eye.id,
        )
        theirs = [
            there
            for each, there in present
            if there and Pen(each.image, copy.grader, copy.lesion_class).can_change(each)
        ]
        for part in parts_of(area.simplify(_TOLERANCE_PX)):
            if not any(is_same_focus(part, there) for there in theirs):
                name = outline.name if outline.lesion_name == outline.name else next(names)
                shapes.append(with_polygon(copy.replace(name=name), part))
    return tuple(shapes)
