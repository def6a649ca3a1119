"""QuickNII's and VisuAlign's geometry, for both import and export.

Their voxels count from corners, with x to the right, y to the front and z upwards. Their pixels
count from corners too. An anchoring is the image's top-left corner `o`, its top edge `u` and its
left edge `v`, held here as the rows of a 3 x 3 array.
"""

import re
from dataclasses import dataclass

import numpy as np

from ...atlas.volume import Atlas
from ...base.types import Array, Size
from ...geometry.stages import PiecewiseAffine, Plane
from ..atlases.allen import CCF_EXTENT_UM

ALLEN_TARGET = "ABA_Mouse_CCFv3_2017_25um.cutlas"
TARGET_SHAPES = {
    ALLEN_TARGET: (456, 528, 320),
    "ABA_Mouse_CCFv3_2015_25um.cutlas": (456, 528, 320),
    "WHS_Rat_v4_39um.cutlas": (512, 1024, 512),
}
"""The atlases that come with QuickNII and VisuAlign."""

_FIXED_CORNERS = np.array([(-0.1, -0.1), (1.1, -0.1), (-0.1, 1.1), (1.1, 1.1)])


@dataclass(frozen=True, eq=False)
class Target:
    """An atlas as QuickNII sees it, perhaps at another resolution: `shape` is along x, y, z."""

    atlas: Atlas
    name: str
    shape: tuple[float, ...]

    @property
    def axes(self) -> list[int]:
        """The atlas's axis for each of x, y, z. Where its axes are unknown, they are 0, 1, 2."""
        found = [self.atlas.axis_of(letters) for letters in ("lr", "ap", "si")]
        known = [axis for axis in found if axis is not None]
        return known if len(known) == 3 else [0, 1, 2]

    @property
    def reversed_axes(self) -> list[int]:
        """The atlas's axes that run against QuickNII's."""
        return [axis for axis, start in enumerate(self.atlas.axes or "") if start in "ras"]

    @property
    def own_shape(self) -> tuple[int, ...]:
        """The atlas's own shape along x, y, z."""
        return tuple(self.atlas.grey.shape[axis] for axis in self.axes)

    def fits(self) -> bool:
        """Whether the atlas has this target's proportions, as another resolution of it would."""
        ratios = np.divide(self.own_shape, self.shape)
        return bool(np.ptp(ratios) <= 0.02 * ratios.mean())

    def plane(self, anchoring: Array, size: Size) -> Plane:
        """Return the plane of an image of `size` with this anchoring."""
        linear, shift = self._to_micrometres()
        corner, top, left = anchoring @ linear.T
        across, down = top / size[0], left / size[1]
        return Plane.of(np.column_stack([across, down, shift + corner + (across + down) / 2]))

    def anchoring(self, plane: Plane, size: Size) -> Array:
        """Return the anchoring of an image of `size` in this plane."""
        linear, shift = self._to_micrometres()
        across, down, origin = plane.array().T
        edges = np.array([origin - shift - (across + down) / 2, across * size[0], down * size[1]])
        return np.asarray(edges @ np.linalg.inv(linear).T)

    def _to_micrometres(self) -> tuple[Array, Array]:
        extent = self.atlas.extent_um
        linear = np.zeros((3, 3))
        linear[self.axes, [0, 1, 2]] = extent[self.axes] / self.shape
        shift = -np.array(self.atlas.voxel_um) / 2
        linear[self.reversed_axes] *= -1
        shift[self.reversed_axes] += extent[self.reversed_axes]
        return linear, shift


def usual_target(atlas: Atlas) -> Target:
    """Return QuickNII's own edition of the atlas if it has one, or else the atlas as it is."""
    own = Target(atlas, re.sub(r"[^A-Za-z0-9.-]+", "_", atlas.name) + ".cutlas", (1, 1, 1))
    in_ccf = np.allclose(atlas.extent_um[own.axes], np.roll(CCF_EXTENT_UM, 1), rtol=0.005)
    if atlas.is_brain and in_ccf:
        return Target(atlas, ALLEN_TARGET, TARGET_SHAPES[ALLEN_TARGET])
    is_waxholm = atlas.name.lower().startswith("whs_sd_rat") and own.own_shape == (512, 1024, 512)
    return Target(atlas, "WHS_Rat_v4_39um.cutlas" if is_waxholm else own.name, own.own_shape)


def remove_shear(anchoring: Array) -> Array:
    """Make `v` perpendicular to `u` about the image's centre, as VisuAlign does on loading."""
    corner, top, left = anchoring
    upright = left - top * (left @ top) / (top @ top)
    upright *= np.linalg.norm(left) / np.linalg.norm(upright)
    return np.array([corner + (left - upright) / 2, top, upright])


def marker_warp(markers: Array, size: Size) -> PiecewiseAffine:
    """Return the warp of VisuAlign's markers. Each is x, y on the atlas, then on the tissue."""
    corners = _FIXED_CORNERS * size
    inside = ((markers[:, 2:] > corners[0]) & (markers[:, 2:] < corners[-1])).all(axis=1)
    pairs = np.vstack([np.tile(corners, 2), markers[inside]]) - 0.5
    return PiecewiseAffine(sources=pairs[:, 2:].tolist(), targets=pairs[:, :2].tolist())
