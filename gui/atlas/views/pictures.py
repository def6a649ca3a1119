"""Arrays as the pictures that Qt draws."""

from itertools import cycle

import numpy as np
from PySide6.QtGui import QColor, QImage

from ....core.base.types import Array, Mask
from ...state.point_totals import PointTotals
from ...widgets import theme

HEAT_COLOURS = ((68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37))
"""Points along viridis, which is ordered in lightness and so suits every kind of colour vision."""
_POINT_COLOURS = ("mapped_points", "#ff6ec7", "#00e5a0", "#e69f00", "#b79cff")


def grey_image(grey: Array) -> QImage:
    """Return a copy of a uint8 image."""
    grey = np.ascontiguousarray(grey)
    height, width = grey.shape
    return QImage(grey.data, width, height, width, QImage.Format.Format_Grayscale8).copy()


def tint_mask(mask: Mask, role: str, alpha: int = 255) -> Array:
    """Return RGBA that has one of the theme's colours within a mask, and is clear elsewhere."""
    colour = QColor(theme.colour(role))
    pixel = np.array([colour.red(), colour.green(), colour.blue(), alpha], np.uint8).view(np.uint32)
    return np.asarray((mask * pixel[0])[..., None].view(np.uint8))


def fill_structures(labels: Array, colours: Array) -> Array:
    """Return RGBA in which each label index has its RGB colour, and the background is clear."""
    alpha = np.full(len(colours), 255, np.uint8)
    alpha[0] = 0
    return np.asarray(np.column_stack([colours, alpha]).view(np.uint32)[labels].view(np.uint8))


def heat_map(values: Array) -> Array:
    """Return RGBA for values from 0 to 1. NaN is clear."""
    stops = np.linspace(0, 1, len(HEAT_COLOURS))
    known = np.nan_to_num(values)
    channels = [np.interp(known, stops, channel) for channel in np.transpose(HEAT_COLOURS)]
    return np.stack([*channels, 255 * np.isfinite(values)], axis=2).astype(np.uint8)


def point_colours(totals: PointTotals) -> dict[str, str]:
    """Return the colour of each named set of points."""
    return dict(zip(totals.counts, map(theme.colour, cycle(_POINT_COLOURS)), strict=False))
