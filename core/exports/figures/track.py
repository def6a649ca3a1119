"""A track's figure: the atlas cut along it, and a strip of its structures by depth."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...analysis.reconstruction.probes import locate_sites
from ...analysis.reconstruction.tracks import Track
from ...atlas.pose import direction
from ...atlas.volume import Atlas
from ...base.types import XY
from ...base.words import shorten_to
from ...data.probe import Probe
from .panel import printable

_POINTS = 7.5
_MARGIN = 0.06
_ROWS = 420


def track_figure(
    track: Track, atlas: Atlas, probe: Probe | None = None, inches: XY = (3.6, 5.5)
) -> Figure:
    """Draw a track that has a line. Both panels share its depth."""
    assert track.length_um is not None
    figure = Figure(inches)
    width, height = inches
    box = np.array([0.62, 0.42, 0.5 * (width - 0.62), height - 0.75]) / (
        width,
        height,
        width,
        height,
    )
    cut = figure.add_axes(tuple(box))
    strip = figure.add_axes((box[0] + box[2] + 0.02, box[1], 0.97 - box[0] - box[2], box[3]))
    limits = (1 + _MARGIN) * track.length_um, -_MARGIN * track.length_um
    _draw_cut(cut, track, atlas, limits, box[2] * width / (box[3] * height))
    strip.set(xlim=(0, 1), ylim=limits)
    strip.set_axis_off()
    _draw_strip(
        strip, track, atlas, (limits[0] - limits[1]) * 1.15 * _POINTS / (72 * box[3] * height)
    )
    if probe:
        depths = locate_sites(track, probe)[0]
        strip.plot(np.full(len(depths), 0.1), depths, "s", color="k", markersize=1.6, mew=0)
    flag = "" if track.verdict.status == "ok" else f" ({track.verdict.status})"
    title = shorten_to(printable(f"{track.name}, {track.specimen}"), 44) + flag
    figure.text(0.5, 1 - 0.2 / height, title, size=9, ha="center", parse_math=False)
    return figure


def _draw_cut(axes: Axes, track: Track, atlas: Atlas, limits: XY, aspect: float) -> None:
    """Show the plane that holds the track and is nearest to running from left to right."""
    assert track.direction is not None and track.length_um is not None
    right = direction(atlas, "r")
    is_sideways = right is not None and abs(right @ track.direction) < 0.9
    across = np.asarray(right if is_sideways else np.eye(3)[np.abs(track.direction).argmin()])
    across = across - (across @ track.direction) * track.direction
    across /= np.linalg.norm(across)
    half = aspect * (limits[0] - limits[1]) / 2
    offsets = np.linspace(-half, half, max(round(_ROWS * aspect), 2))
    points = track.at(np.linspace(*limits[::-1], _ROWS))[:, None] + np.outer(offsets, across)
    labels, grey = atlas.labels_at(points), atlas.nearest(atlas.grey, points)[..., None] / 255
    shaded = atlas.structures.colours[labels] / 255 * (0.6 + 0.4 * grey / max(grey.max(), 0.01))
    around = grey if atlas.labels is None or not atlas.is_brain else np.ones_like(grey)
    picture = np.where(labels[..., None] > 0, shaded, around)
    picture[1:, 1:][(labels[1:, 1:] != labels[1:, :-1]) | (labels[1:, 1:] != labels[:-1, 1:])] *= (
        0.75
    )
    axes.imshow(picture, extent=(-half, half, *limits), aspect="auto")
    axes.plot([0, 0], [0, track.length_um], "k", linewidth=1)
    marks = track.marks - track.at(0)
    axes.plot(marks @ across, marks @ track.direction, "o", color="#d81b60", mec="w", ms=4, mew=0.5)
    unit = "µm" if atlas.calibrated else "voxels"
    axes.set(xlim=(-half, half), ylim=limits)
    axes.set_ylabel(f"Depth from the entry, {unit}", size=_POINTS)
    axes.set_xlabel(f"{'Right of' if is_sideways else 'Beside'} it, {unit}", size=_POINTS)
    axes.locator_params("x", nbins=3)
    axes.tick_params(labelsize=_POINTS - 0.5, length=2, pad=2)


def _draw_strip(axes: Axes, track: Track, atlas: Atlas, line_um: float) -> None:
    """Draw every stretch, and name as many as have room, the longest first."""
    taken: list[float] = []
    for each in sorted(track.stretches, key=lambda each: each.from_um - each.to_um):
        structure, middle = atlas.structures.at(each.label), (each.from_um + each.to_um) / 2
        colour = np.divide(structure.colour if structure else (255, 255, 255), 255)
        axes.axhspan(each.from_um, each.to_um, 0, 0.2, facecolor=colour, edgecolor="0.2", lw=0.4)
        if structure and all(abs(middle - other) > line_um for other in taken):
            taken.append(middle)
            name = shorten_to(printable(structure.acronym or structure.name), 24)
            axes.text(0.25, middle, name, size=_POINTS, va="center", parse_math=False)
