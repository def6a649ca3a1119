"""The window's theme, colours and layout, which it remembers between runs."""

from PySide6.QtCore import QByteArray, QObject, QSize, QTimer
from PySide6.QtGui import QAction, QActionGroup
from PySide6.QtWidgets import QApplication, QMainWindow, QSplitter

from ..widgets import theme
from ..widgets.actions import action, retint
from ..widgets.settings import settings
from .tab_pages import TabPages

_THEMES = {"system": "Theme of the &system", "light": "&Light theme", "dark": "&Dark theme"}
_FIRST_SIZE = QSize(1500, 900)
_FRAME = QSize(16, 48)
"""Room for the title bar and borders, which are unknown until the window is on screen."""


class Appearance(QObject):
    """Applies the remembered theme when made, so make it before any icon is drawn."""

    def __init__(self, window: QMainWindow, pages: TabPages) -> None:
        super().__init__(window)
        self._window, self._pages = window, pages
        group = QActionGroup(self)
        self.themes: dict[str, QAction] = {}
        for name, text in _THEMES.items():
            self.themes[name] = action(group, text, self._change, checkable=True)
        self.themes.get(str(settings().value("theme")), self.themes["system"]).setChecked(True)
        self.colour_blind = action(self, "&Colour-blind-safe colours", self._change, checkable=True)
        self.colour_blind.setChecked(bool(settings().value("colour_blind", False, bool)))
        theme.apply(self._theme_name(), self.colour_blind.isChecked())
        QApplication.styleHints().colorSchemeChanged.connect(self._change)

    def restore_geometry(self) -> None:
        """Put the window where it last was."""
        window = self._window
        if isinstance(geometry := settings().value("geometry"), QByteArray):
            window.restoreGeometry(geometry)
        else:
            window.resize(_FIRST_SIZE.boundedTo(window.screen().availableSize() - _FRAME))

    def restore_layout(self) -> None:
        """Bring back the last tab, and put the dividers where they were."""
        stored = settings()
        self._pages.setCurrentIndex(int(str(stored.value("tab", 0, int))))
        for key, splitter in self._splitters().items():
            if isinstance(state := stored.value(key), QByteArray):
                splitter.restoreState(state)

    def save_layout(self) -> None:
        """Remember the geometry and the layout."""
        stored = settings()
        stored.setValue("geometry", self._window.saveGeometry())
        if self._pages.built_tabs:
            stored.setValue("tab", self._pages.currentIndex())
        for key, splitter in self._splitters().items():
            stored.setValue(key, splitter.saveState())

    def _splitters(self) -> dict[str, QSplitter]:
        return {
            f"{tab.title}/divider{index}": splitter
            for tab in self._pages.built_tabs
            for index, splitter in enumerate([tab, *tab.findChildren(QSplitter)])
        }

    def _theme_name(self) -> str:
        return next(name for name, choice in self.themes.items() if choice.isChecked())

    def _change(self) -> None:
        settings().setValue("theme", self._theme_name())
        settings().setValue("colour_blind", self.colour_blind.isChecked())
        theme.apply(self._theme_name(), self.colour_blind.isChecked())
        QTimer.singleShot(0, self, self._recolour)  # once the widgets have the new palette

    def _recolour(self) -> None:
        retint(self._window)
        for tab in self._pages.built_tabs:
            tab.layers_page.recolour()
            tab.state.update()
