"""Where the frames of a DICOM scan lie, and how large their pixels are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydicom.uid import generate_uid

from ...base.types import XY, Array
from ...data.scan import SAME_SPACING
from ..images.dicom import functional_group
from .tracks import Layout, layout_of, raster_layout

Frame = tuple[Any, int]
"""A file's header, and the index of a frame in it."""

_PLACEHOLDERS_MM = ((0.002, 0.004), (0.02, 0.2), (0.01, 0.05))
"""The A-scan and B-scan spacings that OCT-Converter writes when it does not know them."""
_ONE_POSITION = "Its frames all claim one position"
_SHARED_POSITIONS = "Some of its frames claim the same position, so they do not form a cube."


@dataclass(frozen=True, eq=False)
class Geometry:
    """A scan's layout.

    Attributes
    ----------
    order
        The frames' indices, in the order of the layout. The other arrays follow it.
    tracks
        (B-scan, A-scan, 2): each A-scan's x and y on the picture that the frames refer to.
    depths_mm
        The height of a pixel in each frame, if all of them state it.
    """

    layout: Layout
    order: Array
    tracks: Array | None = None
    scan_mm: XY | None = None
    depths_mm: Array | None = None
    notes: tuple[str, ...] = ()


def referenced_uids(frame: Frame) -> list[str]:
    """Return the UIDs of the pictures that a frame gives its position on, or else refers to."""
    references = (
        functional_group(*frame, "OphthalmicFrameLocationSequence")
        or functional_group(*frame, "ReferencedImageSequence")
        or frame[0].get("ReferencedImageSequence")
        or ()
    )
    return [str(uid) for each in references if (uid := each.get("ReferencedSOPInstanceUID"))]


def geometry_of(frames: Sequence[Frame], picture_uid: str | None, look_alike: bool) -> Geometry:
    """Work out a scan's layout from the best evidence that its frames have.

    Frames that all claim one position are believed only if they `look_alike`.
    """
    first = frames[0][0]
    measures = [_item(frame, "PixelMeasuresSequence") for frame in frames]
    spacings = np.array([each.get("PixelSpacing") or (0, 0) for each in measures], float)
    depths_mm, ascans_mm = np.nan_to_num(spacings, posinf=0).T
    ascan_mm = float(np.median(ascans_mm))
    tracks = _tracks(frames, picture_uid, first.Columns)
    places = _frame_corners(frames)
    notes = []
    claimed = places if tracks is None else tracks
    are_repeats = _is_one_position(claimed) and look_alike
    if _is_one_position(claimed) and not are_repeats:
        tracks = None
    order, mm_per_unit = np.arange(len(frames)), 1.0
    if tracks is not None:
        layout, order = _along_tracks(tracks)
        mm_per_unit = ascan_mm * (first.Columns - 1) / np.median(_lengths(tracks))
    elif (named := _named_layout(frames)) is not None:
        layout = named
    elif are_repeats:
        layout = Layout("line")
    elif places is not None and not _is_one_position(places):
        direction = places[np.linalg.norm(places - places[0], axis=1).argmax()] - places[0]
        layout, order = _parallel_layout(places @ direction / np.linalg.norm(direction))
    else:
        layout, mm_per_unit = _by_thickness(frames, measures)
    if are_repeats:
        notes.append(f"{_ONE_POSITION}, and look like repeats of one B-scan.")
    elif _is_one_position(claimed):
        notes.append(f"{_ONE_POSITION}, but do not look like repeats, so it is ignored.")
    elif claimed is not None and len(np.unique(claimed, axis=0)) < len(frames):
        notes += [_SHARED_POSITIONS] * (layout.pattern == "line")
    if (np.diff(order) < 0).any():
        notes.append("Its B-scans were put in the order of their positions.")
    geometry = Geometry(
        layout,
        order,
        None if tracks is None else tracks[order],
        layout.scan_mm(ascan_mm * first.Columns, mm_per_unit),
        depths_mm[order] if (depths_mm > 0).all() else None,
        tuple(notes),
    )
    if (ascan_mm, measures[0].get("SliceThickness")) in _PLACEHOLDERS_MM and _was_converted(first):
        note = "Its spacing is left out, since the program that converted it writes placeholders."
        return replace(geometry, scan_mm=None, depths_mm=None, notes=(*notes, note))
    if geometry.scan_mm and not _are_alike(ascans_mm):
        note = (
            f"Its A-scans' spacing differs by frame, from {1000 * ascans_mm.min():.3g} to"
            f" {1000 * ascans_mm.max():.3g} µm, so the scan has no one size."
        )
        return replace(geometry, scan_mm=None, notes=(*notes, note))
    return geometry


def _item(frame: Frame, name: str) -> Any:
    """Return a frame's functional group, or its header, where older files keep the same fields."""
    return next(iter(functional_group(*frame, name)), frame[0])


def _tracks(frames: Sequence[Frame], picture_uid: str | None, ascans: int) -> Array | None:
    """Return each A-scan's x and y. DICOM gives rows and columns, counted from a corner."""
    tracks = []
    for frame in frames:
        locations = functional_group(*frame, "OphthalmicFrameLocationSequence")
        wanted = [each for each in locations if each.get("ReferencedSOPInstanceUID") == picture_uid]
        location = next(iter(wanted or locations), None)
        if location is None or len(location.get("ReferenceCoordinates") or ()) < 4:
            return None
        points = np.reshape(np.array(location.ReferenceCoordinates, float), (-1, 2))[:, ::-1] - 0.5
        along = np.linspace(0, len(points) - 1, ascans)
        tracks.append(
            np.column_stack([np.interp(along, np.arange(len(points)), p) for p in points.T])
        )
    return np.array(tracks) if np.isfinite(tracks).all() else None


def _frame_corners(frames: Sequence[Frame]) -> Array | None:
    """Return each frame's corner in the patient's coordinates, in mm."""
    places = [_item(f, "PlanePositionSequence").get("ImagePositionPatient") for f in frames]
    return np.array(places, float) if all(places) else None


def _is_one_position(positions: Array | None) -> bool:
    return positions is not None and len(positions) > 1 and bool((positions == positions[0]).all())


def _are_alike(lengths: Array) -> bool:
    return bool((np.abs(lengths / np.median(lengths) - 1) <= SAME_SPACING).all())


def _lengths(tracks: Array) -> Array:
    return np.asarray(np.linalg.norm(np.diff(tracks, axis=1), axis=2).sum(axis=1))


def _along_tracks(tracks: Array) -> tuple[Layout, Array]:
    """Return the layout and order of B-scans that each have a track."""
    starts, ends, stored = tracks[:, 0], tracks[:, -1], np.arange(len(tracks))
    lengths, spans = _lengths(tracks), np.linalg.norm(ends - starts, axis=1)
    if (is_circle := spans < 0.25 * lengths).any():
        return Layout("circle" if is_circle.all() else "radial"), stored
    if (layout := layout_of(starts, ends)).pattern == "radial" or not spans.all():
        return layout, stored
    if not _are_alike(lengths):
        return Layout("line"), stored
    along = (ends[0] - starts[0]) / spans[0]
    return _parallel_layout((starts + ends) / 2 @ np.array([-along[1], along[0]]))


def _parallel_layout(offsets: Array) -> tuple[Layout, Array]:
    """Return the layout of parallel B-scans, which DICOM may store in any order."""
    for order in (np.arange(len(offsets)), np.argsort(offsets)):
        if (layout := raster_layout(offsets[order])).pattern == "raster":
            return layout, order
    return layout, np.arange(len(offsets))


def _named_layout(frames: Sequence[Frame]) -> Layout | None:
    """Return the circle or star that the pattern's name, or the frames' turning, shows."""
    codes = frames[0][0].get("ScanPatternTypeCodeSequence") or ()
    named = " ".join(str(code.get("CodeMeaning")) for code in codes).lower()
    if "circle" in named:
        return Layout("circle")
    turns = [_item(f, "PlaneOrientationSequence").get("ImageOrientationPatient") for f in frames]
    directions = {tuple(np.round(turn or (), 2)) for turn in turns}
    return Layout("radial") if "radial" in named or len(directions) > 1 else None


def _by_thickness(frames: Sequence[Frame], measures: Sequence[Any]) -> tuple[Layout, float]:
    """Return the layout of frames with no positions, and the length of its unit or else 0."""
    numbers = [header.get("InstanceNumber") for header, _ in frames]
    numbered = None not in numbers and len(set(numbers)) == len(frames)
    gaps = np.diff(np.array(numbers if numbered else range(len(frames)), float))
    stated = [m.get("SpacingBetweenSlices") or m.get("SliceThickness") or 0 for m in measures]
    steps_mm = np.array(stated, float)
    if not (steps_mm > 0).all():
        return raster_layout(np.r_[0, np.cumsum(gaps)]), 0
    return raster_layout(np.r_[0, np.cumsum(gaps * (steps_mm[1:] + steps_mm[:-1]) / 2)]), 1


def _was_converted(header: Any) -> bool:
    """Whether OCT-Converter wrote the file. It signs with a hash of its name and version."""
    versions = (f"0.{minor}.{patch}" for minor in range(5, 12) for patch in range(20))
    signatures = (generate_uid(entropy_srcs=["oct_converter", version]) for version in versions)
    return header.file_meta.get("ImplementationClassUID") in signatures
