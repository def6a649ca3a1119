"""How a picture's channels are shown. No result depends on it."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from ...base.types import XY, Array, Frozen

WHITE = "#ffffff"
TINTS = ("#ff00ff", "#00ff00", "#0080ff", "#ff9900", "#00ffff", "#ff0000")
"""The colours of a microscope's channels, until a person chooses others."""
PRIMARIES = ("#ff0000", "#00ff00", "#0000ff")


class ChannelLook(Frozen):
    """One channel's colour, contrast and switch.

    Attributes
    ----------
    contrast
        Its black and white, as fractions of the image's range. None takes the whole picture's.
    """

    colour: str = Field(default=WHITE, pattern=r"^#[0-9a-fA-F]{6}$")
    contrast: XY | None = None
    shown: bool = True


def mixing_matrix(looks: Sequence[ChannelLook]) -> Array:
    """Return the (channels, 3) shares of red, green and blue that each channel adds."""
    colours = [[*bytes.fromhex(look.colour[1:])] if look.shown else [0, 0, 0] for look in looks]
    return np.array(colours, np.float32) / 255
