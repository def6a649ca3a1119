"""An atlas's left and right, and which of two mirror-image planes to report."""

import numpy as np

from ..base.errors import FitError
from ..base.types import Array, Points, Size
from ..geometry.stages import Plane
from .pose import direction, nearest_view
from .volume import Atlas

HEMISPHERES = ("", "left", "right")
"""Indexed by the codes of `hemispheres_at`, which are BrainGlobe's."""


def choose_side(plane: Plane, atlas: Atlas, size: Size, flipped: bool) -> Plane:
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
    return mirror_plane(plane, atlas) if bool(conventional) == flipped else plane


def assumed_face(atlas: Atlas) -> Array | None:
    """Return the side from which sections are taken to be seen, if a picture cannot tell.

    That is so for a brain of labels alone: it is nearly symmetric, but cannot be mirrored exactly.
    A section is seen from this side if its plane's normal has a positive product with it.
    """
    left, behind, below = (direction(atlas, letter) for letter in "lpi")
    if atlas.symmetric or not (atlas.is_brain and atlas.synthetic_grey):
        return None
    if left is None or behind is None or below is None:
        return None
    return np.cross(-left, behind + below)


def mirror_plane(plane: Plane, atlas: Atlas) -> Plane:
    """Reflect a plane through a symmetric atlas's midline."""
    return plane.mapped(midline_mirror(atlas))


def midline_mirror(atlas: Atlas) -> Array:
    """Return the 3 x 4 matrix that swaps left and right."""
    axis = atlas.axis_of("lr")
    if axis is None or not atlas.symmetric:
        raise FitError("Left and right can be swapped only in a symmetric atlas.")
    mirror = np.eye(3, 4)
    mirror[axis, axis], mirror[axis, 3] = -1, 2 * atlas.centre_um[axis]
    return mirror


def has_hemispheres(atlas: Atlas) -> bool:
    """Whether the atlas has a left and a right."""
    has_midline = atlas.axis_of("lr") is not None and (atlas.symmetric or atlas.is_brain)
    return atlas.hemispheres is not None or has_midline


def hemispheres_at(atlas: Atlas, points_um: Points) -> Array:
    """Return 1 for left and 2 for right at (..., 3) points, and 0 where that is unknown."""
    if atlas.hemispheres is not None:
        codes = atlas.nearest(atlas.hemispheres, points_um)
        return np.where(codes <= 2, codes, 0).astype(np.uint8)
    axis = atlas.axis_of("lr")
    if axis is None or atlas.axes is None or not has_hemispheres(atlas):
        return np.zeros(points_um.shape[:-1], np.uint8)
    beyond = points_um[..., axis] - atlas.centre_um[axis]
    is_left = (beyond >= 0) == (atlas.axes[axis] == "r")
    return np.where(np.isnan(beyond), 0, np.where(is_left, 1, 2)).astype(np.uint8)
