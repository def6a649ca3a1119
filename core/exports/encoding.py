"""Pictures and stacks as the bytes of their files."""

import io

import tifffile
from PIL import Image

from ..base.types import Array


def png_bytes(pixels: Array) -> bytes:
    """Encode uint8 pixels, with no metadata."""
    Image.fromarray(pixels).save(content := io.BytesIO(), "PNG", compress_level=2)
    return content.getvalue()


def tiff_bytes(pixels: Array, pixel_um: float | None = None, axes: str = "ZYX") -> bytes:
    """Encode a map or a stack for ImageJ, calibrated if its pixels' size is known."""
    tifffile.imwrite(
        content := io.BytesIO(),
        pixels,
        imagej=True,
        photometric="minisblack",
        compression="zlib",
        compressionargs={"level": 1},
        resolution=(1 / pixel_um, 1 / pixel_um) if pixel_um else None,
        metadata={"axes": axes[-pixels.ndim :]} | ({"unit": "um"} if pixel_um else {}),
    )
    return content.getvalue()
