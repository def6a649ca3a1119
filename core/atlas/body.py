"""Which voxels of an atlas are the brain or the body, and which are the space around it."""

import numpy as np

from ..base.types import Mask, Points
from .display.cut import background_level
from .volume import Atlas

_CONTRAST_OF_TISSUE = 0.25
"""Of the usual difference between tissue and the background."""


def body_at(atlas: Atlas, points_um: Points) -> Mask:
    """Return whether each of (..., 3) points is in the specimen.

    A brain's labels cover all of it. An embryo's may cover only its organs, so its grey counts too.
    """
    labelled = atlas.labels_at(points_um) > 0
    if atlas.labels is not None and (atlas.is_brain or atlas.synthetic_grey):
        return labelled
    background = np.int16(background_level(atlas))
    stride = max(atlas.grey.shape) // 48 + 1
    contrasts = np.abs(atlas.grey[::stride, ::stride, ::stride] - background)
    usual = contrasts[contrasts >= contrasts.mean()].mean()
    in_volume = atlas.nearest(np.broadcast_to(True, atlas.grey.shape), points_um)
    contrast = np.abs(atlas.nearest(atlas.grey, points_um) - background)
    return np.asarray(labelled | (in_volume & (contrast > _CONTRAST_OF_TISSUE * usual)))
