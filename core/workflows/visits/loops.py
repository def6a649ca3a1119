"""Registering an image on a second picture, which closes a loop that checks the tree."""

from collections.abc import Sequence

import numpy as np

from ...base.progress import Progress
from ...base.types import Mask, Points
from ...geometry.pixels import pixel_grid
from ...project.eye import CrossCheck, Eye
from ...project.frame.links import Links
from .pictures import as_photograph, register_on

_SAMPLES = (8, 8)
_FEWEST_SHARED = 6
_INNER_SHARE = 0.42
"""Of a picture's sides, about its middle. A camera's round field leaves the corners empty."""


def cross_check(image: Eye, anchors: Sequence[Eye], tree: Links, progress: Progress) -> Eye:
    """Return the image with where it lies on the first of the `anchors` that shares its field.

    The second registration searches afresh. If it is not sure, it says nothing either way.
    """
    assert image.size
    grid = pixel_grid(image.size, _SAMPLES).reshape(-1, 2)
    grid = grid[_is_inside(tree, grid, image.own_key, image.own_key)]
    for anchor in anchors:
        key = anchor.picture_key
        if key in (image.photograph_key, image.own_key) or image.is_root:
            continue
        shared = np.ones(len(grid), bool)
        for step in tree.path(image.own_key, key) or ():
            shared &= _is_inside(tree, grid, image.own_key, step.end)
        if shared.sum() < _FEWEST_SHARED:
            continue
        second = register_on(image, as_photograph(anchor), progress)
        targets = second.map(grid[shared])
        if second.fit_verdict().status != "ok" or not np.isfinite(targets).all():
            break
        check = CrossCheck(
            onto=key,
            width_px=min(tree.sizes[key]),
            sources=grid[shared].round(2).tolist(),
            targets=targets.round(2).tolist(),
        )
        return image.replace(cross_checks=(check,))
    return image


def _is_inside(tree: Links, points: Points, start: str, end: str) -> Mask:
    shares = (tree.carry(points, start, end) + 0.5) / tree.sizes[end] - 0.5
    return np.asarray(np.hypot(*shares.T) <= _INNER_SHARE)
