"""A person's correction to one of the retina's boundaries."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ..base.types import MAX_SIDE, Frozen

Boundary = Literal["ilm", "bm"]
_Pixels = Annotated[float, Field(ge=-MAX_SIDE, le=MAX_SIDE)]


class Correction(Frozen):
    """A drag or a stroke on one B-scan.

    Attributes
    ----------
    scan_shape
        The B-scans, depth and A-scans of the volume on which it was drawn.
    points
        The A-scans and depths, in pixels, through which the boundary must pass. A drag has one.
        Where a stroke doubles back, its later part counts.
    blend
        Over how many A-scans on each side the change fades out.
    reach
        How many B-scans on each side follow.
    """

    scan_shape: tuple[int, int, int]
    boundary: Boundary
    bscan: int = Field(ge=0)
    points: tuple[tuple[_Pixels, _Pixels], ...] = Field(min_length=1)
    blend: float = Field(default=20, ge=0, le=MAX_SIDE)
    reach: int = Field(default=0, ge=0, le=MAX_SIDE)

    @model_validator(mode="after")
    def _lies_in_the_scan(self) -> Self:
        if self.bscan >= self.scan_shape[0]:
            raise ValueError("a correction lies beyond the last B-scan")
        return self
