"""The page of results, which is built only when it is first shown."""

from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QVBoxLayout, QWidget

from ...state.atlas_state import AtlasState

if TYPE_CHECKING:
    from .board import ResultsBoard


class ResultsPage(QWidget):
    """Keeps the statistics and the plotting library out of the window's start."""

    section_requested = Signal(str, object)
    """A section's id, and whether each label index is to be highlighted on it."""

    def __init__(self, tab: AtlasState) -> None:
        super().__init__(whatsThis="Click a structure to see its plot and its sections.")
        self._tab = tab
        self.board: ResultsBoard | None = None

    def showEvent(self, event: object) -> None:
        if self.board is None:
            from .board import ResultsBoard

            self.board = ResultsBoard(self._tab)
            self.board.strip.opened.connect(self.section_requested)
            column = QVBoxLayout(self)
            column.setContentsMargins(4, 4, 4, 0)
            column.addWidget(self.board)
        self.board.state.set_shown(True)

    def hideEvent(self, event: object) -> None:
        if self.board is not None:
            self.board.state.set_shown(False)
