"""Recognising Allen's mouse brain (the CCF) in a bare volume, whose header misstates its axes."""

from dataclasses import dataclass

import numpy as np

from ...base.types import Array, Triple
from .volumes import subsample

CCF_EXTENT_UM = (13_200.0, 8_000.0, 11_400.0)
"""Front to back, top to bottom, and side to side."""

# The share of each twelfth of the box that is brain, from the front, the top and either side.
_PROFILES = (
    (0.10, 0.14, 0.23, 0.39, 0.53, 0.62, 0.66, 0.62, 0.55, 0.43, 0.46, 0.32),
    (0.05, 0.23, 0.42, 0.56, 0.65, 0.67, 0.65, 0.62, 0.56, 0.42, 0.24, 0.01),
    (0.02, 0.21, 0.40, 0.52, 0.66, 0.69, 0.69, 0.66, 0.52, 0.40, 0.21, 0.02),
)


@dataclass(frozen=True)
class CcfGrid:
    """How a volume holds the CCF."""

    axes: str
    voxel_um: Triple


def ccf_grid(brain: Array, stated_axes: str | None) -> CcfGrid | None:
    """Return the axes and voxel size of a volume that is the CCF, at any resolution.

    `brain` is its labels or its 8-bit grey values. Left cannot be told from right, so that comes
    from `stated_axes` if those are otherwise correct, and else is Allen's own: left first.
    """
    up, side, along = order = np.argsort(brain.shape)
    voxel_um = np.sort(CCF_EXTENT_UM) / np.array(brain.shape)[order]
    if min(brain.shape) < 24 or np.ptp(voxel_um) > 0.02 * voxel_um.mean():
        return None
    tissue = subsample(brain) > (25 if brain.dtype == np.uint8 else 0)
    for axis, expected in zip((along, up, side), _PROFILES, strict=True):
        profile = _profile(tissue, axis)
        if min(np.abs(way - expected).max() for way in (profile, profile[::-1])) > 0.12:
            return None
    lengthwise = _profile(tissue, along)
    front_first = lengthwise[:3].sum() < lengthwise[-3:].sum()
    # The brain stem leaves the back of the box low down.
    stem = np.moveaxis(tissue, (along, up), (0, 1))[:: -1 if front_first else 1]
    heights = np.nonzero(stem[: len(stem) // 16])[1]
    top_first = heights.size and heights.mean() > stem.shape[1] / 2
    starts = {along: "a" if front_first else "p", up: "s" if top_first else "i", side: "l"}
    axes = "".join(starts[axis] for axis in sorted(starts))
    size = float(f"{voxel_um[-1]:.3g}")
    return CcfGrid(stated_axes if stated_axes == axes.replace("l", "r") else axes, (size,) * 3)


def _profile(tissue: Array, axis: int) -> Array:
    shares = np.moveaxis(tissue, axis, 0).mean(axis=(1, 2))
    return np.asarray(np.repeat(shares, 12).reshape(12, -1).mean(axis=1))
