"""The largest pictures and scans that Registra opens. docs/formats-images.md lists them."""

import math
from collections.abc import Sequence

from ...base.types import MAX_SIDE

MAX_DECODED_SAMPLES = 1_200_000_000
"""Pixels times channels that are held at once: a 400-megapixel PNG or JPEG in colour."""
MAX_STREAMED_SAMPLES = 12_000_000_000
"""Pixels times channels times planes that one read may pass through, a band at a time."""
MAX_CHANNELS = 128
MAX_BSCANS = 4096
MAX_EN_FACE_SIDE = 16_384
MAX_VOXELS = 2_000_000_000


class Unreadable(Exception):
    """A reader's own reason for refusing a file. It never quotes text from the file's header."""


def check_size(shape: Sequence[int], limit: int, unit: str = "values") -> None:
    """Refuse a shape that is empty or past a limit, before any memory is allocated for it."""
    sides = [int(side) for side in shape]
    spelled = " × ".join(f"{side:,}" for side in sides)
    if min(sides, default=0) < 1:
        raise Unreadable(f"its header gives an impossible size, {spelled}.")
    if max(sides) > MAX_SIDE:
        raise Unreadable(f"it is {spelled}, and the limit is {MAX_SIDE:,} along one side.")
    if math.prod(sides) > limit:
        raise Unreadable(f"it holds {spelled} {unit}, and the limit is {limit:,}.")
