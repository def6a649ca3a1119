"""What a user says about a stain: how to find its cells, and which pixels count as stained."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pydantic import Field, ValidationError

from ..base.errors import RegistraError
from ..base.types import Array, Frozen, Mask

DEFAULT_DIAMETER_UM = 10.0
DEFAULT_SENSITIVITY = 50
LEAST_SCORE, _USUAL_SCORE, _STRICTEST_SCORE = 0.05, 0.45, 0.95


@dataclass(frozen=True)
class Stain:
    """What counts as stained: values above `threshold`, in the file's units, or below it."""

    threshold: float
    is_dark: bool = False

    def covers(self, values: Array) -> Mask:
        """Return which values are stained."""
        return values < self.threshold if self.is_dark else values > self.threshold


Stains = Stain | Mapping[str, Stain] | None
"""One threshold for every channel, or one for each channel that is named."""


def stain_of(stains: Stains, channel: str) -> Stain | None:
    """Return the threshold for the channel with this name, if it has one."""
    return stains.get(channel) if isinstance(stains, Mapping) else stains


class CellSettings(Frozen):
    """How to find cells.

    Attributes
    ----------
    diameter_um, diameter_px
        A typical cell's rough diameter. One in pixels needs no pixel size, and comes first.
    pixel_um
        The pixel size, in place of each image's own.
    channel
        Counted from 0. None takes the brightness of a colour picture, and else the first channel.
    dark
        Whether cells are darker than the tissue around them.
    sensitivity
        From 0, which finds only the surest cells, to 100.
    """

    diameter_um: float = Field(default=DEFAULT_DIAMETER_UM, gt=0)
    diameter_px: float | None = Field(default=None, gt=0)
    pixel_um: float | None = Field(default=None, gt=0)
    channel: int | None = Field(default=None, ge=0)
    dark: bool = False
    sensitivity: float = Field(default=DEFAULT_SENSITIVITY, ge=0, le=100)

    @classmethod
    def of_options(
        cls, channel: int | None = None, dark_stain: bool = False, **others: Any
    ) -> Self:
        """Take a command's options, where the channel is counted from 1 and None is the default."""
        given = {name: value for name, value in others.items() if value is not None}
        if {"diameter_um", "diameter_px"} <= given.keys():
            raise RegistraError("Give the diameter in µm or in pixels, but not both.")
        try:
            return cls(channel=None if channel is None else channel - 1, dark=dark_stain, **given)
        except ValidationError as error:
            raise RegistraError(f"The option {error.errors()[0]['loc'][0]} is not valid.") from None

    @property
    def least_score(self) -> float:
        """The score from which a peak counts as a cell."""
        scores = (_STRICTEST_SCORE, _USUAL_SCORE, LEAST_SCORE)
        return float(np.interp(self.sensitivity, (0, DEFAULT_SENSITIVITY, 100), scores))

    def diameter_in(self, own_pixel_um: float | None) -> float | None:
        """Return the diameter in the pixels of an image, or None if their size is not known."""
        pixel_um = self.pixel_um or own_pixel_um
        return self.diameter_px or (self.diameter_um / pixel_um if pixel_um else None)
