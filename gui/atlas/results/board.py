"""The layout of the results page: the choices, the table, the views and the sections."""

from importlib import import_module
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QScrollArea, QSplitter, QTabWidget, QVBoxLayout, QWidget

from ...state.atlas_state import AtlasState
from ...widgets.labels import plain_label, plain_tip
from .choices import ChoiceBar
from .results_state import ResultsState
from .strip import SectionStrip
from .table_panel import TablePanel

VIEWS = (
    ("Groups", ".group_view", "GroupView"),
    ("Heat map", ".heat_view", "HeatView"),
    ("3D", ".rebuilt.scene_view", "SceneView"),
    ("Tracks", ".rebuilt.tracks_view", "TracksView"),
    ("Sites", ".rebuilt.solids_views", "SitesView"),
    ("Domains", ".rebuilt.solids_views", "DomainsView"),
    ("Section figure", ".section_figure_view", "SectionFigureView"),
)
"""Each view's title, module and class. It is made from the `ResultsState` when it is first shown,
and its `refresh` is called only while it is on show."""
_MOST_WARNINGS = 2


class ResultsBoard(QWidget):
    """Draws every part of the page from one `ResultsState`."""

    def __init__(self, tab: AtlasState) -> None:
        super().__init__()
        self.state = state = ResultsState(tab)
        self.choices, self.panel, self.strip = (
            ChoiceBar(state),
            TablePanel(state),
            SectionStrip(state),
        )
        self.notes, self.next_step = plain_label(), plain_label()
        self.next_step.setForegroundRole(QPalette.ColorRole.Link)
        self.views = QTabWidget(documentMode=True)
        for title, _, _ in VIEWS:
            area = QScrollArea(widgetResizable=True)
            area.setFrameShape(QScrollArea.Shape.NoFrame)
            self.views.addTab(area, title)
        left = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        halves = QSplitter(childrenCollapsible=False)
        for splitter, parts in ((left, (self.panel, self.strip)), (halves, (left, self.views))):
            for part in parts:
                splitter.addWidget(part)
        left.setSizes([450, 180])
        halves.setSizes([750, 610])
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.choices)
        column.addWidget(self.next_step)
        column.addWidget(halves, 1)
        column.addWidget(self.notes)
        state.changed.connect(self._draw)
        self.views.currentChanged.connect(state.update)

    @property
    def view(self) -> Any:
        """The view on show."""
        area = self.views.currentWidget()
        assert isinstance(area, QScrollArea)
        if area.widget() is None:
            _, module, name = VIEWS[self.views.currentIndex()]
            area.setWidget(getattr(import_module(module, __package__), name)(self.state))
        return area.widget()

    def _draw(self) -> None:
        state = self.state
        for part in (self.choices, self.panel, self.view, self.strip):
            part.refresh()
        self.next_step.setText(_next_step(state))
        self.next_step.setVisible(bool(self.next_step.text()))
        hidden = len(state.warnings) - _MOST_WARNINGS
        shown = state.warnings[:_MOST_WARNINGS] + [f"Point here for {hidden} more."] * (hidden > 0)
        waiting = "Updating…" if state.results else state.message
        self.notes.setText(" ".join(shown) if state.is_current else waiting)
        self.notes.setToolTip(plain_tip("\n".join(state.warnings)))


def _next_step(state: ResultsState) -> str:
    """Say what the study still lacks for a plot of groups."""
    study, steps = state.study, []
    if study and not (study.classes or state.document.committed.stains):
        steps.append("These are areas. To count cells, find them on the Atlas tab's Cells page.")
    if study and len(study.specimens) > 1 and not any(each.group for each in study.specimens):
        steps.append("To compare groups of animals, press Set the groups.")
    return " ".join(steps)
