"""What has become brighter or darker between two visits."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from ...base.errors import RegistraError
from ...base.types import Array, Points
from ...data.verdict import Verdict
from .brightness import LOG_LEVELS, details_of
from .grid import Grid, shared_bounds
from .mosaic import Mosaic
from .placing import FieldPicture

_JUDGING_SIDE = 160
_FEWEST_SHARED = 200
_LEAST_LIKENESS = 0.3
_NOISE_BLUR = 1.0  # pixels of the coarser picture


@dataclass(frozen=True, eq=False)
class Difference:
    """Two mosaics, of which the later has been given the earlier's brightness.

    Attributes
    ----------
    verdict
        Whether they look alike enough to subtract. It does not judge their registration.
    channel
        The one that is compared: green, in which vessels and lesions show best, unless it is empty.
    """

    earlier: Mosaic
    later: Mosaic
    bounds: Points
    channel: int
    verdict: Verdict

    @classmethod
    def of(cls, earlier: Mosaic, later: Mosaic) -> Self:
        """Compare two mosaics. Raises `RegistraError` if they show different parts of the eye."""
        apart = RegistraError("The two pictures show different parts of the eye.")
        if (bounds := shared_bounds(earlier.bounds, later.bounds)) is None:
            raise apart
        later, grid = later.matched_to(earlier), Grid.around(bounds, _JUDGING_SIDE)
        before, after = earlier.render(grid), later.render(grid)
        shared = (before[..., 3] & after[..., 3]) > 0
        if shared.sum() < _FEWEST_SHARED:
            raise apart
        spreads = before[shared][:, :3].std(axis=0)
        channel = 1 if spreads[1] >= 0.1 * spreads.max() else int(spreads.argmax())
        first, second = (
            details_of(LOG_LEVELS[each[..., channel]], shared) for each in (before, after)
        )
        likeness = first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9)
        verdict = Verdict(status="ok", confidence=float(np.clip(likeness, 0, 1)))
        if likeness < _LEAST_LIKENESS:
            message = "The two pictures look unlike, so their difference may not be a change."
            verdict = verdict.replace(status="check", message=message)
        return cls(earlier, later, bounds, channel, verdict)

    @property
    def parts(self) -> list[FieldPicture]:
        """The pixels that it keeps in memory."""
        return [*self.earlier.parts, *self.later.parts]

    def render(self, grid: Grid) -> Array:
        """Return the change in brightness in per cent of the two's mean. NaN is not in both."""
        before, after = self.earlier.render(grid), self.later.render(grid)
        shared = (before[..., 3] & after[..., 3]) > 0
        ratio = LOG_LEVELS[after[..., self.channel]] - LOG_LEVELS[before[..., self.channel]]
        blur = _NOISE_BLUR * max(self.earlier.step / grid.step, self.later.step / grid.step, 0.7)
        sums, weights = (
            ndimage.gaussian_filter(each, min(blur, 8), output=np.float32)
            for each in (ratio * shared, shared.astype(np.float32))
        )
        return np.where(shared, 200 * np.tanh(sums / np.maximum(weights, 1e-6) / 2), np.nan)
