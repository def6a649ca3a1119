"""The Visits page, which is built only when it is first shown."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QVBoxLayout, QWidget

from ...state.retina_state import RetinaState

if TYPE_CHECKING:
    from ...widgets.drawing.canvas import Canvas
    from .board import VisitsBoard

_HINT = (
    "The Left and Right keys go through the visits. With an OCT scan, click to see a B-scan. "
    "F1 lists all the keys."
)


class VisitsPage(QWidget):
    """Keeps the mosaics, the lesions and their libraries out of the window's start."""

    tab_requested = Signal()
    """The selected image is to be shown in the Retina tab."""

    mouse_help = (
        ("Zoom", "Wheel"),
        ("Pan", "Drag with the right or middle button"),
        ("See the B-scans at a place", "Click the picture"),
        ("Outline a lesion", "Press Draw, then drag round it"),
    )

    def __init__(self, tab: RetinaState) -> None:
        super().__init__(whatsThis=_HINT)
        self._tab = tab
        self.board: VisitsBoard | None = None

    @property
    def canvases(self) -> Sequence["Canvas"]:
        """Those that the View menu fits and zooms."""
        return self.board.canvases if self.board else ()

    def showEvent(self, event: object) -> None:
        if self.board is None:
            from .board import VisitsBoard

            self.board = VisitsBoard(self._tab)
            self.board.state.tab_requested.connect(self.tab_requested)
            self.addActions(self.board.actions())  # The sheet of keys reads them here.
            column = QVBoxLayout(self)
            column.setContentsMargins(4, 2, 4, 0)
            column.addWidget(self.board)
        self.board.state.set_shown(True)

    def hideEvent(self, event: object) -> None:
        if self.board is not None:
            self.board.state.set_shown(False)
