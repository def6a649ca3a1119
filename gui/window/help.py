"""The sheet of shortcuts, and the About box."""

from collections.abc import Iterator

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import (
    QDialog,
    QMainWindow,
    QMenu,
    QMessageBox,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from ...core.base.version import program_version
from ..widgets import theme
from ..widgets.actions import plain_name
from .tab_pages import TabPages

_MOUSE = (
    ("Zoom", "Wheel"),
    ("Pan", "Drag with the right or middle button"),
    ("Swap painting and erasing", "Hold Shift"),
    ("Select several in the tree", "Shift+click, Ctrl+click"),
)


def shortcuts(menu: QWidget) -> Iterator[tuple[str, str]]:
    """Yield the name and the keys of each command that has any, in a menu and its submenus."""
    for command in menu.actions():
        if isinstance(submenu := command.menu(), QMenu):
            yield from shortcuts(submenu)
        elif keys := command.shortcut().toString(QKeySequence.SequenceFormat.NativeText):
            yield plain_name(command), keys


def show_shortcuts(window: QMainWindow, pages: TabPages) -> None:
    """List the keys that work in the current tab. They are read from it and its menus."""
    sheet, page, name = QDialog(window), pages.currentWidget(), pages.tabText(pages.currentIndex())
    sheet.setWindowTitle(f"Keys and mouse in the {name} tab")
    sheet.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    tree = QTreeWidget(columnCount=2)
    tree.setHeaderHidden(True)
    tree.setAlternatingRowColors(True)
    groups = {"Mouse": [*_MOUSE, *pages.tab.mouse_help]}
    if page is not pages.tab and (own_keys := list(shortcuts(page))):
        groups = {"Mouse": [*getattr(page, "mouse_help", ())], name: own_keys}
    for entry in window.menuBar().actions():
        if entry.isVisible() and isinstance(menu := entry.menu(), QMenu):
            groups[plain_name(entry)] = list(shortcuts(menu))
    bold = tree.font()
    bold.setBold(True)
    for title, rows in groups.items():
        group = QTreeWidgetItem(tree, [title])
        group.setFont(0, bold)
        for row in rows:
            QTreeWidgetItem(group, list(row))
    tree.expandAll()
    tree.resizeColumnToContents(0)
    QVBoxLayout(sheet).addWidget(tree)
    sheet.resize(620, min(720, window.height() - 60))
    sheet.show()


def show_about(window: QWidget) -> None:
    """Say what Registra is, and what it is not."""
    box = QMessageBox(window)
    box.setWindowTitle("About Registra")
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.setIconPixmap(theme.icon("registra").pixmap(64))
    box.setText(
        f"<h3>Registra {program_version()}</h3>"
        "<p>Places histological sections in 3D atlases, and registers OCT volumes to fundus "
        "photographs.</p>"
        "<p><b>Registra is for research. It is not a medical device,</b> and must not be used to "
        "diagnose or to treat.</p>"
        "<p>MIT licence. It uses Qt through PySide6, under the LGPL. The README cites the papers "
        "that it implements, and each model's card credits its training data.</p>"
    )
    box.open()
