"""The picture that shows a placement at a glance: the section under the atlas's outlines."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ...atlas.display.cut import cut_through
from ...atlas.pose import direction, nearest_view
from ...atlas.volume import NO_VOXEL_SIZE, Atlas
from ...base.types import Array, Points, Size
from ...geometry.pixels import rescale_points, samples_for
from ...geometry.stages import Plane
from ...project.section import Section

_LONGEST_SIDE = 1000
_UNMOVED = 0.01  # of the image's diagonal
MISFIT_COLOUR = "#ff2d2d"


def overlay(section: Section, atlas: Atlas) -> Array:
    """Return RGB uint8 with outlines, misfits and sides. With no placement it is the section."""
    from ...io.images import open_image  # The window starts faster without the readers.

    picture = open_image(section.source)
    size = picture.size
    pixels = picture.rgb(_LONGEST_SIDE, None, *section.look)
    image = Image.fromarray(pixels).resize(samples_for(size, _LONGEST_SIDE))
    transform = section.transform()
    if transform is None:
        return np.asarray(image)

    def scaled(points: Points) -> Points:
        return rescale_points(points, size, image.size)

    segments = cut_through(atlas, transform, size, pieces=section.pieces).outlines
    image.paste(
        outline_colour(pixels), mask=Image.fromarray(_coverage(scaled(segments), image.size))
    )
    pen = ImageDraw.Draw(image)
    for outline in misfits(section):
        pen.line(scaled(outline).ravel().tolist(), MISFIT_COLOUR, width=2)
    font = ImageFont.load_default(22)
    for point, text in side_marks(transform.plane, atlas, size):
        words = f"{text} (assumed)" if atlas.symmetric else text
        half = np.array([pen.textlength(words, font) / 2 + 4, 15])
        x, y = np.clip(scaled(point), half, image.size - half)
        pen.text((x, y), words, "white", font, "mm", stroke_width=2, stroke_fill="black")
    notes = [NO_VOXEL_SIZE] * (not atlas.calibrated)
    notes += ["The atlas's grey values are synthetic."] * atlas.synthetic_grey
    small = ImageFont.load_default(15)
    pen.text((8, 6), "\n".join(notes), "white", small, stroke_width=2, stroke_fill="black")
    return np.asarray(image)


def outline_colour(pixels: Array) -> str:
    """Return the colour in which outlines show best on a uint8 RGB picture."""
    return "#0050c8" if is_light(pixels) else "#35d0ff"


def is_light(pixels: Array) -> bool:
    """Whether the tissue in a uint8 RGB picture is so pale that dark lines show best on it."""
    grey = pixels[::4, ::4] @ np.array([0.3, 0.6, 0.1], np.float32)
    slide = np.median(grey[[0, -1]])
    tissue = grey[np.abs(grey - slide) > 15]
    return bool(np.median(tissue if tissue.size else slide) > 150)


def misfits(section: Section) -> list[Points]:
    """Return closed outlines of the tissue that does not fit."""
    if section.trust:
        shown = () if section.accepted else section.trust.outlines
        return [np.array([*outline, outline[0]]) for outline in shown]
    automatic = section.automatic
    if automatic is None or automatic.transform is None or section.manual is not None:
        return []
    outlines = [np.array([*outline, outline[0]]) for outline in automatic.misfits if outline]
    if not (section.is_corrected and section.size):
        return outlines
    before = automatic.transform
    still_um = _UNMOVED * np.hypot(*section.size) * before.plane.pixel_um()
    return [
        outline
        for outline in outlines
        if np.linalg.norm(section.map(outline) - before(outline), axis=1).max() < still_um
    ]


def side_marks(plane: Plane, atlas: Atlas, size: Size) -> list[tuple[Points, str]]:
    """Return where to write the animal's sides on a section, and what. Unknown axes give none."""
    left = direction(atlas, "l")
    if left is None:
        return []
    middle = (np.array(size) - 1) / 2
    if nearest_view(plane, atlas).name == "sagittal":
        on_left = (plane.forward(middle[None])[0] - atlas.centre_um) @ left > 0
        at = np.array([middle[0], 0.04 * size[1]])
        return [(at, "Left side" if on_left else "Right side")] if atlas.symmetric else []
    leftwards = np.linalg.pinv(plane.array()[:, :2]) @ left
    reach = 0.47 * leftwards / np.abs(leftwards / size).max()
    return [(middle + reach, "L"), (middle - reach, "R")]


def _coverage(segments: Points, size: Size) -> Array:
    """Draw antialiased lines one pixel wide, as a uint8 mask, by spreading samples along them."""
    starts, steps = segments[:, 0], segments[:, 1] - segments[:, 0]
    lengths = np.linalg.norm(steps, axis=1)
    count = int(lengths.max(initial=0) * 1.5) + 1
    shares = (np.arange(count) + 0.5) / count
    points = (starts[:, None] + shares[:, None] * steps[:, None]).reshape(-1, 2)
    points = np.clip(points, 0, np.array(size) - 1.001)
    corners = points.astype(np.intp)
    ink = np.zeros(size[0] * size[1])
    for offset in ((0, 0), (0, 1), (1, 0), (1, 1)):
        x, y = (corners + offset).T
        nearness = (1 - np.abs(points[:, 0] - x)) * (1 - np.abs(points[:, 1] - y))
        ink += np.bincount(y * size[0] + x, nearness * lengths.repeat(count) / count, ink.size)
    return np.asarray(np.minimum(ink, 1).reshape(size[::-1]) * 230, np.uint8)
