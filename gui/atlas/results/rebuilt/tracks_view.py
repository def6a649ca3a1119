"""Each track's ends and angles, its strip of structures, and its probe's sites."""

from dataclasses import astuple
from functools import partial
from typing import Any

from matplotlib.figure import Figure
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QDoubleSpinBox, QPushButton, QSpinBox, QSplitter, QVBoxLayout

from .....core.analysis.bregma import BREGMA_SOURCE, has_bregma
from .....core.analysis.reconstruction.tracks import Track
from .....core.atlas.volume import Atlas
from .....core.base.errors import RegistraError
from .....core.base.progress import Progress
from .....core.base.types import XY
from .....core.data.probe import MOST_SITES, Probe
from .....core.exports.figures.track import track_figure
from .....core.exports.tables.reconstructions import probe_rows, stretch_rows
from .....core.workflows.exporting.export import FORMATS, ExportOptions
from ....panels.export_dialog import export_with
from ....widgets import theme
from ....widgets.controls import side_by_side
from ....widgets.labels import plain_label
from ...wording import length_unit, place_text
from ..choices import Choice
from ..figure_view import FigureView
from ..results_state import ResultsState
from .rebuilding import Answer, Rebuilding
from .rows_table import RowsTable, verdict_text

_NAMES = {"acronym": ("", ""), "structure": ("Structure", "")}
_STRETCHES = {"from_um": ("From, {}", ",.0f"), "to_um": ("To, {}", ",.0f"), **_NAMES}
_SITES = {"site": ("Site", "d"), "depth_um": ("Depth, {}", ",.0f"), **_NAMES}
_NONE = "No track is marked. In the Atlas tab, press Shift+T and click along it on each section."


class TracksView(FigureView):
    """Shows one track at a time."""

    def __init__(self, state: ResultsState) -> None:
        self.track = Choice("The track on show", self._choose)
        self.export = QPushButton(theme.icon("export"), "Tables…")
        super().__init__(state, "track", self.track, self.export)
        self._answer, self._chosen = Answer[list[Track]](state), ("", "")
        self._name = ""
        self.summary, self.table = plain_label(), RowsTable()
        self.summary.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.spacing = QDoubleSpinBox(prefix="A site every ", suffix=" µm", maximum=1e4, decimals=1)
        self.spacing.setSpecialValueText("Probe sites' spacing: none")
        self.first = QDoubleSpinBox(
            prefix="Site 1 at ", suffix=" µm from the tip", maximum=1e5, decimals=0
        )
        self.count = QSpinBox(suffix=" sites", maximum=MOST_SITES)
        self.count.setSpecialValueText("Sites up to the surface")
        for box in (self.spacing, self.first, self.count):
            box.setKeyboardTracking(False)
            box.setMinimumWidth(120)
            box.valueChanged.connect(self._save_probe)
            box.setToolTip("Saved in the project, for the tracks of this name in every specimen")
        self.export.clicked.connect(self._export)
        column, halves = self.layout(), QSplitter(childrenCollapsible=False)
        assert isinstance(column, QVBoxLayout)
        halves.addWidget(self.canvas)
        halves.addWidget(self.table)
        halves.setSizes([300, 360])
        column.addWidget(self.summary)
        column.addWidget(halves, 1)
        column.addWidget(side_by_side(self.spacing, self.first, self.count))

    def refresh(self) -> None:
        """Show the chosen track."""
        atlas = self.state.atlas
        tracks = self._answer.ask(Rebuilding.of(self.state).reconstructor.tracks)
        by_key = {(each.name, each.specimen): each for each in tracks or ()}
        track = by_key.get(self._chosen) or next(iter(by_key.values()), None)
        self._name = track.name if track else self._name * (tracks is None)
        probe = self.state.document.committed.probes.get(self._name)
        message = self._answer.message if tracks is None else _NONE
        if not self.changes.any_in("track", track, probe, message):
            return
        titles = {
            key: ", ".join(key) + " ⚠" * (each.verdict.status != "ok")
            for key, each in by_key.items()
        }
        self.track.offer(titles, self._chosen, fewest=1)
        self._show_probe(probe)
        self.export.setEnabled(track is not None)
        self.summary.setText(_describe(track, atlas) if track and atlas else "")
        if not (track and atlas and track.stretches):
            self.table.show_rows(_NAMES, [])
            self.show_figure(None, "It has no line yet." if track else message)
            return
        try:
            rows = list(probe_rows(track, probe, atlas) if probe else stretch_rows(track, atlas))
        except RegistraError as error:
            self.state.document.notify(str(error))
            rows, probe = list(stretch_rows(track, atlas)), None
        columns = {
            key: (title.format(length_unit(atlas)), style)
            for key, (title, style) in (_SITES if probe else _STRETCHES).items()
        }
        self.table.show_rows(columns, rows[::-1] if probe else rows)
        self.show_figure(partial(_draw, track, atlas, probe))

    def _show_probe(self, probe: Probe | None) -> None:
        values: list[Any] = [*astuple(probe)] if probe else [0, 0, 0]
        boxes: list[QDoubleSpinBox | QSpinBox] = [self.spacing, self.first, self.count]
        for box, value in zip(boxes, values, strict=True):
            box.setEnabled(bool(self._name if box is self.spacing else probe))
            with QSignalBlocker(box):
                box.setValue(value or 0)

    def _save_probe(self) -> None:
        document, name = self.state.document, self._name
        probes = {key: each for key, each in document.committed.probes.items() if key != name}
        if name and (spacing := self.spacing.value()):
            probes[name] = Probe(spacing, self.first.value(), self.count.value() or None)
        document.commit("Set the probe", document.committed.replace(probes=probes), ("probe", name))

    def _choose(self, key: tuple[str, str]) -> None:
        self._chosen = key
        self.state.update()

    def _export(self) -> None:
        state = self.state
        options = ExportOptions(specimens=[state.specimen] * bool(state.specimen))
        export_with(state.tab, self, FORMATS["tracks"], options)


def _draw(
    track: Track, atlas: Atlas, probe: Probe | None, inches: XY, is_for_file: bool, _: Progress
) -> Figure:
    return track_figure(track, atlas, probe, *([] if is_for_file else [inches]))


def _describe(track: Track, atlas: Atlas) -> str:
    if track.entry is None or track.tip is None:
        return verdict_text(track.verdict)
    unit = length_unit(atlas)
    residual = "unknown" if track.residual_um is None else f"{track.residual_um:.0f} {unit}"
    course = f"{track.length_um:,.0f} {unit} long"
    if angles := track.angles(atlas):
        total, forwards, rightwards = angles
        course += (
            f", {total:.1f}° from vertical: {abs(forwards):.1f}° to the "
            f"{'front' if forwards > 0 else 'back'}, {abs(rightwards):.1f}° to the "
            f"{'right' if rightwards > 0 else 'left'}"
        )
    lines = [
        f"Entry: {place_text(track.entry, atlas)}",
        f"Tip: {place_text(track.tip, atlas)}",
        f"{course}. Marks: {len(track.marks)}. Residual: {residual}.",
        f"From bregma: {BREGMA_SOURCE}." * has_bregma(atlas),
        verdict_text(track.verdict),
    ]
    return "\n".join(filter(None, lines))
