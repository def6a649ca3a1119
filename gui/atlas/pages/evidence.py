"""The strip under the images: the candidates and the series."""

from typing import get_args

from PySide6.QtWidgets import QCheckBox, QHBoxLayout, QLabel, QSizePolicy, QVBoxLayout, QWidget

from ....core.data.placement import Orientation
from ...state.atlas_state import AtlasState
from ...widgets.actions import button
from ...widgets.controls import AdvancedSwitch, choice_box, set_choices
from ...widgets.drawing.canvas import Canvas
from ...widgets.labels import shorten
from ..commands import Commands
from ..editing.corrections import Corrections
from ..editing.placing import PlacementJobs
from .candidates import CandidateStrip
from .plots import SeriesPlot

_ORIENTATIONS = (None, *get_args(Orientation))


class EvidenceStrip(QWidget):
    """What speaks for the placement on show, and against it."""

    def __init__(
        self,
        state: AtlasState,
        corrections: Corrections,
        placing: PlacementJobs,
        commands: Commands,
        canvas: Canvas,
    ) -> None:
        super().__init__()
        self._state = state
        self.candidates = CandidateStrip(state, corrections, canvas)
        self.title = QLabel()
        self.title.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.advanced = AdvancedSwitch()
        self.advanced.setToolTip("Show every candidate, and what each model thought of it")
        self.advanced.toggled.connect(self.candidates.set_advanced)
        self.series = SeriesPlot(state, corrections)
        self.orientation = choice_box(
            "The direction in which this specimen was cut. Left to itself, Place tries a brain\n"
            "as coronal first. To choose, the atlas's axes must be named: see the Atlas menu."
        )
        self.orientation.setMinimumContentsLength(15)
        self.orientation.activated.connect(self._choose_orientation)
        self.is_series = QCheckBox("Series")
        self.is_series.setToolTip(
            "This specimen's sections were cut at one angle, in the order of their numbers.\n"
            "They share a cutting angle, and follow those that you correct.\n"
            "To tick it for several specimens, select them in the tree first."
        )
        self.is_series.clicked.connect(placing.set_series)
        refit = button(commands.fit_series, "Refit")
        self.train = button(commands.train, "Train a model…")
        for small in (refit, self.train):
            small.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        controls = self.train, self.advanced, self.orientation
        row.addWidget(self._panel(self.candidates, self.title, *controls), 9)
        self._series_panel = self._panel(self.series, self.is_series, refit)
        row.addWidget(self._series_panel, 5)

    def refresh(self) -> None:
        """Show the current section."""
        state = self._state
        atlas, has_several = state.atlas, len(state.specimen_sections) > 1
        self.candidates.refresh()
        cards = self.candidates.cards
        corrected = cards and state.item and state.item.is_corrected
        self.title.setText("Candidates, before your corrections" if corrected else "Candidates")
        automatic = state.item.automatic if state.item else None
        lacks_model = bool(cards and automatic and not automatic.models)
        self.train.setVisible(self.advanced.isChecked() and lacks_model)
        names = [f"Direction: {name or 'automatic'}" for name in _ORIENTATIONS]
        set_choices(self.orientation, names, _ORIENTATIONS.index(state.specimen.orientation))
        name = shorten(state.specimen.name, self.fontMetrics(), 120)
        self.is_series.setText(f"Series: {name}".replace("&", "&&"))
        self.orientation.setEnabled(bool(atlas and atlas.axes and state.item))
        self.is_series.setChecked(self._state.specimen.series)
        self._series_panel.setVisible(has_several)
        if has_several:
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
        document = self._state.document
        project = document.committed.with_specimens(
            each.replace(orientation=_ORIENTATIONS[row]) for each in self._state.selected_specimens
        )
        document.commit("Choose the planes to search", project)
