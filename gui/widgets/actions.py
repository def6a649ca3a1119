"""Making the actions that menus, toolbars and the shortcut sheet share."""

from collections.abc import Callable

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QSizePolicy, QToolButton

from . import theme


def action(
    parent: QObject,
    text: str,
    slot: Callable[[], object],
    *,
    shortcut: str | QKeySequence.StandardKey | None = None,
    icon: str | None = None,
    tip: str = "",
    checkable: bool = False,
) -> QAction:
    """Return an action that calls `slot` with no arguments. Its tooltip names its shortcut."""
    made = QAction(text, parent)
    made.setCheckable(checkable)
    made.triggered.connect(lambda: slot())
    if isinstance(shortcut, str):
        made.setShortcut(QKeySequence(shortcut))
    elif shortcut is not None:
        made.setShortcuts(shortcut)
    if icon:
        made.setProperty("icon_name", icon)
        made.setIcon(theme.icon(icon))
    keys = made.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
    heading = plain_name(made) + (f" ({keys})" if keys else "")
    made.setToolTip(f"{heading}\n{tip}".strip())
    return made


def button(command: QAction, text: str = "") -> QToolButton:
    """Return a wide button for an action, with a shorter text if one is given."""
    if text:
        command.setIconText(text)
    made = QToolButton()
    made.setDefaultAction(command)
    made.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    made.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    return made


def plain_name(named: QAction) -> str:
    """Return an action's text without its mnemonic and its ellipsis."""
    return named.text().replace("&", "").removesuffix("…")


def retint(parent: QObject) -> None:
    """Redraw the icons of all of an object's actions, after the theme has changed."""
    for child in parent.findChildren(QAction):
        if name := child.property("icon_name"):
            child.setIcon(theme.icon(name))
