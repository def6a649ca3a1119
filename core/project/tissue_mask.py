"""A section's automatic tissue mask, stored so that counting needs no image."""

import base64
import zlib
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from ..base.errors import RegistraError
from ..base.types import Frozen, Mask, Region
from ..data.source import Source

MAX_MASK_SIDE = 1536
_Side = Annotated[int, Field(ge=1, le=MAX_MASK_SIDE)]


class TissueMask(Frozen):
    """A reduced mask that covers a whole section, and the pixels that it was found in.

    Attributes
    ----------
    size
        The mask's own width and height.
    changes
        A byte for each pixel, row by row, which is 1 where it differs from the pixel above.
        They are compressed with zlib, and written in Base64.
    digest, scene, crop, channel
        Those of the section when the mask was found.
    """

    size: tuple[_Side, _Side]
    changes: str = Field(repr=False)
    digest: str = ""
    scene: int = 0
    crop: Region | None = None
    channel: int | None = None

    @classmethod
    def of(cls, pixels: Mask, source: Source, channel: int | None) -> Self:
        """Pack a mask that was found in one channel of a source, or in all of them."""
        changes = np.diff(pixels, axis=0, prepend=False)
        return cls(
            size=(pixels.shape[1], pixels.shape[0]),
            changes=base64.b64encode(zlib.compress(changes.tobytes(), 9)).decode(),
            channel=channel,
            **source.model_dump(include={"digest", "scene", "crop"}),
        )

    def pixels(self) -> Mask:
        """Unpack the mask."""
        width, height = self.size
        try:
            changes = zlib.decompressobj().decompress(
                base64.b64decode(self.changes), width * height
            )
            rows = np.frombuffer(changes, np.uint8).reshape(height, width)
        except (ValueError, zlib.error) as error:
            raise RegistraError("A tissue mask in the project is damaged.") from error
        packed = np.bitwise_xor.accumulate(np.packbits(rows, axis=1), axis=0)  # Eight at a time.
        return np.unpackbits(packed, axis=1, count=width).view(bool)

    def is_of(self, source: Source, channel: int | None) -> bool:
        """Whether the mask was found in these pixels. A file not yet read may still hold them."""
        same_part = (self.scene, self.crop, self.channel) == (source.scene, source.crop, channel)
        return same_part and source.digest in ("", self.digest)
