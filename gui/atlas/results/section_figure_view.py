"""The preview of a section's figure, or of its specimen's montage, with their choices."""

from functools import partial
from typing import Any

from matplotlib.figure import Figure
from PySide6.QtWidgets import QCheckBox, QPushButton

from ....core.atlas.volume import Atlas
from ....core.base.progress import Progress
from ....core.base.types import XY
from ....core.exports.figures.montage import SECTIONS_A_PAGE, montage, montage_pages
from ....core.exports.figures.section import section_figure
from ....core.exports.figures.section_style import SectionStyle
from ....core.exports.sections.sampling import is_exported
from ....core.project.project import Project
from ....core.project.section import Section
from ....core.workflows.exporting.export import FORMATS, ExportOptions
from ....core.workflows.exporting.study_exports import section_style
from ...panels.export_dialog import export_with
from ...widgets.controls import side_by_side
from .choices import Choice, level_texts
from .figure_view import FigureView
from .results_state import ResultsState

_LABELS = {"none": "No names", "few": "A few names", "all": "All names"}


class SectionFigureView(FigureView):
    """Shows the section that is chosen in the Atlas tab, or another of its specimen."""

    def __init__(self, state: ResultsState) -> None:
        self.section = Choice("The section, or all of its specimen's", self._choose_section)
        self.level = Choice("Whose outlines to draw", partial(self._set, "level"))
        self.labels = Choice("Which structures to name", partial(self._set, "labels"))
        self.cells, self.export = QCheckBox("Cells"), QPushButton("Export all…")
        super().__init__(state, "figure", self.section, self.export)
        self.column.insertWidget(1, side_by_side(self.level, self.labels, self.cells))
        self._options: dict[str, Any] = {"level": None, "labels": "few", "show_cells": False}
        self._is_montage = False
        self.cells.clicked.connect(lambda on: self._set("show_cells", on))
        self.export.setToolTip("Export such a picture of every section, or of every specimen")
        self.export.clicked.connect(self._export)
        state.tab.selection.changed.connect(state.update)

    def refresh(self) -> None:
        """Draw the section or the montage."""
        state, project, atlas = self.state, self.state.document.committed, self.state.atlas
        specimen = state.specimen or state.tab.specimen.name
        inputs = project, atlas, specimen, state.tab.item, self._is_montage, dict(self._options)
        if not self.changes.any_in("figure", *inputs):
            return
        placed = [
            each for each in project.sections if each.specimen == specimen and is_exported(each)
        ]
        self.export.setEnabled(bool(placed and atlas))
        if atlas is None or not placed:
            self.show_figure(None, "Choose a placed section in the Atlas tab.")
            return
        section = next((each for each in placed if each is state.tab.item), placed[0])
        names = {"": "Montage"} | {each.id: state.tab.label(each) for each in placed}
        self.section.offer(names, "" if self._is_montage else section.id)
        levels = level_texts(atlas.structures, bool(project.naming.of(atlas).regions))
        if self._options["level"] not in levels:
            self._options["level"] = None
        self.level.offer({None: "Main outlines", **levels}, self._options["level"])
        self.labels.offer({} if self._is_montage else _LABELS, self._options["labels"])
        style = section_style(project, ExportOptions(**self._options))
        if self._is_montage:
            self.show_figure(partial(_draw_montage, project, specimen, atlas, style))
        else:
            self.show_figure(partial(_draw_section, section, atlas, style))

    def _set(self, option: str, value: object) -> None:
        self._options[option] = value
        self.state.update()

    def _choose_section(self, section_id: str) -> None:
        self._is_montage = not section_id
        self.state.tab.selection.choose(section_id)
        self.state.update()

    def _export(self) -> None:
        chosen = FORMATS["montage" if self._is_montage else "png"]
        ids = [each.id for each in self.state.document.committed.sections]
        export_with(self.state.tab, self, chosen, ExportOptions(ids, **self._options))


def _draw_section(
    section: Section, atlas: Atlas, style: SectionStyle, room: XY, is_for_file: bool, _: Progress
) -> Figure:
    return section_figure(section, atlas, 1900 if is_for_file else 1000, style)


def _draw_montage(
    project: Project,
    specimen: str,
    atlas: Atlas,
    style: SectionStyle,
    room: XY,
    is_for_file: bool,
    progress: Progress,
) -> Figure:
    """A long series is thinned to one page here. The export has every section."""
    sections = [each for page in montage_pages(project, atlas, specimen) for each in page]
    step = -(-len(sections) // SECTIONS_A_PAGE)
    return montage(sections[::step], atlas, style, 650 if is_for_file else 260, progress)
