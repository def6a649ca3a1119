"""Marking the cells that are positive in a further channel, by that channel's threshold."""

from collections.abc import Sequence

import numpy as np

from ...base.errors import InputError
from ...base.progress import Progress, portion, silent
from ...data.stains import CellSettings, Stain
from ...project.points import Marker, SavedPoints
from ...project.section import Section
from .finding import plan_search


def with_marker(
    section: Section,
    saved: SavedPoints,
    channel: str,
    stain: Stain,
    sizes: CellSettings,
    progress: Progress = silent,
) -> SavedPoints:
    """Return points marked in one more channel, or afresh in one. Imported ones need `sizes`."""
    from ...io.images import open_image

    found = saved.detection or plan_search(open_image(section.source), sizes, section.pixel_um)
    marker = Marker(channel=channel, stain=stain, diameter_px=found.diameter_px)
    markers = {each.channel: each for each in (*saved.markers, marker)}
    return mark_points(section, saved, list(markers.values()), progress)


def mark_points(
    section: Section, saved: SavedPoints, markers: Sequence[Marker], progress: Progress = silent
) -> SavedPoints:
    """End each point's class with these markers' verdicts, in place of any earlier ones.

    A cell is positive if most of its middle is stained. A class that a person gave stays.
    """
    from ...atlas.cells.channels import values_in_cells
    from ...io.images import open_image

    picture, found = open_image(section.source), saved.points.values
    added = [edit.place[0] for edit in saved.edits if edit.action == "add"]
    xy = np.concatenate([found["xy"], np.reshape(added, (-1, 2))])
    names = [*(_unmarked(name, saved.markers) for name in saved.classes), ""]
    codes = np.concatenate([found["class_index"], np.full(len(added), len(names) - 1)])
    for done, marker in enumerate(markers):
        if marker.channel not in picture.channel_names:
            raise InputError(picture.path, f'it has no channel called "{marker.channel}".')
        channel = picture.channel_names.index(marker.channel)
        part = portion(progress, done / len(markers), (done + 1) / len(markers))
        values = values_in_cells(picture, channel, xy, marker.diameter_px, part)
        used, codes = np.unique(2 * codes + marker.stain.covers(values), return_inverse=True)
        names = [f"{names[code // 2]} {marker.channel}{'-+'[code % 2]}".strip() for code in used]
    classes, merged = np.unique(np.array(names, str), return_inverse=True)
    codes = merged[codes]
    verdicts = iter(classes[codes[len(found) :]].tolist())
    edits = [e.replace(marked=next(verdicts)) if e.action == "add" else e for e in saved.edits]
    points = SavedPoints.of(
        saved.name, found["xy"], codes[: len(found)], found["off_tissue"], classes=classes.tolist()
    )
    marked = saved.replace(points=points.points, classes=points.classes, markers=markers, edits=())
    return marked.with_edits(edits)


def _unmarked(name: str, markers: Sequence[Marker]) -> str:
    for marker in reversed(markers):
        if name.endswith((f"{marker.channel}+", f"{marker.channel}-")):
            name = name[: -len(marker.channel) - 1].rstrip()
    return name
