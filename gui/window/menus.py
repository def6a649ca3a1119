"""The menu bar and the window's toolbar."""

from collections.abc import Callable
from functools import partial

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from ..widgets import dialogs
from ..widgets.actions import action
from . import help
from .appearance import Appearance
from .cache_dialog import manage_caches
from .project_files import ProjectFiles, forget_recent_projects
from .tab_pages import TabPages

_Key = QKeySequence.StandardKey
_ZOOM_STEP = 1.5


class Menus:
    """Builds the menus. Only the current tab's are shown, so only its shortcuts work."""

    def __init__(
        self,
        window: QMainWindow,
        pages: TabPages,
        files: ProjectFiles,
        appearance: Appearance,
        cancel: QAction,
        show_welcome: Callable[[], None],
    ) -> None:
        self._window, self._pages, self._files = window, pages, files
        document, worker = files.document, files.worker
        self._document = document
        make = partial(action, window)
        new = make("&New", files.new, shortcut=_Key.New, icon="new")
        choose = make("&Open…", files.choose, shortcut=_Key.Open, icon="open")
        save = make("&Save", files.save, shortcut=_Key.Save, icon="save")
        self.export = make("&Export…", self._export, shortcut="Ctrl+E", icon="export")
        self.undo = make(
            "&Undo", lambda: self._step_history(document.undo), shortcut=_Key.Undo, icon="undo"
        )
        self.redo = make(
            "&Redo", lambda: self._step_history(document.redo), shortcut=_Key.Redo, icon="redo"
        )
        self._find = make("Find &missing files…", self._find_files)
        self.recent = QMenu("Open &recent", window)
        self.recent.aboutToShow.connect(self._list_recent)
        self._add(
            "&File",
            new,
            choose,
            self.recent.menuAction(),
            make("Open the e&xamples", files.example),
            None,
            save,
            make("Save &as…", files.save_as, shortcut="Ctrl+Shift+S"),
            self.export,
            None,
            self._find,
            make("&Caches…", lambda: manage_caches(document, worker, window)),
            None,
            make("&Quit", window.close, shortcut="Ctrl+Q"),
        )
        self._add("&Edit", self.undo, self.redo, None, cancel)
        self._fit = make("&Fit to the window", self._fit_all, shortcut="F", icon="fit")
        self._images_only = make(
            "I&mages only",
            self._toggle_panels,
            shortcut="I",
            icon="images-only",
            tip="Hide the panels around the images",
            checkable=True,
        )
        self._view_actions = [
            self._fit,
            make("Zoom &in", lambda: self._zoom(_ZOOM_STEP), shortcut=_Key.ZoomIn),
            make("Zoom &out", lambda: self._zoom(1 / _ZOOM_STEP), shortcut=_Key.ZoomOut),
            self._images_only,
        ]
        self._tab_actions = [
            make(f"{title} tab", partial(self._show_tab, index), shortcut=f"Ctrl+{index + 1}")
            for index, title in enumerate(("Atlas", "Retina"))
        ]
        self._view = self._add(
            "V&iew",
            *self._tab_actions,
            None,
            *self._view_actions,
            None,
            *appearance.themes.values(),
            None,
            appearance.colour_blind,
        )
        self.welcome = make("&Welcome page", show_welcome)
        self._help = self._add(
            "&Help",
            self.welcome,
            make("&Keys and mouse", self._show_shortcuts, shortcut="F1"),
            make("&About Registra", lambda: help.show_about(window)),
        )
        gap = QAction(window)
        gap.setSeparator(True)
        self.toolbar_actions = [new, choose, save, self.export, gap, self.undo, self.redo]

    def add_tab_menus(self) -> None:
        """Add the menus and the own pages of the tabs, once those are built."""
        pages, after_tabs = self._pages, self._view.actions()[len(self._tab_actions)]
        own_pages = [each for tab in pages.tabs for each in tab.own_pages.items()]
        for number, (title, page) in enumerate(own_pages, len(self._tab_actions) + 1):
            show = partial(pages.setCurrentWidget, page)
            self._view.insertAction(
                after_tabs, action(self._window, title, show, shortcut=f"Ctrl+{number}")
            )
        for tab in pages.tabs:
            for menu in tab.menus:
                self._window.menuBar().insertMenu(self._help.menuAction(), menu)
            tab.toolbar.addActions([self._images_only, self._fit])

    def follow_tab(self, is_on_show: bool) -> None:
        """Show the current tab's menus in place of the other's, and none beside the welcome."""
        for command in self._view_actions:
            command.setEnabled(is_on_show)
        for tab in self._pages.built_tabs:
            for menu in tab.menus:
                menu.menuAction().setVisible(is_on_show and tab is self._pages.currentWidget())

    def follow_history(self) -> None:
        """Name the steps that Undo and Redo would take."""
        document = self._document
        steps = document.history.undo_name, document.history.redo_name
        for command, verb, step in zip(
            (self.undo, self.redo), ("Undo", "Redo"), steps, strict=True
        ):
            name = f"{verb} {step[0].lower()}{step[1:]}" if step else verb
            command.setEnabled(step is not None)
            command.setText("&" + name.replace("&", "&&"))
            command.setToolTip(name)
        self._find.setEnabled(not document.grader.is_blind)
        self.export.setEnabled(bool(document.project.items) and not document.grader.is_blind)

    def _step_history(self, undo_or_redo: Callable[[], None]) -> None:
        """Undo or redo, and show the item that this changed, if it was just one."""
        before = {item.id: item for item in self._document.committed.items}
        undo_or_redo()
        changed = [
            (tab, item)
            for tab in self._pages.tabs
            for item in tab.state.items()
            if item is not before.get(item.id) and item != before.get(item.id)
        ]
        if len(changed) == 1:
            tab, item = changed[0]
            if not (self._pages.tab is tab and self._pages.canvases):
                self._pages.setCurrentWidget(tab)
            tab.state.selection.choose(item.id)

    def _add(self, title: str, *commands: QAction | None) -> QMenu:
        menu = self._window.menuBar().addMenu(title)
        for command in commands:
            menu.addAction(command) if command else menu.addSeparator()
        return menu

    def _show_tab(self, index: int) -> None:
        for tab in self._pages.tabs[index : index + 1]:
            self._pages.setCurrentWidget(tab)

    def _show_shortcuts(self) -> None:
        self._pages.setCurrentWidget(self._pages.currentWidget() or self._pages.tab)
        help.show_shortcuts(self._window, self._pages)

    def _list_recent(self) -> None:
        self.recent.clear()
        for path in self._files.recent():
            name = str(path).replace("&", "&&")
            self.recent.addAction(action(self.recent, name, partial(self._files.open, path)))
        self.recent.addSeparator()
        self.recent.addAction(action(self.recent, "Clear this list", forget_recent_projects))

    def _export(self) -> None:
        from ..panels.export_dialog import ExportDialog

        ExportDialog(self._pages.tab.state, self._window).open()

    def _find_files(self) -> None:
        if folder := dialogs.choose_folder(self._window, "Which folder are the files in now?"):
            from ..panels.relink import relink_from

            relink_from(self._pages.tab.state, folder)

    def _fit_all(self) -> None:
        for canvas in self._pages.canvases:
            canvas.fit()

    def _zoom(self, factor: float) -> None:
        shown = [canvas for canvas in self._pages.canvases if canvas.isVisible()]
        if shown:
            max(shown, key=lambda canvas: (canvas.underMouse(), canvas.hasFocus())).zoom(factor)

    def _toggle_panels(self) -> None:
        for tab in self._pages.tabs:
            tab.show_panels(not self._images_only.isChecked())
