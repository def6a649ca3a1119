"""Array aliases, and the base of every value that a project stores."""

from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

Array = NDArray[Any]
Mask = NDArray[np.bool_]
Points = NDArray[np.floating[Any]]
"""Shape (n, 2) as x, y, or (n, 3) along the atlas's axes. A row of NaN means "undefined here"."""

XY = tuple[float, float]
Triple = tuple[float, float, float]
Size = tuple[int, int]
"""Width, then height, in pixels."""
MAX_SIDE = 1_000_000
_Side = Annotated[int, Field(ge=1, le=MAX_SIDE)]
StoredSize = tuple[_Side, _Side]
"""A size that a file may claim."""
Region = tuple[int, int, int, int]
"""Left, top, width and height, in full-resolution pixels."""


class Frozen(BaseModel):
    """An immutable, validated value that saves as JSON."""

    # A model is built on first use, which spares every start the ones that it does not need.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def replace(self, **changes: Any) -> Self:
        """Return a validated copy with some fields changed."""
        return type(self)(**(dict(self) | changes))
