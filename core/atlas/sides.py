"""Which of two mirror-image planes to report, in an atlas where the picture cannot tell."""

import numpy as np

from ..geometry.stages import Plane
from ..types import Size
from .pose import direction, nearest_view
from .volume import Atlas


def sided(plane: Plane, atlas: Atlas, size: Size, flipped: bool) -> Plane:
    """Return the plane or its mirror image, so that image left is the animal's left.

    That is meant of the section turned upright, so the side does not depend on its roll. A
    sagittal section is taken to be from the left. `flipped` asks for the opposite.
    """
    left, behind, below = (direction(atlas, letter) for letter in "lpi")
    if not atlas.symmetric or left is None or behind is None or below is None:
        return plane
    if nearest_view(plane, atlas).name == "sagittal":
        middle = plane.forward(np.array([size]) / 2)[0]
        conventional = (middle - atlas.centre_um) @ left > 0
    else:
        conventional = plane.normal() @ np.cross(-left, behind + below) > 0
    return mirrored(plane, atlas) if bool(conventional) == flipped else plane


def mirrored(plane: Plane, atlas: Atlas) -> Plane:
    """Reflect a plane through a symmetric atlas's midline."""
    axis = atlas.axis_of("lr")
    matrix = plane.array()
    matrix[axis] = np.array([0, 0, 2 * atlas.centre_um[axis]]) - matrix[axis]
    return Plane.of(matrix)
