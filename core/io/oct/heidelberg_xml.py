"""Heidelberg's XML export: one document, beside a picture file for each B-scan.

eyepy's reader for it merges a document's series into one volume and fails on circles and lines.
"""

from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element, fromstring

import numpy as np

from ...base.progress import Progress
from ...base.types import XY, Array
from ...data.pictures.limits import Unreadable
from ...data.pictures.refusals import check_index
from ...data.scan import Scan, describe_series, parse_side
from ...data.source import Source
from ..images import open_image
from ..images.folders import visible_files
from .heidelberg import LAYER_NAMES, BScan, assemble_scan
from .intensity import as_bytes, check_volume, to_grey

_LARGEST_DOCUMENT = 300_000_000
_CONTEXT = "OphthalmicAcquisitionContext/"


def series_names(path: Path) -> list[str]:
    """Describe each series of a document, or of all the documents in a folder."""
    return [
        describe_series(parse_side(series.findtext("Laterality", "")), len(_images(series, "OCT")))
        for series in _series(path)
    ]


def read(source: Source, progress: Progress) -> Scan:
    """Read one series. A B-scan whose file is gone leaves a gap."""
    every = _series(source.path)
    series = every[check_index(source.scene, len(every), "series")]
    folder = source.path if source.path.is_dir() else source.path.parent
    files = {file.name.lower(): file for file in visible_files(folder)}
    listed = _images(series, "OCT")
    present = [image for image in listed if _file_name(image) in files]
    if not present:
        raise Unreadable("the B-scan files that it lists are not beside it.")
    width, height = open_image(files[_file_name(present[0])]).size
    check_volume(len(present), height, width)
    bscans = []
    for index, image in enumerate(present):
        progress(index / len(present), "Reading B-scans")
        layers = {
            line.findtext("Name", ""): np.array(line.findtext("Array", "").split(), float)
            for line in image.iter("SegLine")
            if line.findtext("Name") in LAYER_NAMES.values()
        }
        is_circle = image.find(f"{_CONTEXT}Center") is not None
        end = _pair(image, "Center/Coord/" if is_circle else "End/Coord/")
        pixels = _pixels(files[_file_name(image)])
        bscans.append(BScan(pixels, _pair(image, "Start/Coord/"), end, layers, is_circle))
    aimed_on = next((i for i in _images(series, "LOCALIZER") if _file_name(i) in files), None)
    ascan_mm, depth_mm = _pair(present[0], "Scale")
    lost = len(listed) - len(present)
    return assemble_scan(
        source.path,
        bscans,
        side=parse_side(series.findtext("Laterality", "")),
        localizer=None if aimed_on is None else _pixels(files[_file_name(aimed_on)]),
        localizer_scale=(1, 1) if aimed_on is None else _pair(aimed_on, "Scale"),
        ascan_mm=ascan_mm,
        depth_mm=depth_mm,
        notes=(f"The files of {lost} of its {len(listed)} B-scans are missing.",) if lost else (),
    )


def _series(path: Path) -> list[Element]:
    documents = visible_files(path) if path.is_dir() else [path]
    found = []
    for document in documents:
        if document is path or document.suffix.lower() == ".xml":
            if document.stat().st_size > _LARGEST_DOCUMENT:
                raise Unreadable(
                    f"its XML is larger than the limit of {_LARGEST_DOCUMENT:,} bytes."
                )
            # Only names have letters outside ASCII, and none is needed.
            root = fromstring(document.read_text("utf-8-sig", errors="replace"))
            found += [each for each in root.iterfind(".//Study/Series") if _images(each, "OCT")]
    if not found:
        raise Unreadable("it is not a Heidelberg XML export that lists B-scan files.")
    return found


def _images(series: Element, kind: str) -> list[Element]:
    return [image for image in series.iterfind("Image") if image.findtext("ImageType/Type") == kind]


def _file_name(image: Element) -> str:
    return PureWindowsPath(image.findtext("ImageData/ExamURL", "").strip()).name.lower()


def _pair(image: Element, prefix: str) -> XY:
    x, y = (float(image.findtext(f"{_CONTEXT}{prefix}{a}", "nan").replace(",", ".")) for a in "XY")
    return (x, y)


def _pixels(file: Path) -> Array:
    return np.asarray(as_bytes(to_grey(open_image(file).stored())[None])[0])
