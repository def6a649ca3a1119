"""Cutting directions: drawn as laboratories choose them, and completed to upright axes."""

import numpy as np

from ..base.types import Array
from ..data.placement import Orientation
from ..geometry.stages import Plane
from .volume import Atlas

_AXES = {"coronal": "ap", "sagittal": "lr", "horizontal": "si"}
_BRAIN_SHARES = (0.78, 0.12, 0.1)
_TILT_DEGREES = 5.5
_MOST_TILT_DEGREES = 16


def random_normals(
    atlas: Atlas, orientation: Orientation | None, rng: "np.random.Generator", count: int
) -> Array:
    """Return (count, 3) unit normals, tilted a little from the orientation's axis.

    With no orientation, a brain is cut mostly in the coronal plane, and anything else in any.
    """
    axes = {name: atlas.axis_of(letters) for name, letters in _AXES.items() if atlas.axes}
    if orientation is None and atlas.is_brain and axes:
        chosen = np.array([*axes.values()])[
            np.cumsum(_BRAIN_SHARES[:2]).searchsorted(rng.random(count))
        ]
    elif orientation is not None and orientation in axes:
        chosen = np.full(count, axes[orientation])
    else:
        normals = rng.normal(size=(count, 3))
        return np.asarray(normals / np.linalg.norm(normals, axis=1, keepdims=True))
    tilts = rng.normal(0, _TILT_DEGREES, (count, 3))
    normals = np.tan(np.radians(np.fmod(tilts, _MOST_TILT_DEGREES)))
    normals[np.arange(count), chosen] = 1
    return np.asarray(normals / np.linalg.norm(normals, axis=1, keepdims=True))


def upright_axes(normal: Array) -> Array:
    """Return a fixed choice of (across, down, normal) for a plane, as rows.

    The normal is turned to face along its nearest axis, so both faces give the same answer.
    """
    axis = int(np.abs(normal).argmax())
    normal = normal * np.sign(normal[axis])
    towards = int(axis != 1)
    down = np.eye(3)[towards] - normal[towards] * normal
    down /= np.sqrt(down @ down)
    return np.array([cross(down, normal), down, normal])


def cross(first: Array, second: Array) -> Array:
    """Return the cross product of two vectors, ten times faster than NumPy's general one."""
    (a, b, c), (x, y, z) = first.tolist(), second.tolist()
    return np.array([b * z - c * y, c * x - a * z, a * y - b * x])


def project_into(plane: Plane, normal: Array, depth: float) -> Plane:
    """Project a plane into the one where `normal . point = depth`."""
    matrix = plane.array()
    flattened = matrix - np.outer(normal, normal @ matrix - (0, 0, depth))
    # A plane at right angles has no projection, but any start will do for one so wrong.
    if abs(plane.normal() @ normal) < 0.1:
        flattened[:, :2] = upright_axes(normal)[:2].T * np.linalg.norm(plane.across)
    return Plane.of(flattened)
