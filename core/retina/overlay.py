"""The picture by which a registration is judged at a glance."""

import numpy as np
from PIL import Image, ImageDraw

from ..geometry.pixels import resizing, scaled_size
from ..geometry.resampling import resized
from ..privacy import within_field
from ..project.eye import Eye
from ..types import Array
from .maps import eye_maps

_SIDE = 1100
_GREEN, _YELLOW, _WHITE = (0, 220, 70), (255, 230, 0), (255, 255, 255)


def overlay(eye: Eye) -> Array:
    """Return the photograph as uint8 RGB: its vessels green, the scan's yellow, and its outline.

    What lies outside the retinal field is blanked, since names are often burnt in there.
    """
    maps = eye_maps(eye)
    size = scaled_size(maps.picture.size, _SIDE / max(maps.picture.size))
    reduced = Image.fromarray(maps.picture.rgb(_SIDE)).resize(size, Image.Resampling.BILINEAR)
    picture = within_field(np.asarray(reduced)).astype(np.float32)
    picture += (_GREEN - picture) * 0.55 * resized(maps.fundus_vessels, size)[..., None]
    image = Image.fromarray(picture.astype(np.uint8))
    if transform := eye.transform():
        pen, fit = ImageDraw.Draw(image), resizing(maps.picture.size, size)
        for path in transform(maps.scan.outline()):
            pen.line(fit.forward(path[np.isfinite(path[:, 0])]).ravel().tolist(), _WHITE, 2)
        for point in fit.forward(transform(maps.vessel_points)):
            if np.isfinite(point).all():
                pen.circle(point.round().tolist(), 1, _YELLOW)
    return np.asarray(image)
