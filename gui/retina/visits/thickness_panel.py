"""The change in thickness by ETDRS sector."""

from PySide6.QtWidgets import QPushButton, QVBoxLayout, QWidget

from ....core.analysis.visits.thickness_change import SectorChange
from ....core.base.errors import RegistraError
from ...panels.tree_rows import STATUS_WORDS
from ...widgets.labels import heading, plain_label
from . import renders
from .exporting import export_eye
from .status_table import Row, StatusTable
from .visits_state import VisitsState

_METHOD = (
    "From the inner limiting membrane to Bruch's membrane, in µm, where both visits have a sure "
    "measure."
)


class ThicknessPanel(QWidget):
    """Finding the boundaries takes seconds, so it starts only when this panel is on show."""

    def __init__(self, state: VisitsState) -> None:
        super().__init__()
        self._state = state
        self.title, self.note = heading(""), plain_label()
        self.table = StatusTable(["Sector", "Before", "After", "Change"])
        self.export = QPushButton("Export the change…")
        self.export.clicked.connect(lambda: export_eye(state, self, "thickness-change"))
        column = QVBoxLayout(self)
        column.setContentsMargins(2, 4, 2, 2)
        for widget in (self.title, self.table, self.note, plain_label(_METHOD, muted=True)):
            column.addWidget(widget)
        column.addStretch()
        column.addWidget(self.export)

    def refresh(self) -> None:
        """Show the change between the two visits that are compared."""
        state, change, note = self._state, None, "Measuring the thickness…"
        pair = state.pair() if state.visits else ()
        self.title.setText(" to ".join(dict.fromkeys(state.name_of(each.visit) for each in pair)))
        try:
            change = renders.thickness_change_of(state, pair)
        except RegistraError as error:
            note = str(error)
        if change:
            verdict = change.verdict
            note = verdict.message and f"{STATUS_WORDS[verdict.status]}: {verdict.message}"
        self.table.show_rows([_row(each) for each in change.sectors] if change else [])
        self.note.setText(state.tab.grader.masked(note))
        self.export.setEnabled(change is not None)


def _row(sector: SectorChange) -> Row:
    texts = ["–" if um is None else f"{um:.0f}" for um in (sector.earlier_um, sector.later_um)]
    change = "–" if sector.change_um is None else f"{sector.change_um:+z.1f}"
    return Row((sector.sector.capitalize(), *texts, change), sector.status, sector.note)
