"""Where on an image its registration can be trusted."""

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from ..base.types import XY, Array, Frozen, Mask
from .sheet import Spline

MOST_DOUBTFUL_SHARE = 0.1
"""With more of its tissue in doubt than this, a section is not `ok`."""


class LocalTrust(Frozen):
    """A coarse map of doubt over an image's own pixels.

    Attributes
    ----------
    doubt
        A point's status is `check` where this exceeds 1, and `ok` elsewhere.
    doubtful_share
        The share of the tissue that is `check`.
    worst
        The middle of the weightiest doubtful area, or None if there is none.
    outlines
        Those of the doubtful areas of tissue, apart from specks.
    sole_message
        The message of a `check` that this map alone caused. Under any other, all is in doubt.
    """

    doubt: Spline
    doubtful_share: float = Field(ge=0, le=1)
    worst: XY | None = None
    outlines: tuple[tuple[XY, ...], ...] = ()
    sole_message: str | None = None

    def answers_for(self, status: str, message: str) -> bool:
        """Whether this map holds all the doubt that a verdict has."""
        return status == "ok" or message == self.sole_message

    def is_doubtful(self, pixels: ArrayLike) -> Mask:
        """Return whether each of (..., 2) pixels is `check`. An undefined one is."""
        given = np.asarray(pixels, float)
        return np.asarray(~(self.doubt(given.reshape(-1, 2)) <= 1)).reshape(given.shape[:-1])

    def doubtful_on_grid(self, x: Array, y: Array) -> Mask:
        """Return `is_doubtful` for a whole (y, x) grid of pixels."""
        doubt = self.doubt.on_grid(x, y)[0]
        return np.vstack([doubt[top : top + 64] > 1 for top in range(0, len(y), 64)])
