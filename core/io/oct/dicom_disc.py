"""Finds the scans among the files of a DICOM disc or folder, and the picture of each."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from natsort import natsorted, ns

from ...data.pictures.limits import Unreadable
from ...data.registration import Side
from ..images.folders import visible_files

if TYPE_CHECKING:  # pydicom is slow to import, and most files that are looked at are not DICOM.
    from ..images.dicom import Content

MAX_FILES = 50_000
_MOST_LEVELS = 8
"""How deep DICOM lets a disc's folders nest."""


@dataclass(frozen=True)
class Instance:
    """What one file is, and what it belongs to. A patient is only a hash, to compare by."""

    path: Path
    content: "Content"
    uid: str = ""
    patient: int = 0
    study: str = ""
    series: str = ""
    frame_of_reference: str = ""
    concatenation: str = ""
    side: Side | None = None
    number: int = 0
    frames: int = 1
    size: tuple[int, int] = (0, 0)


def is_dicom(path: Path) -> bool:
    """Whether a file has DICOM's signature. One that cannot be opened has not."""
    return instance_of(path) is not None


def is_dicomdir(path: Path) -> bool:
    """Whether a file is a disc's table of contents."""
    return (instance := instance_of(path)) is not None and instance.content == "directory"


def instance_of(path: Path) -> Instance | None:
    """Describe a file, or return None if it is no DICOM. The answer is kept until it changes."""
    try:
        state = path.stat()
        return _instance(path, state.st_size, state.st_mtime_ns) if path.is_file() else None
    except OSError:
        return None


def instances_in(path: Path) -> list[Instance]:
    """Describe the DICOM files in a folder and its subfolders, or those that a DICOMDIR lists."""
    files = list(islice(_walk(path) if path.is_dir() else _listed_by(path), MAX_FILES + 1))
    if len(files) > MAX_FILES:
        raise Unreadable(f"it holds more than {MAX_FILES:,} files. Choose one of its subfolders.")
    return [each for each in map(instance_of, files) if each and each.content != "directory"]


def holds_dicom(folder: Path) -> bool:
    """Whether there is a DICOM file in a folder or its subfolders."""
    return any(map(is_dicom, islice(_walk(folder), MAX_FILES)))


def scans_among(instances: Sequence[Instance]) -> list[list[Instance]]:
    """Return the files of each scan, in order. No scan spans two patients, studies or eyes."""
    bscans = [each for each in instances if each.content == "scan"]
    groups: dict[object, list[Instance]] = defaultdict(list)
    for each in bscans or [each for each in instances if each.content == "stack"]:
        part_of = each.concatenation or (each.series if each.frames == 1 else each.path)
        groups[each.patient, each.study, each.side, each.size, part_of].append(each)
    scans = [scan for group in groups.values() for scan in _split_by_folder(group)]
    return [sorted(scan, key=lambda each: each.number) for scan in scans]


def neighbours_of(path: Path) -> Iterator[list[Instance]]:
    """Yield the files among which to look for a scan's picture: those given, then its disc's."""
    if path.is_dir() or is_dicomdir(path):
        yield instances_in(path)
    else:
        yield list(filter(None, map(instance_of, islice(visible_files(path.parent), MAX_FILES))))
    for folder in path.absolute().parents[:_MOST_LEVELS]:
        for contents in (folder / "DICOMDIR", folder / "dicomdir"):
            if is_dicomdir(contents):
                yield instances_in(contents)
                return


def referenced_picture(scan: Instance, uid: str, instances: Iterable[Instance]) -> Instance | None:
    """Return the picture that a scan names. Anonymisers repeat UIDs, so the patient must agree."""
    from ..images.dicom import PICTURES

    named = [
        each
        for each in instances
        if each.uid == uid
        and each.frames == 1
        and each.content in (*PICTURES, "scan", "report")
        and each.path != scan.path
        and each.patient == scan.patient
        and {each.side, scan.side} != {"right", "left"}
    ]

    def nearness(each: Instance) -> tuple[bool, bool, int]:
        shared_folder = os.path.commonpath([each.path.absolute(), scan.path.absolute()])
        return each.study == scan.study, each.side == scan.side, len(shared_folder)

    return max(named, key=nearness, default=None)


def only_photograph(scan: Instance, instances: Iterable[Instance]) -> Instance | None:
    """Return the photograph of a scan's eye in its study, if there is no doubt which is meant."""
    if not (scan.study and scan.side):
        return None
    same_eye = [
        each
        for each in instances
        if each.content == "photograph"
        and each.frames == 1
        and (each.patient, each.study, each.side) == (scan.patient, scan.study, scan.side)
    ]
    shared = scan.frame_of_reference
    same_eye = [
        each for each in same_eye if shared and each.frame_of_reference == shared
    ] or same_eye
    return same_eye[0] if len(same_eye) == 1 else None


@lru_cache(maxsize=MAX_FILES)
def _instance(path: Path, size: int, changed: int) -> Instance | None:
    with path.open("rb") as file:
        if file.read(132)[128:] != b"DICM":
            return None
    from ..images.dicom import content_of, dataset_of, frame_count, side_of

    try:
        header = dataset_of(path)
        return Instance(
            path,
            content_of(header),
            uid=str(header.get("SOPInstanceUID") or ""),
            patient=hash(tuple(str(header.get(tag) or "") for tag in ("PatientID", "PatientName"))),
            study=str(header.get("StudyInstanceUID") or ""),
            series=str(header.get("SeriesInstanceUID") or ""),
            frame_of_reference=str(header.get("FrameOfReferenceUID") or ""),
            concatenation=str(header.get("ConcatenationUID") or ""),
            side=side_of(header),
            number=int(header.get("InConcatenationNumber") or header.get("InstanceNumber") or 0),
            frames=frame_count(header),
            size=(int(header.get("Columns") or 0), int(header.get("Rows") or 0)),
        )
    except Exception:  # One damaged file must not hide the rest of a disc.
        return Instance(path, "damaged")


def _split_by_folder(group: list[Instance]) -> list[list[Instance]]:
    """Split a series by folder if its numbers repeat, since it was copied or its UID was reused."""
    if len({each.number for each in group}) == len(group):
        return [group]
    folders: dict[Path, list[Instance]] = defaultdict(list)
    for each in group:
        folders[each.path.parent].append(each)
    return list(folders.values())


def _walk(folder: Path) -> Iterator[Path]:
    """Yield a folder's own files and then each subfolder's, in natural order."""
    for parent, subfolders, _ in os.walk(folder):
        is_deepest = len(Path(parent).relative_to(folder).parts) >= _MOST_LEVELS
        visible = [name for name in subfolders if not name.startswith((".", "$", "__MACOSX"))]
        subfolders[:] = [] if is_deepest else natsorted(sorted(visible), alg=ns.IGNORECASE)
        yield from visible_files(Path(parent))


def _listed_by(dicomdir: Path) -> list[Path]:
    """Return the listed files that exist, in the order that the disc's folder gives them."""
    from ..images.dicom import dataset_of

    @cache
    def entries(folder: Path) -> dict[str, Path]:
        # A mounted disc may show its names in lower case, or with ISO 9660's ".;1" after them.
        inside = folder.iterdir() if folder.is_dir() else ()
        return {re.sub(r"\.?(;1)?$", "", each.name).upper(): each for each in inside}

    listed = set()
    for record in dataset_of(dicomdir).get("DirectoryRecordSequence") or ():
        names = record.get("ReferencedFileID") or ()
        path = dicomdir.parent
        for name in re.split(r"[/\\]", names) if isinstance(names, str) else names:
            path = entries(path).get(name.upper(), path / "?")
        if path.is_file():
            listed.add(path)
    if not listed:
        raise Unreadable("the files that it lists are not beside it. Copy the whole disc.")
    folders = natsorted(sorted({path.parent.parts for path in listed}), alg=ns.IGNORECASE)
    return [file for parts in folders for file in visible_files(Path(*parts)) if file in listed]
