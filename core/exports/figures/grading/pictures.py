"""A report's pictures: outlines on what they were drawn on, and the B-scans that carry marks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from ....analysis import annotations
from ....analysis.etdrs import grid_lines_um
from ....analysis.lesions.carrying import image_key
from ....analysis.lesions.extents import join_extents
from ....analysis.lesions.measuring import EyeLesions
from ....analysis.shown_eye import ShownEye, show_picture
from ....base.errors import RegistraError
from ....base.types import Array, Points, Size
from ....geometry.pixels import rescale_points
from ....project.annotation import Annotation
from ....project.eye import Eye
from ....project.eye_images import eye_maps, open_picture, open_target
from ....project.frame.eye_frame import EyeFrame
from ..marks import GRID_COLOUR, Mark, draw_marks
from ..panel import Panel, lay_out_page

_POINTS = 330
_MAX_SIDE = 2000
_CLOSE_UP = 1.5
"""A close-up is this many times as wide as the outlines."""
_BSCAN_POINTS, _BSCAN_SHAPE = 424, 0.55


def front_view(eye: Eye, is_photograph: bool, max_side: int, identified: bool) -> Array:
    """Return an image itself, or its photograph, as uint8 RGB with any text blanked."""
    if eye.transform() is None and not identified:
        # A picture that matched nothing may be no retina at all, but a printout with a name on it.
        raise RegistraError("It has no registration.")
    if is_photograph or eye.is_picture:
        picture = open_target(eye) if is_photograph else open_picture(eye)
        return show_picture(picture, max_side, identified)
    return np.dstack([ShownEye(eye_maps(eye), identified=identified).en_face] * 3)


def shapes_by_picture(eye: Eye) -> Iterator[tuple[bool, list[Annotation]]]:
    """Yield the shapes on an image's photograph, and then those on itself, seen from the front."""
    joined = [each.outline for each in join_extents(eye)]
    for image in ("fundus", "en_face"):
        if shapes := [each for each in (*eye.annotations, *joined) if each.image == image]:
            yield image == "fundus", shapes


def outline_figure(
    frame: EyeFrame,
    eye: Eye,
    shapes: Sequence[Annotation],
    measured: EyeLesions,
    title: str,
    identified: bool,
) -> Figure:
    """Draw one picture whole with the ETDRS grid, beside a close-up of its labelled shapes."""
    key, is_photograph = image_key(eye, shapes[0]), shapes[0].image == "fundus"
    pixels = front_view(eye, is_photograph, _MAX_SIDE, identified)
    own = (eye.fundus_size if is_photograph else eye.size) or pixels.shape[1::-1]
    size = own if is_photograph or eye.is_picture else _true_shape(eye, own)
    marks = [
        replace(mark, paths=[rescale_points(path, own, size) for path in mark.paths])
        for mark in _marks(eye, shapes, measured)
    ]
    fovea = frame.fovea_on(key)
    grid: list[Points] = []
    if fovea.place:
        centre = frame.to_um([fovea.place], key)
        grid = [
            rescale_points(frame.from_um(centre + at, key), own, size) for at in grid_lines_um()
        ]
    is_drawn = bool(grid) and np.isfinite(grid[0]).any()
    unsure = "" if fovea.confirmed else ", about a fovea that is not confirmed"
    caption = [f"The ETDRS grid is blue{unsure}." * bool(is_drawn), _key_text(shapes)]
    figure, (whole, close) = lay_out_page(size, 2, _POINTS, 0, title, [*filter(None, caption)])
    pixel_um = frame.pixel_um(key)
    pixel_um = pixel_um and pixel_um * float(np.sqrt(np.prod(own) / np.prod(size)))
    is_flat = not (is_photograph or eye.is_picture) or np.isfinite(frame.to_um([(0, 0)], key)).all()
    whole.show(pixels)
    whole.scale_bar(pixel_um if is_flat else None)
    whole.lines(grid, GRID_COLOUR, 0.6)
    draw_marks(whole, [replace(mark, text="") for mark in marks])
    _draw_close_up(close, pixels, marks, pixel_um if is_flat else None)
    return figure


def bscan_figures(eye: Eye, rows: Sequence[int], identified: bool) -> Iterator[Figure]:
    """Draw these B-scans with their marks. Depth is stretched to a size that can be read."""
    maps = eye_maps(eye)
    if (volume := ShownEye(maps, identified=identified).volume) is None:
        return
    own = (volume.shape[2], volume.shape[1])
    size = (own[0], round(own[0] * _BSCAN_SHAPE))
    for row in (row for row in rows if 0 <= row < len(volume)):
        title = f"{eye.id}, B-scan {row + 1} of {len(volume)}"
        figure, (panel,) = lay_out_page(size, 1, _BSCAN_POINTS, 0, title, [])
        panel.show(np.dstack([volume[row]] * 3))
        panel.scale_bar(maps.scan.ascan_um(eye.scan_mm), "across")
        marks = []
        for shape in (
            each for each in eye.annotations if (each.image, each.bscan) == ("bscan", row)
        ):
            paths = _bracket(shape, own[1]) if shape.shape == "extent" else annotations.rings(shape)
            text = str(annotations.measure(eye, shape, scan=maps.scan))
            marks.append(Mark.of(shape, [rescale_points(path, own, size) for path in paths], text))
        draw_marks(panel, marks)
        yield figure


def _bracket(extent: Annotation, depth: int) -> list[Points]:
    """Return a line above the retina, from whose ends two lines drop through it."""
    (first, _), (last, _) = extent.points
    top, bottom = 0.12 * depth, 0.88 * depth
    corners = np.array([(first, bottom), (first, top), (last, top), (last, bottom)])
    return [np.linspace(corners[:-1], corners[1:], 40, axis=1).reshape(-1, 2)]


def _marks(eye: Eye, shapes: Sequence[Annotation], measured: EyeLesions) -> Iterator[Mark]:
    """Label each lesion once, on its largest focus, with the name and area of its row."""
    labels: dict[tuple[object, ...], str] = {}
    has_graders = len({each.grader for each in shapes}) > 1
    for series in measured.lesions:
        for row in series.visits:
            size = "not measured" if row.area_mm2 is None else f"{row.area_mm2:.3g} mm²"
            size += " (check)" * bool(row.region and row.area_doubts)
            text = ", ".join(filter(None, (series.name, row.grader * has_graders, size)))
            for number, focus in enumerate(f for f in row.foci if f.holder.id == eye.id):
                labels[focus.outline.grader, focus.outline.points] = "" if number else text
    for shape in shapes:
        size = "not counted" if shape.is_outline else str(annotations.measure(eye, shape))
        mark = Mark.of(shape, annotations.rings(shape), size)
        yield replace(mark, text=labels.get((shape.grader, shape.points), mark.text))


def _key_text(shapes: Sequence[Annotation]) -> str:
    graders = ", ".join(dict.fromkeys(each.grader for each in shapes if each.grader))
    copies = "A dashed outline is an untouched copy." * any(each.is_copy for each in shapes)
    return f"Outlined by {graders}. {copies}" if graders else copies


def _true_shape(eye: Eye, size: Size) -> Size:
    """Return the size at which an en face image has square pixels."""
    width_mm, height_mm = eye.known_scan_mm or (1, 1)
    return size[0], max(round(size[0] * height_mm / width_mm), 1)


def _draw_close_up(
    panel: Panel, pixels: Array, marks: Sequence[Mark], pixel_um: float | None
) -> None:
    size, shown = np.array(panel.size), np.array(pixels.shape[1::-1])
    points = (np.vstack([mark.points for mark in marks]) + 0.5) / size
    share = np.clip(_CLOSE_UP * np.ptp(points, axis=0).max(), 0.15, 1)
    corner = np.clip((points.min(axis=0) + points.max(axis=0) - share) / 2, 0, 1 - share)
    start = np.floor(corner * shown).astype(int)
    end = np.minimum(np.ceil((corner + share) * shown), shown).astype(int)
    panel.show(pixels[start[1] : end[1], start[0] : end[0]])
    if pixel_um:
        panel.scale_bar(pixel_um * (end - start)[0] / shown[0])

    def enlarge(path: Points) -> Points:
        return rescale_points(rescale_points(path, size, shown) - start, end - start, size)

    draw_marks(panel, [replace(mark, paths=[*map(enlarge, mark.paths)]) for mark in marks])
