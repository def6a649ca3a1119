"""Setting an eye's reference, scale, fovea and disc in a saved project."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ...base.errors import RegistraError
from ...base.types import XY
from ...project.eye import AXIAL_LENGTH_MM, Eye, ScaleSource
from ...project.frame import edits
from ...project.frame.study_eye import StudyEye
from ...project.locks import edit_items
from ...project.project import Project
from ...project.storage import ProjectFile
from ..batch.saving import save_with_summary


@dataclass(frozen=True)
class EyeFacts:
    """What to change, as `api.set_eye` describes it. None changes nothing."""

    reference: bool = False
    scale: ScaleSource | Literal["auto"] | None = None
    pixel_um: float | None = None
    axial_length_mm: float | None = None
    fovea: XY | None = None
    disc: XY | None = None


def save_eye_facts(path: Path, item_id: str, facts: EyeFacts, replace_files: bool) -> Project:
    """Apply the facts to the eye of one image, and save the project."""
    file = ProjectFile(path)
    project = file.load()
    if not isinstance(image := project.find(item_id), Eye):
        raise RegistraError(f'The project has no eye\'s image "{item_id}". summary.csv lists them.')
    for change in _changes(project.study_eye_of(image), image, facts):
        project, locked = edit_items(project, change)
        if locked:
            raise RegistraError(f"{locked[0].id} is locked. Unlock it in the window first.")
    if facts.scale not in (None, "auto") and project.frame_of(image).scale is None:
        raise RegistraError(f'Nothing in the eye of {item_id} gives the scale "{facts.scale}".')
    save_with_summary(file, project, replace_files)
    return project


def _changes(study_eye: StudyEye, image: Eye, facts: EyeFacts) -> Iterator[edits.Edits]:
    if facts.reference:
        if image.base is None:
            raise RegistraError(
                f"{image.id} matches none of the eye's other images. If it is the right one, mark "
                "it in the table's column reference, and run batch again."
            )
        yield edits.set_reference(study_eye, image)
    source = facts.scale or ("typed" if facts.pixel_um is not None else None)
    if (source == "typed") != (facts.pixel_um is not None):
        raise RegistraError("A typed scale needs a pixel size, and no other scale takes one.")
    if facts.pixel_um is not None and not 0 < facts.pixel_um < 1000:
        raise RegistraError(f"{facts.pixel_um:g} is not a pixel's size in µm.")
    if source:
        yield edits.set_scale(
            study_eye, image, None if source == "auto" else source, facts.pixel_um
        )
    if (length := facts.axial_length_mm) is not None:
        least, most = AXIAL_LENGTH_MM
        if length and not least <= length <= most:
            raise RegistraError(f"{length:g} is not an axial length: {least} to {most} mm.")
        yield edits.set_axial_length(study_eye, length or None)
    if facts.fovea:
        yield edits.set_mark(study_eye, image, "fovea", _on_photograph(image, facts.fovea))
    if facts.disc:
        yield edits.set_mark(study_eye, image, "disc", _on_photograph(image, facts.disc))


def _on_photograph(image: Eye, place: XY) -> XY:
    is_own = image.joins and image.is_picture
    size = image.size if is_own else image.fundus_size
    if size is None or (is_own and image.base is None):
        raise RegistraError(f"{image.id} is not registered, so nothing can be marked on it.")
    if is_own and not image.is_root and image.fit_verdict().status != "ok":
        raise RegistraError(
            f"{image.id} is not surely registered, so a mark on it could land in a wrong place. "
            "Mark another picture of the eye."
        )
    if not all(-0.5 <= at <= side - 0.5 for at, side in zip(place, size, strict=True)):
        raise RegistraError(
            f"{place[0]:g}, {place[1]:g} lies outside the picture's {size[0]} x {size[1]} pixels."
        )
    x, y = image.map([place])[0].tolist() if is_own else place
    return x, y
