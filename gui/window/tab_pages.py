"""The window's tabs, of which one is on show."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QTabWidget, QWidget

from ..state.document import Document
from ..state.worker import Worker

if TYPE_CHECKING:  # The welcome is on screen before the tabs are imported.
    from ..panels.tab import Tab
    from ..widgets.drawing.canvas import Canvas

MakeTab = Callable[[Document, Worker], "Tab[Any]"]


class TabPages(QTabWidget):
    """Holds the tabs in the order of their titles, and then their own pages.

    Attributes
    ----------
    built_tabs
        Empty until something needs `tabs`.
    """

    built = Signal()
    wanted = Signal()
    """A page was asked for, so the tabs should take the welcome's place."""

    def __init__(
        self, document: Document, worker: Worker, import_tabs: Callable[[], Sequence[MakeTab]]
    ) -> None:
        super().__init__(documentMode=True)
        self._document, self._worker, self._import_tabs = document, worker, import_tabs
        self.built_tabs: list[Tab[Any]] = []

    @property
    def tabs(self) -> "list[Tab[Any]]":
        """All the tabs."""
        self.build()
        return self.built_tabs

    @property
    def tab(self) -> "Tab[Any]":
        """The tab on show, or the one whose own page is."""
        tabs, page = self.tabs, self.currentWidget()
        return next(tab for tab in tabs if page in (tab, *tab.own_pages.values()))

    @property
    def canvases(self) -> "Sequence[Canvas]":
        """Those of the page on show, if it has any."""
        return getattr(self.currentWidget(), "canvases", ())

    def build(self) -> None:
        """Make the tabs, unless they exist. They must before a project comes, or a job runs."""
        if self.built_tabs:
            return
        self.built_tabs = [make(self._document, self._worker) for make in self._import_tabs()]
        for tab in self.built_tabs:
            self.addTab(tab, tab.title)
        for tab in self.built_tabs:
            for title, page in tab.own_pages.items():
                self.addTab(page, title)
        self.built.emit()

    def setCurrentWidget(self, widget: QWidget) -> None:
        super().setCurrentWidget(widget)
        self.wanted.emit()

    def show_first_filled_tab(self) -> None:
        """Leave an empty tab for one that has items."""
        if not self.tab.state.items():
            self.setCurrentWidget(next((t for t in self.tabs if t.state.items()), self.tab))
