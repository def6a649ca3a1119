"""The strip under the images: the candidates and the series."""

from typing import TYPE_CHECKING, get_args

from PySide6.QtWidgets import QCheckBox, QHBoxLayout, QLabel, QSizePolicy, QVBoxLayout, QWidget

from ....core.atlas.pose import usual_orientation
from ....core.data.placement import Orientation
from ...widgets.actions import button
from ...widgets.controls import choice_box, set_choices
from .candidates import CandidateStrip
from .plots import SeriesPlot

if TYPE_CHECKING:
    from ..atlas_tab import AtlasTab

_ORIENTATIONS = get_args(Orientation)


class EvidenceStrip(QWidget):
    """What speaks for the placement on show, and against it."""

    def __init__(self, tab: "AtlasTab") -> None:
        super().__init__()
        self._tab = tab
        self.candidates = CandidateStrip(tab)
        self.title = QLabel()
        self.series = SeriesPlot(tab)
        self.orientation = choice_box("Which planes Place searches")
        self.orientation.setMinimumContentsLength(13)
        self.orientation.activated.connect(self._choose_orientation)
        self.is_series = QCheckBox("One specimen")
        self.is_series.setToolTip(
            "The sections were cut from one block, in the order of their numbers.\n"
            "They share a cutting angle, and follow those that you correct."
        )
        self.is_series.clicked.connect(tab.placing.set_series)
        refit = button(tab.commands.fit_series, "Refit")
        self.train = button(tab.commands.train, "No model yet: train one…")
        for small in (refit, self.train):
            small.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self._panel(self.candidates, self.title, self.train, self.orientation), 9)
        self._series_panel = self._panel(self.series, self.is_series, refit)
        row.addWidget(self._series_panel, 5)

    def refresh(self) -> None:
        """Show the current section."""
        tab = self._tab
        project, atlas = tab.document.project, tab.atlas
        self.candidates.refresh()
        cards = self.candidates.cards
        corrected = cards and tab.item and tab.item.is_corrected
        self.title.setText("Candidates, before your corrections" if corrected else "Candidates")
        self.train.setVisible(bool(cards) and "cnn" not in cards[0].candidate.opinions)
        usual = usual_orientation(atlas) if atlas else "any"
        names = [f"Search {name}" for name in _ORIENTATIONS]
        set_choices(
            self.orientation, names, _ORIENTATIONS.index(self._tab.specimen.orientation or usual)
        )
        self.orientation.setEnabled(bool(atlas and atlas.axes))
        self.is_series.setChecked(self._tab.specimen.series)
        self._series_panel.setVisible(len(project.sections) > 1)
        if len(project.sections) > 1:
            self.series.refresh()

    def _panel(self, content: QWidget, title: QWidget, *controls: QWidget) -> QWidget:
        panel, header = QWidget(), QHBoxLayout()
        title.setFixedHeight(self.orientation.sizeHint().height())
        header.addWidget(title, 1)
        for control in controls:
            control.setFixedHeight(title.height())
            header.addWidget(control)
        column = QVBoxLayout(panel)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(2)
        column.addLayout(header)
        column.addWidget(content, 1)
        return panel

    def _choose_orientation(self, row: int) -> None:
        document = self._tab.document
        project = document.committed.with_specimens(
            [self._tab.specimen.replace(orientation=_ORIENTATIONS[row])]
        )
        document.commit("Choose the planes to search", project)
