"""Which pixels of a picture may be passed on: those that show retina and bear no text."""

from collections.abc import Iterator

import numpy as np
from PIL import Image
from scipy import ndimage

from ...base.types import Array, Mask, Points, Size
from ...geometry.pixels import scaled_size
from ...geometry.resampling import resize_image, values_at
from ..images.field import field_diameter, field_mask, within_bars
from .network import CELL, retina_and_text

_FIELD_SIDE = 384
_SMALL_FIELD = 0.6  # of the picture's side: the retina in a screenshot gets a closer look
_MOST_OF_A_CIRCLE = 0.8
_MAX_SIDE = 4096
_LEVEL_STEP = 2.5  # the network knows letters over a wider range of sizes than this
_LEAST_SIDE = 220  # in a smaller copy, a row of lesions looks like a word
_LIKELY, _PROBABLE, _SURE = 0.3, 0.8, 0.97
_RIM, _BORDERLESS = 0.125, 0.9
_SEARCHED_BSCANS = 9
_LEAST_SURE_CELLS = 4
_SMALL_PRINT = 0.003  # of the picture's area
_MORE_TEXT = 0.1  # of a line's cells
_MARGIN_CELLS = 1


def retina_mask(pixels: Array) -> Mask:
    """Return where a grey or RGB picture, of any number type, shows retina with no text on it."""
    pixels, kept = _as_rgb(pixels), np.zeros(pixels.shape[:2], bool)
    inner = within_bars(pixels)
    image = Image.fromarray(pixels[inner])
    kept[inner] = _remove_text(image, _field(image))
    return kept


def text_mask(pixels: Array) -> Mask:
    """Return the lines of text in a picture that need not be of a retina, such as a B-scan."""
    return ~_remove_text(Image.fromarray(_as_rgb(pixels)), np.ones(pixels.shape[:2], bool))


def bscan_text_mask(volume: Array) -> Mask:
    """Return the (depth, A-scan) place of a caption. Unlike tissue, it recurs in other B-scans."""
    rows = np.unique(np.linspace(0, len(volume) - 1, _SEARCHED_BSCANS).astype(int))
    return np.asarray(np.mean([text_mask(volume[row]) for row in rows], axis=0) > 0.3)


def blank(pixels: Array, kept: Mask) -> Array:
    """Return a picture that is zero outside a mask, which may have another resolution."""
    if kept.shape != pixels.shape[:2]:
        # A pixel that holds any part of a letter goes too.
        kept = resize_image(kept, pixels.shape[1::-1]) > 0.99
    return np.asarray(pixels * (kept if pixels.ndim == 2 else kept[..., None]))


def _as_rgb(pixels: Array) -> Array:
    if pixels.dtype != np.uint8:
        pixels = (pixels.clip(0) * (255 / max(float(pixels.max()), 1)) + 0.5).astype(np.uint8)
    if pixels.ndim == 3:
        pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels.max(axis=2)
    return pixels if pixels.ndim == 3 else np.dstack([pixels] * 3)


def _reduce(image: Image.Image, side: float) -> Image.Image:
    size = scaled_size(image.size, side / max(image.size))
    return image.resize(size, Image.Resampling.BILINEAR, reducing_gap=2)


def _field(image: Image.Image) -> Mask:
    field = _retina(image)
    left, top, right, bottom = Image.fromarray(field).getbbox() or (0, 0, *image.size)
    if max(right - left, bottom - top) < _SMALL_FIELD * max(image.size):
        margin = max(right - left, bottom - top) // 8
        left, top = max(left - margin, 0), max(top - margin, 0)
        right, bottom = min(right + margin, image.width), min(bottom + margin, image.height)
        field[top:bottom, left:right] = _retina(image.crop((left, top, right, bottom)))
    if (round_field := _round_field(image)) is not None:
        found = resize_image(field, round_field.shape[::-1])[round_field].mean()
        # Through a cataract, or overexposed, a retina has no noise. The camera's circle remains.
        if found < _MOST_OF_A_CIRCLE:
            field |= resize_image(round_field, image.size) > 0.5
    return field


def _round_field(image: Image.Image) -> Mask | None:
    """Return a camera's round field at a small size, or None if the picture has none."""
    field = field_mask(np.asarray(_reduce(image, _FIELD_SIDE)))
    rows, columns = np.indices(field.shape)
    row, column = ndimage.center_of_mass(field)
    circle = np.hypot(rows - row, columns - column) <= field_diameter(field) / 2
    is_round = (field & circle).sum() > 0.95 * (field | circle).sum() and field.mean() < 0.97
    return field & circle if is_round else None


def _retina(image: Image.Image) -> Mask:
    small = _reduce(image, _FIELD_SIDE)
    retina, text = retina_and_text(np.asarray(small))
    # Specks are a viewer's icons, or pieces of its letters.
    parts, count = ndimage.label(ndimage.grey_opening(retina, 5) > 0.5)
    if not count:
        return np.zeros(image.size[::-1], bool)
    areas = np.bincount(parts.ravel())[1:]
    body = np.isin(parts, 1 + np.flatnonzero(areas > 0.1 * areas.max()))
    retina = retina * ndimage.binary_dilation(body, iterations=3)
    # A hole is a dark fovea or a glaring disc, unless it bears text and so is a label.
    holes, _ = ndimage.label(ndimage.binary_fill_holes(retina > 0.5) & (retina <= 0.5))
    plain = (holes > 0) & ~np.isin(holes, holes[text > _PROBABLE])
    retina[ndimage.binary_dilation(plain)] = 1
    box = 0, 0, small.width / CELL, small.height / CELL
    return resize_image(retina, image.size, box) > 0.5


def _remove_text(image: Image.Image, field: Mask) -> Mask:
    """Cut text out of a field: at full size, then in ever smaller copies for larger letters."""
    kept, has_border = field.copy(), field.mean() < _BORDERLESS
    level = _reduce(image, min(max(image.size), _MAX_SIDE))
    while True:
        text = retina_and_text(np.asarray(level))[1]
        is_first = max(level.size) == min(max(image.size), _MAX_SIDE)
        for box, sure_cells in _lines(text, has_border):
            at = (sure_cells + 0.5) * CELL * np.divide(image.size, level.size)
            # A smaller copy's box is coarse, so it counts only if it has found more.
            if is_first or values_at(kept, image.size, at).mean() > _MORE_TEXT:
                kept[_box_pixels(*box, level.size, image.size)] = False
        if (side := max(level.size) / _LEVEL_STEP) < _LEAST_SIDE:
            return kept
        level = _reduce(level, side)


def _lines(text: Array, has_border: bool) -> Iterator[tuple[tuple[slice, slice], Points]]:
    """Yield the box of each stretch of likely text that has sure cells, and those cells' x, y."""
    # A mistake may hide the disc or a lesion, so it takes much to blank the retina. But with no
    # border to print on, devices print along the frame, where coarse noise can obscure text.
    is_sure = text > (_SURE if has_border else _PROBABLE)
    rim = 1 + int(_RIM * min(text.shape))
    is_sure[rim:-rim, rim:-rim] = text[rim:-rim, rim:-rim] > _SURE
    parts, _ = ndimage.label(text > _LIKELY)
    for number, (rows, columns) in enumerate(ndimage.find_objects(parts), 1):
        part = parts[rows, columns] == number
        # Small print is harder to be sure of, and blanking it hides little.
        is_small = part.size < _SMALL_PRINT * text.size
        found = text[rows, columns] > _PROBABLE if is_small else is_sure[rows, columns]
        cells = np.argwhere(part & found)
        if len(cells) >= _LEAST_SURE_CELLS:
            yield (rows, columns), cells[:, ::-1] + (columns.start, rows.start)


def _box_pixels(rows: slice, columns: slice, level: Size, size: Size) -> tuple[slice, slice]:
    """Return the full-size pixels of a box of cells, with room for a first or last letter."""
    spans = np.array([(columns.start, rows.start), (columns.stop, rows.stop)])
    extent = spans[1] - spans[0]
    along = extent == extent.max()
    margin = _MARGIN_CELLS + along * min(0.6 * extent.min(), 5)
    scale = CELL * np.divide(size, level)
    left, top = np.maximum((spans[0] - margin) * scale, 0).astype(int)
    right, bottom = np.ceil((spans[1] + margin) * scale).astype(int)
    return slice(top, bottom), slice(left, right)
