"""Reading an atlas at many points, as fast as numpy can."""

import numpy as np

from ...base.types import Array, Mask
from ..display.cut import LEAST_CONTRAST, background_level
from ..volume import Atlas

_CAVITY_CONTRAST = 24


class Sampler:
    """Looks up the voxels nearest to (3, ...) fractional indices."""

    def __init__(self, atlas: Atlas) -> None:
        self.atlas = atlas
        self._grey = np.asarray(atlas.grey).ravel()
        self._labels = None if atlas.labels is None else np.asarray(atlas.labels).ravel()
        self._background = background_level(atlas)
        grey, labels = self(np.mgrid[tuple(slice(0, side - 1, 24j) for side in atlas.grey.shape)])
        tissue = grey[self.is_tissue(grey, labels)] if self.is_tissue(grey, labels).any() else grey
        self.tones = ((np.arange(256) - tissue.mean()) / (tissue.std() + 1)).astype(np.float32)
        """Each grey value, in standard deviations from the tissue's mean."""

    def __call__(self, voxels: Array) -> tuple[Array, Array]:
        """Return the grey values and the label indices. Beyond the volume is background."""
        offsets = np.zeros(voxels.shape[1:], np.intp)
        outside = np.zeros(offsets.shape, bool)
        for along, count in zip(voxels, self.atlas.grey.shape, strict=True):
            index = np.rint(along).astype(np.int32)
            outside |= index.view(np.uint32) >= count
            offsets *= count
            offsets += index
        grey = self._grey.take(offsets, mode="clip")
        grey[outside] = self._background
        if self._labels is None:
            return grey, np.zeros(grey.shape, np.uint16)
        labels = self._labels.take(offsets, mode="clip")
        labels[outside] = 0
        return grey, labels

    def is_cavity(self, grey: Array) -> Mask:
        """Return which samples look as empty as the background, as a ventricle does."""
        return np.asarray(np.abs(grey.astype(np.int16) - self._background) <= _CAVITY_CONTRAST)

    def is_tissue(self, grey: Array, labels: Array) -> Mask:
        """Return which samples are not background."""
        if self._labels is not None and (self.atlas.is_brain or self.atlas.synthetic_grey):
            return np.asarray(labels > 0)
        contrast = np.abs(grey.astype(np.int16) - self._background)
        return np.asarray((contrast > LEAST_CONTRAST) | (labels > 0))
