"""The picture by which a registration is judged at a glance."""

import numpy as np
from PIL import Image, ImageDraw

from ...analysis.shown_eye import ShownEye
from ...base.types import Array
from ...geometry.pixels import resizing, scaled_size
from ...geometry.resampling import resize_image
from ...project.eye import Eye
from ...project.eye_images import eye_maps
from ...retina.images.showing import is_green

_SIDE = 1100
_GREEN, _YELLOW, _WHITE = (0, 220, 70), (255, 230, 0), (255, 255, 255)


def overlay(eye: Eye) -> Array:
    """Return the photograph as uint8 RGB: its vessels green, the scan's yellow, and its outline.

    A green photograph is shown in a dim grey, or its vessels would be lost on it.
    """
    maps = eye_maps(eye)
    shown = ShownEye(maps, _SIDE)
    size = scaled_size(maps.picture.size, _SIDE / max(maps.picture.size))
    reduced = Image.fromarray(shown.photograph).resize(size, Image.Resampling.BILINEAR)
    picture = np.array(reduced, np.float32)
    if is_green(shown.photograph):
        picture[:] = 0.65 * picture[..., [1]]
    picture += (_GREEN - picture) * 0.55 * resize_image(shown.fundus_vessels, size)[..., None]
    image = Image.fromarray(picture.astype(np.uint8))
    if transform := eye.transform():
        pen, fit = ImageDraw.Draw(image), resizing(maps.picture.size, size)
        for path in map(transform, shown.outline):
            pen.line(fit.forward(path[np.isfinite(path[:, 0])]).ravel().tolist(), _WHITE, 2)
        for point in fit.forward(transform(shown.vessel_points)):
            if np.isfinite(point).all():
                pen.circle(point.round().tolist(), 1, _YELLOW)
    return np.asarray(image)
