"""Recognising an atlas by its looks, whatever its resolution, grey scale and axis order."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import permutations, product

import numpy as np
from scipy import ndimage

from ...base.types import Array
from ..display.cut import background_level
from ..volume import Atlas

_SIDE = 24
_REACH = 2.2  # standard deviations of the tissue's positions
_WORKING_SIDE = 110
_SAME_ATLAS = 0.94
_SYMMETRIC = 0.99


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """A small copy of a volume, centred on its tissue and scaled to it along each axis."""

    thumbnail: Array
    centre_um: Array
    spread_um: Array

    def mapping_to(self, other: "Fingerprint") -> Array | None:
        """Return the 3 x 4 affine map from this atlas's µm to the other's, if they are one."""
        best, mapping = _SAME_ATLAS, None
        for order, signs in product(permutations(range(3)), product((1, -1), repeat=3)):
            turned = self.thumbnail.transpose(order)[tuple(slice(None, None, s) for s in signs)]
            # The margin keeps a symmetric atlas from being mirrored on a rounding error.
            if (likeness := _likeness(turned, other.thumbnail)) > best:
                best = likeness + 0.002
                linear = (
                    np.eye(3)[list(order)] / self.spread_um * (other.spread_um * signs)[:, None]
                )
                mapping = np.column_stack([linear, other.centre_um - linear @ self.centre_um])
        return mapping

    def mirror_axis(self) -> int | None:
        """Return the axis about whose middle the atlas is symmetric, if there is one."""
        likeness = [_likeness(np.flip(self.thumbnail, i), self.thumbnail) for i in range(3)]
        return int(np.argmax(likeness)) if max(likeness) > _SYMMETRIC else None


@lru_cache(4)
def fingerprint_of(atlas: Atlas) -> Fingerprint:
    """Take an atlas's fingerprint. It reads only a sample of the voxels."""
    strides = np.maximum(np.array(atlas.grey.shape) // _WORKING_SIDE, 1)
    reduced = atlas.grey[tuple(slice(None, None, stride) for stride in strides)]
    grey = np.abs(reduced.astype(np.float32) - background_level(atlas))
    # Saturated weights depend on the outline, and hardly on how the grey values were scaled.
    typical = np.square(grey).sum() / (grey.sum() + 1e-9) + 1e-9
    weights = np.clip(grey / typical * 4 - 0.4, 0, 1) + 1e-9
    profiles = [weights.sum(axis=others, dtype=float) for others in ((1, 2), (0, 2), (0, 1))]
    centre = np.array([np.average(np.arange(len(p)), weights=p) for p in profiles])
    squares = np.array([np.average(np.arange(len(p)) ** 2, weights=p) for p in profiles])
    spread = np.sqrt(np.maximum(squares - centre**2, 0.1))
    for middle, width in zip(centre, spread, strict=True):
        places = middle + np.linspace(-_REACH, _REACH, _SIDE) * width
        spike = np.arange(len(grey)) - places[:, None]
        kernel = np.exp(-np.minimum(np.square(spike / (0.13 * width)), 30)).astype(np.float32)
        grey = np.tensordot(grey, kernel / np.float32(width), (0, 1))
    voxel_um = strides * np.array(atlas.voxel_um)
    return Fingerprint(grey / (grey.max() + 1e-9), centre * voxel_um, spread * voxel_um)


def _likeness(first: Array, second: Array) -> float:
    """Correlate the thumbnails' detail: outlines alone are alike in all brains of a species."""
    a, b = (t - ndimage.uniform_filter(t, 5) for t in (first, second))
    return float((a * b).sum() / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-12))
