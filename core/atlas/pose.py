"""A plane as a person reads it: distance, pitch, yaw and roll.

The angles are measured from the nearest of three standard views. Every plane is within 55° of
one of them, so the angles never come near the singularity at a pitch of 90°.
"""

from dataclasses import dataclass

import numpy as np

from ..base.types import Array, Size
from ..data.placement import Orientation
from ..geometry.stages import Plane
from .volume import Atlas

# For each view: the letters of its axis, then where image right and image down point.
_ANATOMICAL_VIEWS = {
    "coronal": ("ap", "r", "i"),
    "sagittal": ("lr", "p", "i"),
    "horizontal": ("si", "r", "p"),
}
_OPPOSITE = dict(zip("apsilr", "paisrl", strict=True))


@dataclass(frozen=True, eq=False)
class StandardView:
    """A standard way to cut an atlas: across one array axis, shown upright.

    `right` and `down` are the image's directions, as unit vectors along the atlas's axes.
    """

    name: str
    axis: int
    right: Array
    down: Array


@dataclass(frozen=True)
class Pose:
    """Where a plane lies. Distance, pitch and yaw do not depend on how the image was mounted.

    Attributes
    ----------
    distance
        The coordinate along the view's axis, in µm, at which the plane crosses the line through
        the middle of the atlas. Pitch, yaw and roll turn the plane about that point.
    pitch, yaw
        In degrees. They are positive when the upright cut's bottom (pitch) or right edge (yaw)
        lies at a greater distance than its middle.
    roll
        The degrees by which the tissue is turned clockwise in the image.
    mirrored
        Whether the image shows the plane from the side opposite to the view's.
    """

    view: StandardView
    distance: float
    pitch: float = 0
    yaw: float = 0
    roll: float = 0
    mirrored: bool = False

    def frame(self) -> Array:
        """Return the unit vectors of the image's x and y, and of growing distance, as columns."""
        pitch, yaw, roll = np.radians([self.pitch, self.yaw, self.roll])
        deeper = np.eye(3)[self.view.axis]
        right, deeper = _turn(self.view.right, deeper, yaw)
        down, deeper = _turn(self.view.down, deeper, pitch)
        across, down = _turn(-right if self.mirrored else right, down, -roll)
        return np.column_stack([across, down, deeper])


def direction(atlas: Atlas, towards: str) -> Array | None:
    """Return the unit vector towards `a`, `p`, `s`, `i`, `l` or `r`, if the axes are known."""
    axis = atlas.axis_of(towards + _OPPOSITE[towards])
    if axis is None or atlas.axes is None:
        return None
    return np.asarray(np.eye(3)[axis] * (-1 if atlas.axes[axis] == towards else 1))


def standard_views(atlas: Atlas) -> list[StandardView]:
    """Return the coronal, sagittal and horizontal views, or else the three of the array."""
    views = []
    for name, (letters, *towards) in _ANATOMICAL_VIEWS.items():
        axis = atlas.axis_of(letters)
        right, down = (direction(atlas, letter) for letter in towards)
        if axis is None or right is None or down is None:
            unit = np.eye(3)
            spans = ((2, 1), (2, 0), (1, 0))
            return [
                StandardView(f"axis {i}", i, unit[x], unit[y]) for i, (x, y) in enumerate(spans)
            ]
        views.append(StandardView(name, axis, right, down))
    return views


def usual_orientation(atlas: Atlas) -> Orientation:
    """Return the planes to search when a person has not said."""
    return "coronal" if atlas.is_brain and atlas.axes else "any"


def nearest_view(plane: Plane, atlas: Atlas) -> StandardView:
    """Return the standard view that the plane is most nearly parallel to."""
    normal = np.abs(plane.normal())
    return max(standard_views(atlas), key=lambda view: normal[view.axis])


def pose_of(
    plane: Plane, atlas: Atlas, view: StandardView | None = None, middle: Array | None = None
) -> Pose:
    """Measure a plane from `view`, by default the nearest.

    `middle` stands in for the middle of the atlas, so that a small piece can turn about itself.
    """
    view = view or nearest_view(plane, atlas)
    normal = plane.normal()
    normal = normal * np.copysign(1, normal[view.axis])
    middle = atlas.centre_um if middle is None else middle
    distance = middle[view.axis] + normal @ (plane.origin - middle) / max(normal[view.axis], 1e-9)
    pitch = float(np.degrees(np.arcsin(np.clip(-normal @ view.down, -1, 1))))
    yaw = float(np.degrees(np.arctan2(-normal @ view.right, normal[view.axis])))
    in_plane = Pose(view, 0, pitch, yaw).frame()[:, :2].T @ plane.array()[:, :2]
    mirrored = bool(np.linalg.det(in_plane) < 0)
    (a, b), (c, d) = in_plane * [[-1 if mirrored else 1], [1]]
    # The rotation of the polar decomposition, which stretch and shear leave alone.
    roll = float(np.degrees(np.arctan2(b - c, a + d)))
    return Pose(view, float(distance), pitch, yaw, roll, mirrored)


def with_pose(plane: Plane, pose: Pose, atlas: Atlas, middle: Array | None = None) -> Plane:
    """Carry a plane rigidly to a pose. Its scale, shear and shift within the plane stay."""
    before = pose_of(plane, atlas, pose.view, middle)
    turn = pose.frame() @ before.frame().T
    matrix = turn @ plane.array()
    matrix[:, 2] += _pivot(pose, atlas, middle) - turn @ _pivot(before, atlas, middle)
    return Plane.of(matrix)


def plane_at(pose: Pose, atlas: Atlas, size: Size, pixel_um: float | None = None) -> Plane:
    """Return the plane with this pose, centred on an image of `size`.

    With no `pixel_um`, the whole cut just fits into the image.
    """
    directions = pose.frame()[:, :2]
    scale = pixel_um or float((atlas.extent_um @ np.abs(directions) / size).max())
    steps = directions * scale
    origin = _pivot(pose, atlas, None) - steps @ ((np.array(size) - 1) / 2)
    return Plane.of(np.column_stack([steps, origin]))


def distance_range(pose: Pose, atlas: Atlas) -> tuple[float, float]:
    """Return the least and greatest distances at which a plane this tilted meets the volume."""
    normal = np.abs(pose.frame()[:, 2])
    reach = float(normal @ atlas.centre_um / max(normal[pose.view.axis], 1e-9))
    middle = float(atlas.centre_um[pose.view.axis])
    return middle - reach, middle + reach


def _pivot(pose: Pose, atlas: Atlas, middle: Array | None) -> Array:
    pivot = np.array(atlas.centre_um if middle is None else middle, float)
    pivot[pose.view.axis] = pose.distance
    return pivot


def _turn(first: Array, second: Array, angle: float) -> tuple[Array, Array]:
    """Turn two perpendicular unit vectors in their plane, the first towards the second."""
    cos, sin = np.cos(angle), np.sin(angle)
    return cos * first + sin * second, cos * second - sin * first
