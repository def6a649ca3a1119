"""What is written on a scene's picture: the legend, the directions and a scale bar."""

from functools import cache
from importlib.metadata import distribution

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ...atlas.pose import direction
from ...base.words import shorten_to
from ...geometry.scale_bars import scale_bar
from .camera import Camera
from .parts import Colour, Scene

_MOST_LINES = 16
_LONGEST_TITLE = 48


def draw_legend(picture: Image.Image, scene: Scene, camera: Camera, background: Colour) -> None:
    """Write in the picture's corners, at a size that suits it."""
    (width, height), atlas = picture.size, scene.atlas
    em = max(round(min(picture.size) / 50), 11)
    pen, font = ImageDraw.Draw(picture), _font(em)
    ink = (35, 38, 43) if sum(background) > 384 else (225, 228, 232)
    entries = scene.legend()
    if len(entries) > _MOST_LINES:
        entries[_MOST_LINES - 1 :] = [(f"and {len(entries) - _MOST_LINES + 1} more", background)]
    for line, (title, colour) in enumerate(entries):
        y, title = em * (1.4 + 1.45 * line), " ".join(title.split())
        title = shorten_to(title, _LONGEST_TITLE)  # The end is kept, and may hold the flag.
        pen.circle((1.4 * em, y), 0.38 * em, colour)
        pen.text((2.2 * em, y), title, ink, font, "lm")

    middle = np.array([3.6 * em, height - 3.6 * em])
    arrows = [direction(atlas, to) for to in "asr"] if atlas.axes else list(np.eye(3))
    for letter, arrow in zip("ASR" if atlas.axes else "012", arrows, strict=True):
        seen = camera.axes(atlas)[:2] @ np.asarray(arrow)
        if (reach := np.linalg.norm(seen)) > 0.2:
            pen.line([*middle, *(middle + 2 * em * seen)], ink, max(em // 10, 1))
            pen.text(tuple(middle + em * seen * (2 + 0.8 / reach)), letter, ink, font, "mm")

    scale = camera.pixels_a_um(atlas, picture.size)
    length, text = scale_bar(1 / scale, "µm" if atlas.calibrated else "voxels", width / 6)
    right, bottom = width - 1.5 * em, height - 1.5 * em
    pen.rectangle((right - length, bottom - em / 6, right - 1, bottom), ink)
    pen.text((right - length / 2, bottom - em / 2), text, ink, font, "ms")


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Return the other figures' font, without the half second that importing matplotlib takes."""
    path = distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf")
    return ImageFont.truetype(str(path), size)
