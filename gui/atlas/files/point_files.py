"""Saving a user's cells or spots in the project, and asking about units that look wrong."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QInputDialog, QWidget

from ....core.atlas.volume import Atlas
from ....core.base.progress import Progress
from ....core.project.points import SavedPoints
from ....core.project.project import Project
from ....core.project.specimen import name_key
from ....core.workflows.study.point_sets import point_set_names, with_new_points, with_point_set
from ...state.atlas_state import AtlasState
from ...widgets import dialogs

if TYPE_CHECKING:
    from ....core.analysis.point_plausibility import PointWarning
    from ....core.project.locating.locate import Units

_MICROMETRES, _OTHER_COPY, _AS_THEY_ARE = (
    "Micrometres",
    "Pixels of another copy…",
    "Keep as they are",
)


@dataclass(frozen=True)
class _Request:
    paths: list[Path]
    name: str
    default_id: str
    units: "Units" = "auto"
    scale: float | None = None
    pixel_um: float | None = None


@dataclass(frozen=True)
class _Found:
    points: dict[str, SavedPoints]
    notes: tuple[str, ...]
    doubts: list["PointWarning"]


class PointImporter:
    """Does what `registra add-points` does, as one undo step."""

    def __init__(self, state: AtlasState, parent: QWidget) -> None:
        self._state, self._parent = state, parent

    def choose_files(self) -> None:
        """Ask for files of cells or spots."""
        from ....core.io.points import MASK_SUFFIXES, POINT_SUFFIXES

        kinds = f"Points and masks (*{' *'.join(POINT_SUFFIXES + MASK_SUFFIXES)});;All files (*)"
        if paths := dialogs.choose_files(self._parent, "Import points", kinds):
            self.read(paths)

    def read(self, paths: list[Path]) -> None:
        """Ask for a name, and save the points of these files under it."""
        section = self._state.item
        if section is None:
            dialogs.warn(
                self._parent, f"Add the sections first, then the points in {paths[0].name}."
            )
            return
        question = "The name of these points. On their sections, they replace any of that name."
        known = point_set_names(self._state.items(), "cells") or ["cells"]
        if name := dialogs.ask_name(self._parent, question, known):
            self._start(_Request(paths, name, section.id))

    def _start(self, request: _Request) -> None:
        state = self._state
        job = partial(_locate, request, state.document.committed, state.atlas)
        state.worker.run("Reading the points", job, partial(self._save, request))

    def _save(self, request: _Request, found: _Found | None) -> None:
        state, document = self._state, self._state.document
        if found is None:
            question = "The points are in µm. How large is a pixel of the sections, in µm?"
            if pixel_um := self._ask_number(question, 1):
                self._start(replace(request, pixel_um=pixel_um))
            return
        edits, earlier = {}, document.history.last_step
        for section in (each for each in state.items() if each.id in found.points):
            changed = with_new_points(section, found.points[section.id])
            edits[section.id] = {"point_sets": changed.point_sets}
        document.edit_many("Import points", edits)
        imported = document.history.last_step
        if edits and state.item and state.item.id not in edits:
            state.selection.choose(next(iter(edits)))
        count = sum(map(len, found.points.values()))
        document.notify(" ".join([f"Saved {count:,} points as “{request.name}”.", *found.notes]))
        # The points are on show meanwhile, so that the user can see what is wrong with them.
        again = self._ask_units(request, found.doubts[0]) if found.doubts else request
        if again is not request and earlier is not imported is document.history.last_step:
            document.undo()
        if again and again is not request:
            self._start(again)

    def _ask_units(self, request: _Request, doubt: "PointWarning") -> _Request | None:
        answers = (
            [_MICROMETRES, _OTHER_COPY] if doubt.units == "um" else [_OTHER_COPY, _MICROMETRES]
        )
        answer = dialogs.ask(self._parent, doubt.message, [*answers, _AS_THEY_ARE])
        if answer == _MICROMETRES:
            return replace(request, units="um", scale=None)
        if answer == _OTHER_COPY:
            question = (
                "How many times wider than this image was the copy that the points were found on?"
            )
            scale = self._ask_number(question, doubt.scale or 1)
            return replace(request, units="px", scale=scale) if scale else None
        return request if answer else None

    def _ask_number(self, question: str, suggestion: float) -> float | None:
        number, agreed = QInputDialog.getDouble(
            self._parent, "Points", question, suggestion, 1e-4, 1e6, 4
        )
        return number if agreed else None


def _locate(
    request: _Request, project: Project, atlas: Atlas | None, progress: Progress
) -> _Found | None:
    """Return each section's points, or None if they are in µm and no pixel size is known."""
    from ....core.analysis.point_plausibility import point_warnings
    from ....core.io.points import read_point_files
    from ....core.project.locating.locate import locate_points
    from ....core.workflows.items import inspect

    files = read_point_files(request.paths, progress)
    sections = [section if section.size else inspect(section) for section in project.sections]
    in_um = request.units == "um" or (
        request.units == "auto" and any(each.in_micrometres for each in files)
    )
    if in_um and not (request.pixel_um or any(section.pixel_um for section in sections)):
        return None
    default = project.find(request.default_id)
    located = locate_points(
        files, sections, request.units, request.scale, request.pixel_um, default
    )
    after = with_point_set(project, located, request.name, "cells")
    points = {
        new.id: saved
        for old, new in zip(project.sections, after.sections, strict=True)
        for saved in new.point_sets
        if new is not old and name_key(saved.name) == name_key(request.name)
    }
    return _Found(points, located.warnings, point_warnings(located, atlas))
