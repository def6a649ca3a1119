"""Opens an OCT scan by its content, whatever its extension says."""

from collections.abc import Collection
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

import numpy as np

from ...base.errors import InputError
from ...base.progress import Progress, silent
from ...base.types import Array, Region
from ...data.pictures.limits import Unreadable
from ...data.pictures.refusals import check_index, first_bytes, reading
from ...data.scan import Scan
from ...data.source import Source
from ..images import SUFFIXES, Picture, open_image
from ..images.folders import visible_files
from . import dicom_disc, frames
from .cropping import bscan_region
from .intensity import en_face_of
from .own_picture import picture_of

OCT_SUFFIXES = (".fda", ".fds", ".vol", ".e2e", ".xml", ".img", ".dcm", ".mat", ".npy", ".npz")
"""Besides those of ordinary pictures."""

_SIGNATURES = {
    b"FOCT": "topcon",
    b"HSF-OCT": "heidelberg_vol",
    b"ep-v": "heidelberg_vol",
    b"CMDb": "heidelberg_e2e",
    b"\x93NUMPY": "arrays",
    b"MATLAB": "arrays",
}
_last: dict[object, Scan] = {}


class Reader(Protocol):
    """A module that reads one format. To add one, give its signature in `_SIGNATURES`."""

    def series_names(self, path: Path) -> list[str]: ...

    def read(self, source: Source, progress: Progress) -> Scan: ...


def open_scan(source: Source | Path, progress: Progress = silent) -> Scan:
    """Read one series of a scan. The last one read is kept and shared, so leave it unchanged."""
    if not isinstance(source, Source):
        source = Source(path=source)
    if source.picture_size:
        picture = open_photograph(source, source)
        return Scan(en_face=en_face_of(picture), picture=picture, side=picture.side)
    with reading(source.path), np.errstate(all="ignore"):
        files = scan_files(source.path)
        files += visible_files(source.path) if source.path.is_dir() else []
        states = tuple((file, file.stat().st_size, file.stat().st_mtime_ns) for file in files)
        key = (source.path, source.scene, source.crop, states)
        if (scan := _last.get(key)) is None:
            _last.clear()
            reader = _reader(source.path)
            if source.scene:
                check_index(source.scene, len(reader.series_names(source.path)), "series")
            scan = _last[key] = reader.read(source, progress)
    return scan


def list_series(path: Path) -> list[str]:
    """Describe each series, to choose by. Its index is a source's `scene`."""
    with reading(path):
        names = _reader(path).series_names(path)
    return [f"Series {number}" + (name and f": {name}") for number, name in enumerate(names, 1)]


def scan_files(path: Path) -> list[Path]:
    """List the files whose content makes up a source: a file, a folder's B-scans, or a disc's.

    Notes, a disc's viewer and a file manager's own files are no part of a scan.
    """
    with reading(path):
        if not (path.is_dir() or dicom_disc.is_dicomdir(path)):
            return [path]
        if _format(path) != "dicom":
            return _with_suffixes(visible_files(path), SUFFIXES)
        # Flow volumes and height maps are never read, so they may come and go.
        used = {
            each.path: each.frames == 1 or each.content in ("scan", "stack")
            for each in dicom_disc.instances_in(path)
        }
        if any(file.parent != path for file in used):
            return [file for file in used if used[file]]
        # Saved digests of a flat folder cover the ordinary pictures in it too.
        return [f for f in visible_files(path) if used.get(f, f.suffix.lower() in SUFFIXES)]


def is_volume(path: Path, progress: Progress = silent) -> bool:
    """Whether a user who drops this means it as the scan, rather than as a photograph."""
    if path.is_dir():
        return True
    with suppress(InputError), reading(path):
        if instance := dicom_disc.instance_of(path):
            return instance.frames > 1 or instance.content not in ("photograph", "picture")
        return _format(path) != "frames" or frames.read_whole_frames(path, progress) is not None
    return path.suffix.lower() in OCT_SUFFIXES


def open_photograph(oct: Source, fundus: Source | None = None) -> Picture:
    """Return the picture that an eye is registered to: the one given, or else the scan's own."""
    source = fundus or oct
    if source.picture_size:
        return picture_of(open_scan(source.replace(picture_size=None)), source.picture_size)
    with reading(source.path):
        if fundus and _format(source.path) in ("frames", "dicom"):
            return open_image(source)
    scan = open_scan(source)
    if picture := scan.fundus or scan.localizer:
        return picture
    if fundus and scan.volume is None:
        return picture_of(scan, scan.size)
    reason = "it holds no photograph, so a fundus image must be given."
    raise InputError(source.path, " ".join((reason, *scan.notes)))


def crop_preview(source: Source, progress: Progress = silent) -> tuple[Array, Region] | None:
    """Return a whole uint8 frame and the crop in force, if the scan is a set of frames."""
    with reading(source.path):
        scan = (
            frames.read_whole_frames(source.path, progress)
            if _format(source.path) == "frames"
            else None
        )
    if scan is None or scan.volume is None:
        return None
    count, height, width = scan.volume.shape
    crop = source.crop or bscan_region(scan.volume) or (0, 0, width, height)
    return scan.volume[count // 2].copy(), crop


def _reader(path: Path) -> Reader:
    return cast(Reader, import_module(f".{_format(path)}", __package__))


def _format(path: Path) -> str:
    if path.is_dir():
        return _folder_format(path)
    start, suffix = first_bytes(path), path.suffix.lower()
    for signature, name in _SIGNATURES.items():
        if start.startswith(signature):
            return name
    if start[128:132] == b"DICM":
        return "dicom"
    if suffix in (".fda", ".fds") and b"@" in start[:32]:
        return "topcon"
    if suffix == ".img":
        return "zeiss"
    if suffix == ".npz" and start.startswith(b"PK"):
        return "arrays"
    if suffix == ".xml" or b"<HEDX" in start:
        return "heidelberg_xml"
    if suffix == ".oct":
        raise Unreadable("Registra cannot read .oct files. Export the B-scans as TIFF or DICOM.")
    if suffix in OCT_SUFFIXES:
        raise Unreadable(f"it does not begin as a {suffix} file does. It is damaged or misnamed.")
    return "frames"


def _folder_format(folder: Path) -> str:
    listed = visible_files(folder)
    # Without its document an export's pictures have no order, so an empty one is not passed over.
    for document in (file for file in listed if file.suffix.lower() == ".xml"):
        with reading(document):
            if b"<HEDX" in first_bytes(document):
                return "heidelberg_xml"
    files = [file for file in listed if file.stat().st_size]
    pictures = _with_suffixes(files, set(SUFFIXES) - {".dcm"})
    if any(file.name.upper().startswith("DICOMDIR") for file in files):
        return "dicom"
    if len(pictures) > frames.MOST_STRAYS or not dicom_disc.holds_dicom(folder):
        return "frames"
    # A few pictures beside a DICOM scan are its previews. Beside a photograph they are B-scans.
    has_scan = len(pictures) < 2 or dicom_disc.scans_among(dicom_disc.instances_in(folder))
    return "dicom" if has_scan else "frames"


def _with_suffixes(files: list[Path], suffixes: Collection[str]) -> list[Path]:
    return [file for file in files if file.suffix.lower() in suffixes]
