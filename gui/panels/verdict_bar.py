"""The strip under the images that says how far the result can be trusted."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QHBoxLayout, QSizePolicy, QToolButton, QWidget

from ..widgets import theme
from ..widgets.labels import heading, plain_label, plain_tip, shorten
from .tree_rows import STATUS_WORDS

_LONGEST_NAME = 320  # screen pixels


class VerdictBar(QWidget):
    """A status, its reason, and the buttons that settle it.

    Attributes
    ----------
    name
        The item's name, to show while the tree is hidden.
    """

    def __init__(self, actions: Sequence[QAction]) -> None:
        super().__init__()
        self.badge, self.message = heading(""), plain_label()
        self.name = heading("")
        self.name.setWordWrap(False)
        self.badge.setWordWrap(False)
        self.badge.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.message.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        row = QHBoxLayout(self)
        row.setContentsMargins(2, 2, 2, 2)
        row.addWidget(self.name)
        self.name.hide()
        row.addWidget(self.badge, alignment=Qt.AlignmentFlag.AlignVCenter)
        row.addWidget(self.message, 1)
        for action in actions:
            button = QToolButton()
            button.setDefaultAction(action)
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
            button.setVisible(action.isVisible())
            action.visibleChanged.connect(lambda a=action, b=button: b.setVisible(a.isVisible()))
            row.addWidget(button)
        # A fixed height, or the images would jump under the mouse when the message changes.
        self.setFixedHeight(2 * self.fontMetrics().lineSpacing() + 8)
        self._shade = ""

    def show_name(self, name: str) -> None:
        """Name the item."""
        self.name.setText(shorten(name, self.name.fontMetrics(), _LONGEST_NAME))

    def show_status(self, status: str | None, message: str) -> None:
        """Show a status, or none, and a message. The tooltip holds all of a long message."""
        self.badge.setVisible(status is not None)
        self.badge.setText(STATUS_WORDS.get(status or "", ""))
        shade = theme.colour(status or "waiting")
        if shade != self._shade:
            self._shade = shade
            ink = "black" if status == "check" else "white"
            self.badge.setStyleSheet(
                f"QLabel {{background:{shade}; color:{ink}; border-radius:4px; padding:3px 8px}}"
            )
        self.message.setText(message)
        self.message.setToolTip(plain_tip(message))
