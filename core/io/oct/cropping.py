"""Finds the B-scan in exported frames that also show a localizer or a bar of text."""

import numpy as np

from ...base.types import Array, Mask, Region

_PAIRS = 7
_CHANGE = 3
_INK = 40
_NARROWEST_PANEL = 0.1


def bscan_region(frames: Array) -> Region | None:
    """Return the part of uint8 frames that changes between them, if the rest holds a picture.

    A blank margin is left alone: cropping it would renumber the A-scans of an ordinary volume.
    """
    count, height, width = frames.shape
    if count < 4:
        return None
    sample = frames[np.linspace(0, count - 1, min(count, _PAIRS + 1)).astype(int)].astype(np.int16)
    changes = (np.abs(np.diff(sample, axis=0)) > _CHANGE).mean(axis=0) > 0.5
    still = np.median(sample, axis=0)
    # A localizer and text have edges along a row. Flat layers and margins do not.
    edges = np.abs(np.diff(still, axis=1, prepend=still[:, :1]))
    if not changes.any():
        return None
    left, right = _longest_run(changes.mean(axis=0))
    pictured = (edges > _CHANGE) & ~changes
    if left < _NARROWEST_PANEL * width or pictured[:, : left - 1].mean() < 0.005:
        left = 0
    if right > (1 - _NARROWEST_PANEL) * width or pictured[:, right + 1 :].mean() < 0.005:
        right = width
    top, bottom = _longest_run(changes[:, left:right].mean(axis=1))
    inked = np.flatnonzero(((edges > _INK) & ~changes)[:, left + 1 : right].sum(axis=1) >= 6)
    above, below = inked[inked < top], inked[inked >= bottom]
    top = above.max() + 1 if above.size > 2 else 0
    bottom = below.min() if below.size > 2 else height
    region = (int(left), int(top), int(right - left), int(bottom - top))
    return None if region == (0, 0, width, height) else region


def _longest_run(activity: Array) -> tuple[int, int]:
    """Return the longest stretch of active lines, bridging a few quiet ones, such as a shadow."""
    active: Mask = activity > 0.2 * np.percentile(activity[activity > 0], 90)
    indices = np.flatnonzero(active)
    runs = np.split(indices, np.flatnonzero(np.diff(indices) > max(len(activity) // 50, 2)) + 1)
    longest = max(runs, key=len)
    return int(longest[0]), int(longest[-1]) + 1
