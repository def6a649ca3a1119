"""How alike a section and a cut look: SSIM, made blind to the stain.

Plain SSIM calls a perfect fit worthless when the stain is dark where the atlas is bright, and a
real stain may agree with the atlas in one organ and oppose it in the next. So the section is first
restained: each grey level becomes the atlas's mean under it, and then, over wide regions, it takes
on the cut's brightness, contrast and polarity. Both backgrounds become black, and only tissue is
scored, since empty slide always agrees with empty atlas.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter, uniform_filter
from skimage.metrics import structural_similarity

from ...base.progress import Progress, silent
from ...base.types import Array, Mask, Size
from ...data.placement import Piece
from ...geometry.pixels import bounds, samples_for
from ...geometry.resampling import resize_image
from ...geometry.transform import Transform
from ..pose import StandardView, distance_range, pose_of
from ..volume import Atlas
from .cut import Cut, background_level, cut_through

_SIDE = 160  # across the tissue, so that scores compare between atlases and scanners
_LEVELS = 12
_REGION = 61
_WINDOW = 7
_NEARLY_BLACK = 24


@dataclass(frozen=True, eq=False)
class Similarity:
    """SSIM, at most 1: its mean over the tissue, and its map, which is NaN elsewhere."""

    score: float
    map: Array


class Comparison:
    """One section, prepared for comparison with any number of cuts.

    `grey` and `mask` cover a section whose full size is `size`. `ignored` is left out of scores.
    """

    def __init__(self, grey: Array, mask: Mask, size: Size, ignored: Mask | None = None) -> None:
        self.size = size
        side = _SIDE * min(max(size) / np.ptp(bounds(mask, size), axis=0).max(), 2.5)
        width, height = samples_for(size, side)
        self.samples = max(width, _WINDOW), max(height, _WINDOW)
        cover = resize_image(mask, self.samples)
        self._mask = cover > 0.5
        self._grey = resize_image(grey * mask, self.samples) / np.maximum(cover, 1e-6)
        self._scored = np.ones_like(self._mask)
        if ignored is not None:  # with every window that reaches into it
            self._scored = ~maximum_filter(resize_image(ignored, self.samples) >= 0.5, _WINDOW)

    def to(self, cut: Cut) -> Similarity:
        """Compare the section with a cut made at `samples`."""
        target = np.abs(cut.grey.astype(np.float32) - background_level(cut.atlas))
        # A cavity is empty on the slide and only dim in the atlas. It counts as background.
        solid = cut.tissue & (self._mask | (target > _NEARLY_BLACK))
        target *= solid
        scored = (self._mask | solid) & self._scored
        both = self._mask & cut.tissue & self._scored
        if both.sum() < _WINDOW**2:
            return Similarity(0, np.where(scored, 0, np.nan))
        restained = _restained(self._grey, target, both) * self._mask
        brightest = max(float(np.percentile(target[both], 99)), _NEARLY_BLACK)
        _, local = structural_similarity(
            restained, target, win_size=_WINDOW, data_range=brightest, full=True
        )
        # Restaining can turn tissue black, but it never matches empty atlas.
        local *= 1 - uniform_filter((self._mask & ~cut.tissue).astype(np.float32), _WINDOW)
        return Similarity(float(local[scored].mean()), np.where(scored, local, np.nan))

    def by_distance(
        self,
        atlas: Atlas,
        transform: Transform,
        view: StandardView | None = None,
        steps: int = 50,
        progress: Progress = silent,
        pieces: Sequence[Piece] = (),
    ) -> tuple[Array, Array]:
        """Slide a placement through the whole atlas, and return the distances and their SSIM.

        One of the distances is the placement's own, and they lie closer together around it.
        """
        pose = pose_of(transform.plane, atlas, view)
        low, high = np.subtract(distance_range(pose, atlas), pose.distance)
        reach = np.linspace(-1, 1, steps // 2 * 2 + 1)
        offsets = np.abs(reach) ** 1.5 * np.where(reach < 0, min(low, 0), max(high, 0))
        offsets = np.unique(offsets)
        along = np.eye(3)[pose.view.axis]
        at_pose = cut_through(atlas, transform, self.size, self.samples, pieces).voxels
        scores = []
        for index, offset in enumerate(offsets):
            progress(index / len(offsets), "Comparing along the axis")
            slide = (offset * along / atlas.voxel_um).astype(np.float32)[:, None, None]
            scores.append(self.to(Cut(atlas, self.size, at_pose + slide)).score)
        return pose.distance + offsets, np.array(scores)


def _restained(grey: Array, target: Array, both: Mask) -> Array:
    """Give `grey`, region by region, the brightness, contrast and polarity of `target`."""
    weights = both.astype(np.float32)
    cover = uniform_filter(weights, _REGION) + 1e-4

    def mean(image: Array) -> Array:
        return np.asarray(uniform_filter(image * weights, _REGION) / cover)

    # First one curve for the whole section, which need not rise or fall throughout.
    order = np.argsort(grey[both], kind="stable")
    levels, means = (
        [part.mean() for part in np.array_split(image[both][order], _LEVELS)]
        for image in (grey, target)
    )
    grey = np.interp(grey, levels, means).astype(np.float32)
    grey_mean, target_mean = mean(grey), mean(target)
    grey_variance = np.maximum(mean(grey * grey) - grey_mean**2, 1)
    target_variance = np.maximum(mean(target * target) - target_mean**2, 0)
    polarity = np.sign(mean(grey * target) - grey_mean * target_mean)
    gain = polarity * np.sqrt(target_variance / grey_variance)
    restained = mean(gain) * grey + mean(target_mean - gain * grey_mean)
    return np.asarray(np.maximum(restained, 0), np.float32)
