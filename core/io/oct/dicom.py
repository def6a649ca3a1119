"""Ophthalmic DICOM: one multi-frame file, or a folder of files with the localizer among them."""

from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from pydicom.misc import is_dicom
from pydicom.uid import OphthalmicTomographyImageStorage, generate_uid

from ...progress import Progress
from ...project.eye import Side
from ...project.item import Source
from ...types import Array
from ..images import Picture, open_image
from ..images.dicom import dataset_of, decoded, frame_count, header_of
from ..images.folders import visible_files
from ..images.limits import MAX_BSCANS, Unreadable
from ..images.raster import pixel_size
from ..images.refusals import chosen
from .intensity import as_bytes, check_volume, en_face_of
from .scan import Scan, described, side_named
from .tracks import Layout, layout_of, spaced

_PLACEHOLDERS_MM = ((0.002, 0.004), (0.02, 0.2), (0.01, 0.05))
"""The A-scan and B-scan spacings that OCT-Converter writes when it does not know them."""

_Files = list[tuple[Path, Any]]


def series_names(path: Path) -> list[str]:
    """Describe each OCT series."""
    return [
        described(_side(files[0][1]), sum(frame_count(header) for _, header in files))
        for files in _series(path)
    ]


def read(source: Source, progress: Progress) -> Scan:
    """Read one series, with the picture that its positions refer to if that lies beside it."""
    every = _series(source.path)
    files = every[chosen(source.scene, len(every), "series")]
    first = files[0][1]
    if not _is_oct(first):
        return Scan(en_face=en_face_of(open_image(files[0][0])), side=_side(first))
    check_volume(sum(frame_count(header) for _, header in files), first.Rows, first.Columns)
    frames = [(header, index) for _, header in files for index in range(frame_count(header))]
    parts = []
    for index, (path, header) in enumerate(files):
        progress(index / len(files), "Reading B-scans")
        parts.append(decoded(path, header).min(axis=-1))
    volume = as_bytes(np.concatenate(parts))
    measures = _group(first, 0, "PixelMeasuresSequence") or first
    depth_mm, ascan_mm = map(float, measures.get("PixelSpacing") or (0, 0))
    locations = [_group(*frame, "OphthalmicFrameLocationSequence") for frame in frames]
    tracks = _tracks(locations, first.Columns)
    layout, mm_per_unit = _layout(frames, tracks, ascan_mm, measures)
    scan = Scan(
        volume=volume,
        pattern=layout.pattern,
        scan_mm=layout.scan_mm(ascan_mm * first.Columns, mm_per_unit),
        depth_um=pixel_size(depth_mm * 1000, None),
        positions=layout.positions,
        side=_side(first),
    )
    if (ascan_mm, measures.get("SliceThickness")) in _PLACEHOLDERS_MM and _was_converted(first):
        note = "Its spacing is left out, since the program that converted it writes placeholders."
        scan = replace(scan, scan_mm=None, depth_um=None, notes=(note,))
    picture = _referenced(files[0][0].parent, locations[0]) if tracks is not None else None
    if picture is None:
        return scan
    if picture.is_colour:
        return replace(scan, fundus=picture, on_fundus=tracks)
    return replace(scan, localizer=picture, on_localizer=tracks)


def _series(path: Path) -> list[_Files]:
    if not path.is_dir():
        return [[(path, header_of(path))]]
    groups: dict[object, _Files] = {}
    for file in filter(is_dicom, visible_files(path)):
        header = dataset_of(file)
        if _is_oct(header):
            key = header.get("SeriesInstanceUID") if frame_count(header) == 1 else file
            groups.setdefault(key, []).append((file, header))
    if not groups:
        raise Unreadable("none of its DICOM files is an OCT scan.")
    return [sorted(g, key=lambda f: int(f[1].get("InstanceNumber") or 0)) for g in groups.values()]


def _is_oct(header: Any) -> bool:
    """Whether a file holds B-scans. Some converters give colour photographs the OCT class."""
    is_grey = header.get("SamplesPerPixel", 1) == 1
    classed = header.get("SOPClassUID") == OphthalmicTomographyImageStorage
    return frame_count(header) > 1 or (classed and is_grey)


def _was_converted(header: Any) -> bool:
    """Whether OCT-Converter wrote the file. It signs with a hash of its name and version."""
    versions = (f"0.{minor}.{patch}" for minor in range(5, 12) for patch in range(20))
    signatures = (generate_uid(entropy_srcs=["oct_converter", version]) for version in versions)
    return header.file_meta.get("ImplementationClassUID") in signatures


def _side(header: Any) -> Side | None:
    anatomy = _group(header, 0, "FrameAnatomySequence") or {}
    named = header.get("ImageLaterality") or anatomy.get("FrameLaterality")
    return side_named(str(named or header.get("Laterality", "")))


def _group(header: Any, frame: int, name: str) -> Any:
    """Return a frame's own functional group, or else the one that all frames share."""
    own = header.get("PerFrameFunctionalGroupsSequence") or ()
    for groups in (*own[frame : frame + 1], *(header.get("SharedFunctionalGroupsSequence") or ())):
        if groups.get(name):
            return groups.get(name)[0]
    return None


def _tracks(locations: list[Any], ascans: int) -> Array | None:
    """Return each A-scan's x and y. DICOM gives rows and columns, counted from a corner."""
    tracks = []
    for location in locations:
        if location is None or len(location.get("ReferenceCoordinates") or ()) < 4:
            return None
        points = np.reshape(np.array(location.ReferenceCoordinates, float), (-1, 2))[:, ::-1] - 0.5
        along = np.linspace(0, len(points) - 1, ascans)
        tracks.append(
            np.column_stack([np.interp(along, np.arange(len(points)), p) for p in points.T])
        )
    return np.array(tracks) if np.isfinite(tracks).all() else None


def _layout(
    frames: list[tuple[Any, int]], tracks: Array | None, ascan_mm: float, measures: Any
) -> tuple[Layout, float]:
    """Return the layout and the length of its unit, from the best evidence that the file has."""
    first = frames[0][0]
    if tracks is not None:
        path_length = np.linalg.norm(np.diff(tracks[0], axis=0), axis=1).sum()
        if np.linalg.norm(tracks[0, -1] - tracks[0, 0]) < 0.25 * path_length:
            return Layout("circle"), 0
        return layout_of(tracks[:, 0], tracks[:, -1]), ascan_mm * (first.Columns - 1) / path_length
    named = " ".join(
        str(c.get("CodeMeaning")) for c in first.get("ScanPatternTypeCodeSequence", ())
    )
    if "circle" in named.lower():
        return Layout("circle"), 0
    turns = [_group(*frame, "PlaneOrientationSequence") or {} for frame in frames]
    directions = {tuple(np.round(turn.get("ImageOrientationPatient") or (), 2)) for turn in turns}
    if "radial" in named.lower() or len(directions) > 1:
        return Layout("radial"), 0
    planes = [_group(*frame, "PlanePositionSequence") or frame[0] for frame in frames]
    if all(plane.get("ImagePositionPatient") for plane in planes):
        places = np.array([plane.ImagePositionPatient for plane in planes], float)
        if (layout := spaced(np.linalg.norm(places - places[0], axis=1))).pattern == "raster":
            return layout, 1
    step_mm = measures.get("SpacingBetweenSlices") or measures.get("SliceThickness") or 0
    numbers = [header.get("InstanceNumber") for header, _ in frames]
    numbered = all(numbers) and len(set(numbers)) == len(frames)
    offsets = np.array(numbers if numbered else range(len(frames)), float)
    return spaced(offsets), float(step_mm)


def _referenced(folder: Path, location: Any) -> Picture | None:
    wanted = location.get("ReferencedSOPInstanceUID")
    for file in islice(visible_files(folder), MAX_BSCANS if wanted else 0):
        try:
            header = dataset_of(file)
        except Exception:  # a neighbour that is damaged, or no DICOM, is not this scan's fault
            continue
        if header.get("SOPInstanceUID") == wanted:
            return open_image(file)
    return None
