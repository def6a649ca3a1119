"""A person's changes to what belongs to a whole eye. Each fact is left in one place."""

from collections.abc import Iterable
from typing import Any, Literal

from ...base.types import XY
from ..eye import Eye, ScaleSource
from .study_eye import StudyEye

Edits = dict[str, dict[str, Any]]
"""The new values of fields, by the id of their image."""


def set_reference(study_eye: StudyEye, image: Eye) -> Edits:
    """Make an image the reference. No registration changes, so no edit is lost."""
    return _clear(study_eye.images, is_reference=False) | {image.id: {"is_reference": True}}


def set_mark(
    study_eye: StudyEye, image: Eye, name: Literal["fovea", "disc"], place: XY | None
) -> Edits:
    """Mark the fovea or the disc on an image's photograph. None brings the automatic one back."""
    return _clear(study_eye.frame_of(image).images, **{name: None}) | {image.id: {name: place}}


def set_scale(
    study_eye: StudyEye, image: Eye, source: ScaleSource | None, typed_um: float | None = None
) -> Edits:
    """Choose where the scale comes from, or with None leave the choice to Registra.

    `typed_um` is the size of the image's own pixels or, for a pair, of its photograph's.
    """
    given = {"scale_source": source, "typed_um": typed_um if source == "typed" else None}
    others = study_eye.frame_of(image).images
    return _clear(others, scale_source=None, typed_um=None) | {image.id: given}


def set_axial_length(study_eye: StudyEye, length_mm: float | None) -> Edits:
    """Give the eye's length. Every image holds it, so that removing one does not lose it."""
    return _clear(study_eye.images, axial_length_mm=length_mm)


def _clear(images: Iterable[Eye], **values: Any) -> Edits:
    return {
        image.id: dict(values)
        for image in images
        if any(getattr(image, name) != value for name, value in values.items())
    }
