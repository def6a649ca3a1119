"""PNG, JPEG, BMP and the other everyday formats, through Pillow."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from ...base.types import Array, Size
from ...data.pictures.limits import MAX_DECODED_SAMPLES, Unreadable, check_size
from ...data.pictures.raster import Box, Level, Raster, orient_level
from ...data.pictures.refusals import check_index

# Pillow's own limit is below the size of real sections; ours is checked before decoding.
Image.MAX_IMAGE_PIXELS = None

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP", "JPEG2000", "PPM")
_SIGNATURES = (b"\x89PNG", b"\xff\xd8", b"GIF8")
_GREY_MODES = ("1", "L", "LA", "I", "I;16", "I;16B", "I;16L", "F")
_LARGE_JPEG = 25_000_000


def scene_names(path: Path) -> list[str]:
    """Return the one scene that these formats hold."""
    return [""]


def open_raster(path: Path, scene: int) -> Raster:
    """Read the header. A large JPEG gets coarser levels, which its decoder makes cheaply."""
    check_index(scene, 1, "scene")
    with path.open("rb") as file:
        start = file.read(32)
    try:
        image = Image.open(path, formats=_FORMATS)
    except UnidentifiedImageError:
        if start.startswith(_SIGNATURES):
            raise
        raise Unreadable("it is not an image in a format that Registra reads.") from None
    with image:
        # Pillow drops the low byte of 16-bit colour, which is most of a 12-bit picture.
        deep_png = image.format == "PNG" and start[24] == 16 and start[25] != 0
        is_rgb = start[25] != 4 if deep_png else image.mode not in _GREY_MODES
        channels = 3 if is_rgb else 1
        check_size((*image.size, channels), MAX_DECODED_SAMPLES)
        has_alpha = start[25] > 2 if deep_png else _is_transparent(image)
        # A PNG's `getexif` decodes the pixels, to look for a block after them that viewers ignore.
        exif = Image.Image.getexif(image)
        large = image.format == "JPEG" and image.width * image.height > _LARGE_JPEG
        mode = ("RGB" if is_rgb else "L") + "A" * has_alpha
        levels = []
        for factor in (1, 2, 4, 8) if large else (1,):
            size = (-(-image.width // factor), -(-image.height // factor))
            decode = partial(_deep_png, path) if deep_png else partial(_decode, path, mode, factor)
            level = _level(size, cache(decode), channels, has_alpha)
            levels.append(orient_level(level, exif.get(ExifTags.Base.Orientation, 1)))
    return Raster(levels, [""] * channels, is_rgb, has_alpha)


def _is_transparent(image: Image.Image) -> bool:
    return image.has_transparency_data and not image.mode.startswith(("I", "F"))


def _level(size: Size, decoded: Callable[[], Array], channels: int, has_alpha: bool) -> Level:
    def read(box: Box) -> Array:
        pixels = np.atleast_3d(decoded()[box[1] : box[3], box[0] : box[2]])
        if not has_alpha:
            return pixels[..., :channels]
        layers = pixels.astype(np.float32)
        layers[..., -1] /= np.iinfo(pixels.dtype).max
        return layers

    return Level(size, read)


def _decode(path: Path, mode: str, factor: int) -> Array:
    with Image.open(path, formats=_FORMATS) as image:
        if factor > 1:
            image.draft(None, (max(image.width // factor, 1), max(image.height // factor, 1)))
        as_stored = image.mode == mode or image.mode.startswith(("I", "F"))
        return np.asarray(image if as_stored else image.convert(mode))


def _deep_png(path: Path) -> Array:
    import imagecodecs

    return np.asarray(imagecodecs.png_decode(path.read_bytes()))
