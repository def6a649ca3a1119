"""The table with one row for each item of a project."""

from pathlib import Path
from typing import Any

from ...atlas.pose import pose_of
from ...atlas.volume import NO_VOXEL_SIZE, Atlas
from ...base.types import XY
from ...io.tables.csv_writing import write_records
from ...project.eye import Eye
from ...project.frame.eye_frame import EyeFrame
from ...project.frame.scale import is_widefield
from ...project.item import Item
from ...project.project import Project
from ...project.section import Section
from ...project.sources import reported_verdict
from ...project.specimen import Specimen
from ...retina.fovea.evidence import Fovea
from ..privacy import without_names
from ..sections.sampling import provenance
from ..study_columns import study_cells, time_cell

_COLUMNS = ("item", "file", "status", "confidence", "message", "origin", "excluded", "scene")
_SECTION_COLUMNS = ("number", "view", "distance", "pitch", "yaw", "roll")
_ATLAS_COLUMNS = ("units", "frame", "atlas", "atlas_version")
_EYE_COLUMNS = ("fundus", "eye", "eye_evidence", "error_px", "error_um", "method", "projection")
_ANATOMY_COLUMNS = ("fovea_x", "fovea_y", "fovea_status", "fovea_evidence", "disc_x", "disc_y")
_FRAME_COLUMNS = ("reference", "registered_on", "loop_error_px", "reference_pixel_um", "scale")


def write_summary(
    project: Project, atlas: Atlas | None, out: Path, identified: bool = False
) -> list[Path]:
    """Write the summary. Without the atlas, the sections' positions are left empty.

    Unless `identified`, an eye is known by its id alone: its files' and folder's cells are empty.
    """
    project = project.with_shared_facts()
    columns = [
        *_COLUMNS,
        *(_SECTION_COLUMNS + _ATLAS_COLUMNS if project.sections else ()),
        *(_EYE_COLUMNS if project.eyes else ()),
        "folder",
        *(("specimen",) if project.sections else ()),
        *(("subject", "visit", "date", "modality") if project.eyes else ()),
        "group",
        *(_ANATOMY_COLUMNS if project.eyes else ()),
        *(("doubtful_share",) if project.sections else ()),
        *((*_FRAME_COLUMNS, "day") if project.eyes else ()),
        *("accepted_by", "accepted_at"),
    ]
    rows = [_section_row(each, atlas, project.specimen_of(each)) for each in project.sections]
    for eye in project.eyes:
        row = _eye_row(eye, project.frame_of(eye))
        row["reference"] = project.study_eye_of(eye).frames[0].reference.id if eye.joins else None
        rows.append(row | ({} if identified else _without_files(eye)))
    study = (
        study_cells(project, item, identified)
        | {
            "accepted_by": item.accepted_by,
            "accepted_at": time_cell(item, item.accepted_at, identified),
        }
        for item in project.items
    )
    write_records(out, columns, (row | cells for row, cells in zip(rows, study, strict=True)))
    return [out]


def _row(item: Item) -> dict[str, Any]:
    verdict = reported_verdict(item)
    return {
        "item": item.id,
        "file": item.source.path.name,
        "status": verdict.status,
        "confidence": round(verdict.confidence, 3),
        "message": verdict.message,
        "origin": item.origin,
        "excluded": "yes" if item.excluded else "",
        "scene": item.source.scene + 1,
        "folder": item.source.path.parent,
    }


def _section_row(section: Section, atlas: Atlas | None, specimen: Specimen) -> dict[str, Any]:
    row = _row(section)
    is_free = not (section.is_held or section.excluded)
    is_alone = section.input_hash and section.automatic and not section.automatic.series_hash
    if specimen.series and is_free and is_alone:
        row["message"] = f"Placed alone: the series has not been fitted. {row['message']}".strip()
    row["number"] = section.number
    row["doubtful_share"] = section.trust and section.trust.doubtful_share
    if atlas is None:
        return row
    row |= provenance(atlas)
    if not atlas.calibrated and NO_VOXEL_SIZE not in row["message"]:
        row["message"] = f"{row['message']} {NO_VOXEL_SIZE}".strip()
    if transform := section.transform():
        pose = pose_of(transform.plane, atlas)
        row["view"] = pose.view.name
        row |= {key: round(getattr(pose, key), 2) for key in ("distance", "pitch", "yaw", "roll")}
    return row


def _without_files(eye: Eye) -> dict[str, Any]:
    message = without_names(reported_verdict(eye).message, eye)
    return {"file": None, "fundus": None, "folder": None, "message": message}


def _eye_row(eye: Eye, frame: EyeFrame) -> dict[str, Any]:
    row = _row(eye) | {"fundus": eye.fundus and eye.fundus.path.name, "method": eye.method}
    if (result := eye.automatic) and result.transform:
        row["projection"] = result.projection
    row["error_px"] = eye.error_px and round(eye.error_px, 2)
    row["error_um"] = eye.error_um and round(eye.error_um, 1)
    row["eye_evidence"] = eye.known_side[1]
    # Places are in the pixels that `map-points` gives: the reference's, or a pair's photograph's.
    key = frame.key if eye.joins else eye.photograph_key
    is_outdated = row["message"] != eye.verdict().message
    if eye.joins and (eye.base is None or frame.is_apart):
        return row
    fovea, disc = (frame.fovea, frame.disc) if eye.joins else (eye.known_fovea, eye.disc_px)
    return row | _anatomy_cells(fovea, disc, is_outdated) | _frame_cells(eye, frame, key)


def _frame_cells(eye: Eye, frame: EyeFrame, key: str) -> dict[str, Any]:
    under = frame.image_of(eye.photograph_key)
    gaps = [frame.links.loop_gap_px(eye, check) for check in eye.cross_checks]
    cells: dict[str, Any] = {"registered_on": under.id if under and not eye.is_root else None}
    cells["loop_error_px"] = next((round(gap, 2) for gap in gaps if gap is not None), None)
    if frame.scale and frame.scale.is_in_force:
        pixel_um = frame.pixel_um(key)
        cells["scale"] = frame.scale.text
        # No one size holds all over a widefield, and a reader would multiply positions by it.
        if pixel_um and not is_widefield(frame.links, key, pixel_um):
            cells["reference_pixel_um"] = round(pixel_um, 4)
    return cells


def _anatomy_cells(fovea: Fovea, disc: XY | None, is_outdated: bool) -> dict[str, Any]:
    cells: dict[str, Any] = {"fovea_status": fovea.status, "fovea_evidence": fovea.evidence}
    if is_outdated and fovea.place:
        cells = {"fovea_status": "check", "fovea_evidence": "An image has changed since."}
    for name, place in (("fovea", fovea.place), ("disc", disc)):
        if place:
            cells |= {f"{name}_x": round(place[0], 1), f"{name}_y": round(place[1], 1)}
    return cells
