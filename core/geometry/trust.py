"""Where on an image its registration can be trusted."""

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from ..base.types import XY, Frozen, Mask
from .sheet import Spline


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
    """

    doubt: Spline
    doubtful_share: float = Field(ge=0, le=1)
    worst: XY | None = None

    def is_doubtful(self, pixels: ArrayLike) -> Mask:
        """Return whether each of (..., 2) pixels is `check`. An undefined one is."""
        given = np.asarray(pixels, float)
        return np.asarray(~(self.doubt(given.reshape(-1, 2)) <= 1)).reshape(given.shape[:-1])
