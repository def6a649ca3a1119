"""The menu bar and the window's toolbar."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu

from ..panels.relink import relink_from
from ..widgets import dialogs
from ..widgets.actions import action
from . import help
from .cache_dialog import manage_caches
from .project_files import forget_recent_projects, recent_projects

if TYPE_CHECKING:
    from .main_window import MainWindow

_Key = QKeySequence.StandardKey
_ZOOM_STEP = 1.5


class Menus:
    """Builds the menus. Only the current tab's are shown, so only its shortcuts work."""

    def __init__(self, window: "MainWindow") -> None:
        self._window = window
        document, filing = window.document, window.filing
        make = partial(action, window)
        new = make("&New", filing.new, shortcut=_Key.New, icon="new")
        choose = make("&Open…", filing.choose, shortcut=_Key.Open, icon="open")
        save = make("&Save", filing.save, shortcut=_Key.Save, icon="save")
        self.export = make("&Export…", self._export, shortcut="Ctrl+E", icon="export")
        self.undo = make(
            "&Undo", lambda: self._travel(document.undo), shortcut=_Key.Undo, icon="undo"
        )
        self.redo = make(
            "&Redo", lambda: self._travel(document.redo), shortcut=_Key.Redo, icon="redo"
        )
        self.recent = QMenu("Open &recent", window)
        self.recent.aboutToShow.connect(self._list_recent)
        self._add(
            "&File",
            new,
            choose,
            self.recent.menuAction(),
            make("Open the e&xamples", filing.example),
            None,
            save,
            make("Save &as…", filing.save_as, shortcut="Ctrl+Shift+S"),
            self.export,
            None,
            make("Find &missing files…", self._find_files),
            make("&Caches…", lambda: manage_caches(window)),
            None,
            make("&Quit", window.close, shortcut="Ctrl+Q"),
        )
        self._add("&Edit", self.undo, self.redo, None, window.status.cancel)
        fit = make("&Fit to the window", self._fit, shortcut="F", icon="fit")
        self._images_only = make(
            "I&mages only",
            self._toggle_panels,
            shortcut="I",
            icon="images-only",
            tip="Hide the panels around the images",
            checkable=True,
        )
        self._add(
            "V&iew",
            *(
                make(f"{tab.title} tab", partial(window.pages.setCurrentWidget, tab), shortcut=key)
                for tab, key in zip(window.tabs, ("Ctrl+1", "Ctrl+2"), strict=False)
            ),
            None,
            fit,
            make("Zoom &in", lambda: self._zoom(_ZOOM_STEP), shortcut=_Key.ZoomIn),
            make("Zoom &out", lambda: self._zoom(1 / _ZOOM_STEP), shortcut=_Key.ZoomOut),
            self._images_only,
            None,
            *window.appearance.themes.values(),
            None,
            window.appearance.colour_blind,
        )
        for tab in window.tabs:
            for menu in tab.menus:
                window.menuBar().addMenu(menu)
            tab.toolbar.addActions([self._images_only, fit])
        self._add(
            "&Help",
            make("&Keys and mouse", lambda: help.show_shortcuts(window), shortcut="F1"),
            make("&About Registra", lambda: help.show_about(window)),
        )
        window.toolbar.addActions([new, choose, save, self.export])
        window.toolbar.addSeparator()
        window.toolbar.addActions([self.undo, self.redo])

    def follow_tab(self) -> None:
        """Show the current tab's menus in place of the other's."""
        for tab in self._window.tabs:
            for menu in tab.menus:
                menu.menuAction().setVisible(tab is self._window.tab)

    def follow_history(self) -> None:
        """Name the steps that Undo and Redo would take."""
        document = self._window.document
        steps = document.history.undo_name, document.history.redo_name
        for command, verb, step in zip(
            (self.undo, self.redo), ("Undo", "Redo"), steps, strict=True
        ):
            name = f"{verb} {step[0].lower()}{step[1:]}" if step else verb
            command.setEnabled(step is not None)
            command.setText("&" + name.replace("&", "&&"))
            command.setToolTip(name)
        self.export.setEnabled(bool(document.project.items))

    def _travel(self, undo_or_redo: Callable[[], None]) -> None:
        """Undo or redo, and show the item that this changed, if it was just one."""
        before = {item.id: item for item in self._window.document.committed.items}
        undo_or_redo()
        changed = [
            (tab, item)
            for tab in self._window.tabs
            for item in tab.items()
            if item != before.get(item.id)
        ]
        if len(changed) == 1:
            tab, item = changed[0]
            self._window.pages.setCurrentWidget(tab)
            tab.list.choose(item.id)

    def _add(self, title: str, *commands: QAction | None) -> None:
        menu = self._window.menuBar().addMenu(title)
        for command in commands:
            menu.addAction(command) if command else menu.addSeparator()

    def _list_recent(self) -> None:
        self.recent.clear()
        for path in recent_projects():
            name = str(path).replace("&", "&&")
            self.recent.addAction(
                action(self.recent, name, partial(self._window.filing.open, path))
            )
        self.recent.addSeparator()
        self.recent.addAction(action(self.recent, "Clear this list", forget_recent_projects))

    def _export(self) -> None:
        from ..panels.export_dialog import ExportDialog

        ExportDialog(self._window.tab).open()

    def _find_files(self) -> None:
        if folder := dialogs.choose_folder(self._window, "Which folder are the files in now?"):
            relink_from(self._window.tab, folder)

    def _fit(self) -> None:
        for canvas in self._window.tab.canvases:
            canvas.fit()

    def _zoom(self, factor: float) -> None:
        shown = [canvas for canvas in self._window.tab.canvases if canvas.isVisible()]
        if shown:
            max(shown, key=lambda canvas: (canvas.underMouse(), canvas.hasFocus())).zoom(factor)

    def _toggle_panels(self) -> None:
        for tab in self._window.tabs:
            tab.show_panels(not self._images_only.isChecked())
