"""The window's tabs, of which one is on show."""

from typing import TYPE_CHECKING, Any

from PySide6.QtWidgets import QTabWidget

if TYPE_CHECKING:  # The window's frame is on screen before the tabs are imported.
    from ..panels.tab import Tab


class TabPages(QTabWidget):
    """Holds the tabs in the order of their titles, and then their own pages."""

    def __init__(self) -> None:
        super().__init__(documentMode=True)
        self.tabs: list[Tab[Any]] = []

    @property
    def tab(self) -> "Tab[Any]":
        """The tab on show, or the one whose own page is."""
        page = self.currentWidget()
        return next(tab for tab in self.tabs if page in (tab, *tab.own_pages.values()))

    def show_first_filled_tab(self) -> None:
        """Leave an empty tab for one that has items."""
        if not self.tab.state.items():
            self.setCurrentWidget(next((t for t in self.tabs if t.state.items()), self.tab))
