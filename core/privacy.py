"""What is left out of anything that gets passed on about an eye.

Header fields never get this far: no reader copies one. What remains are the names of files and
folders, which clinics make of patients' names, and text burnt into a picture's border.
"""

import re

import numpy as np

from .project.eye import Eye
from .project.item import Item
from .project.sources import sources_of
from .types import Array

_ROLES = {"source": "The OCT scan", "fundus": "The photograph", "vessel_weights": "The network"}
_BLACK, _WHITE, _NOISE = 30, 225, 10
_LEADING_FILE = re.compile(r"^.*?\.[A-Za-z][A-Za-z0-9]{1,5}: ")


def title_of(item: Item, identified: bool = False) -> str:
    """Return an item's study id, with its file's name unless it is an eye."""
    return item.id if _is_private(item, identified) else f"{item.id}: {item.source.path.name}"


def without_names(message: str, item: Item, identified: bool = False) -> str:
    """Return a message about an item with an eye's files called by their roles."""
    if not _is_private(item, identified):
        return message
    for field, source in sources_of(item).items():
        path = source.path
        message = message.replace(str(path), _ROLES[field])
        # A folder may be called "scan", so a bare name counts only where messages put one.
        where = re.escape(path.name) if path.suffix else rf"^{re.escape(path.name)}(?=:| is | has )"
        message = re.sub(where, _ROLES[field], message)
    # A file within a folder of B-scans, or a file that was relinked since.
    return _LEADING_FILE.sub("A file: ", message)


def within_field(pixels: Array) -> Array:
    """Return a uint8 picture, black wherever it does not show retina."""
    from .retina.field import field_mask

    grey = pixels if pixels.ndim == 2 else pixels.max(axis=2)
    rows = slice(_bar(grey), len(grey) - _bar(grey[::-1]))
    columns = slice(_bar(grey[rows].T), grey.shape[1] - _bar(grey[rows].T[::-1]))
    field = np.zeros(grey.shape, bool)
    inner = grey[rows, columns]
    field[rows, columns] = field_mask(_without_lettering(inner), inner.shape[::-1])
    return np.where(field if pixels.ndim == 2 else field[..., None], pixels, np.uint8(0))


def _without_lettering(grey: Array) -> Array:
    """Reduce and wipe out strokes, so that text beside the field is not taken for retina."""
    from scipy import ndimage

    stride = max(grey.shape) // 256 + 1
    sample = grey[stride // 2 :: stride, stride // 2 :: stride]
    return np.asarray(ndimage.median_filter(sample, max(sample.shape) // 40 * 2 + 1) / 255)


def _bar(grey: Array) -> int:
    """Return the height of a black or white bar along the top, as under a square localizer."""
    rows = grey[: len(grey) // 3].astype(np.int16)
    if not rows.size or _BLACK < (level := np.median(rows[0])) < _WHITE:
        return 0
    blank = (np.abs(rows - level) <= _NOISE).mean(axis=1)
    mostly_blank = np.cumsum(blank) > 0.7 * np.arange(1, len(blank) + 1)
    return int(np.flatnonzero((blank > 0.98) & mostly_blank).max(initial=-1)) + 1


def _is_private(item: Item, identified: bool) -> bool:
    return isinstance(item, Eye) and not identified
