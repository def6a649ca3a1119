"""A person's correction to one of the retina's boundaries."""

from typing import Annotated, Literal

from pydantic import Field

from ..base.types import MAX_SIDE, Frozen

Boundary = Literal["ilm", "bm"]
_Pixels = Annotated[float, Field(ge=-MAX_SIDE, le=MAX_SIDE)]


class Correction(Frozen):
    """A drag or a stroke on one B-scan.

    Attributes
    ----------
    points
        The A-scans and depths, in pixels, through which the boundary must pass. A drag has one.
        Where a stroke doubles back, its later part counts.
    blend
        Over how many A-scans on each side the change fades out.
    reach
        How many B-scans on each side follow.
    """

    boundary: Boundary
    bscan: int = Field(ge=0)
    points: tuple[tuple[_Pixels, _Pixels], ...] = Field(min_length=1)
    blend: float = Field(default=20, ge=0, le=MAX_SIDE)
    reach: int = Field(default=0, ge=0, le=MAX_SIDE)
