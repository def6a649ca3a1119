"""Painting a person's brush strokes onto a mask of any resolution."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from ..base.types import XY, Frozen, Mask, Size
from ..geometry.pixels import rescale_points


class Stroke(Frozen):
    """A brush stroke in full-resolution pixels. Later strokes paint over earlier ones."""

    points: tuple[XY, ...] = Field(min_length=1)
    radius: float = Field(gt=0)
    erase: bool = False


def painted(mask: Mask, strokes: Sequence[Stroke], size: Size) -> Mask:
    """Return `mask` with the strokes applied. It covers an image whose full size is `size`."""
    if not strokes:
        return mask
    from PIL import Image, ImageDraw

    image = Image.fromarray(mask.astype(np.uint8))
    pen = ImageDraw.Draw(image)
    scale = np.divide(image.size, size)
    for stroke in strokes:
        points = rescale_points(stroke.points, size, image.size)
        radius = stroke.radius * float(np.sqrt(scale.prod()))
        value = int(not stroke.erase)
        pen.line(points.round().ravel().tolist(), fill=value, width=max(round(2 * radius), 1))
        for centre in points.round().tolist():
            pen.circle(centre, radius, fill=value)
    return np.asarray(image).astype(bool)
