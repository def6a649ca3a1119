"""Recognising the first release's outputs, which have no record, from their project."""

import csv
import io
import re
from contextlib import suppress
from pathlib import Path

from ...atlas.volume import NO_VOXEL_SIZE
from ...base.errors import InputError
from ...io.tables.csv_writing import csv_line
from ...project.item import Item
from ...project.project import Project
from ...project.sources import content_digest, sources_of

_HEADER = re.compile(
    rb"item,file,status,confidence,message,origin,excluded,scene"
    rb"(,number,view,distance,pitch,yaw,roll,units,frame,atlas,atlas_version)?"
    rb"(,fundus,eye,eye_evidence,error_px,error_um,method,projection)?,folder\r\n"
)
_ADDED_TO_MESSAGES = re.compile(
    rf"^Placed alone: .*?\.|^Which eye is it\? .*?\.|{re.escape(NO_VOXEL_SIZE)}$"
)
# Pixels straight after the header, at a compression level that no editor uses by default.
_OVERLAY_START = re.compile(rb"\x89PNG\r\n\x1a\n.{4}IHDR.{21}IDAT\x78\x5e", re.DOTALL)
_PNG_END = b"IEND\xaeB`\x82"


def is_summary_of(path: Path, project: Project) -> bool:
    """Whether a file is a project's summary as it was written, though the project may be newer."""
    with suppress(OSError, UnicodeError, csv.Error), path.open("rb") as stream:
        if not _HEADER.fullmatch(header := stream.readline(1000)):
            return False
        text = (header + stream.read()).decode()
        columns, *lines = csv.reader(io.StringIO(text, newline=""))
        # A spreadsheet that saves the file spells it differently.
        if text != "".join(f"{csv_line(line)}\r\n" for line in (columns, *lines)):
            return False
        if any(len(line) != len(columns) for line in lines):
            return False
        items = {item.id: item for item in project.items}
        rows = [dict(zip(columns, line, strict=True)) for line in lines]
        is_related = any(row["item"] in items for row in rows)
        return is_related and all(_is_unedited(row, items.get(row["item"])) for row in rows)
    return False


def is_overlay(path: Path) -> bool:
    """Whether a file is named and encoded as an overlay was."""
    if not re.fullmatch(r"(section-\d+_.*|eye-\d+)\.png", path.name):
        return False
    with suppress(OSError):
        content = path.read_bytes()
        return bool(_OVERLAY_START.match(content)) and content.endswith(_PNG_END)
    return False


def is_example_of(path: Path, project: Project) -> bool:
    """Whether one of `demo`'s pictures is still the one that its project was made from."""
    for source in (source for item in project.items for source in sources_of(item).values()):
        with suppress(InputError):
            if source.path == path and source.digest == content_digest(source):
                return True
    return False


def _is_unedited(row: dict[str, str], item: Item | None) -> bool:
    is_well_formed = (
        row["status"] in ("ok", "check", "failed")
        and row["origin"] in ("automatic", "edited", "accepted")
        and row["excluded"] in ("", "yes")
    )
    result = item.automatic if item else None
    if not (is_well_formed and result and result.transform and row["origin"] == "automatic"):
        return is_well_formed
    verdict = result.verdict
    if not verdict.confidence or row["confidence"] != csv_line([round(verdict.confidence, 3)]):
        return True  # The row tells of an earlier result, so there is nothing to compare it with.
    written, stored = (
        _ADDED_TO_MESSAGES.sub("", text.removeprefix("'")).strip()
        for text in (row["message"], verdict.message)
    )
    is_disputed = row["message"].startswith("Which eye is it?")
    return written == stored and (is_disputed or row["status"] == verdict.status)
