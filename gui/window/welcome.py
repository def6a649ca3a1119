"""The first page: what each tab does, and the ways to begin."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib.resources import files
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import (
    QFrame,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from ..widgets.labels import WholeWords, heading, plain_label, plain_tip

EXAMPLE = "example"
_WIDEST = 1080
_PICTURE_SIDE = 150
_CARDS = {
    "Atlas": (
        "For sections of a brain or an embryo",
        "Finds where each section lies in a 3D atlas, and names its structures. "
        "Then counts cells, and compares your groups of animals.",
        {"folder": "Add my sections…", "atlas": "Open an atlas…", EXAMPLE: "Try the example"},
    ),
    "Retina": (
        "For OCT scans and photographs of an eye",
        "Lays an OCT scan and other pictures of one eye over each other. "
        "Then measures thickness and lesions, from visit to visit.",
        {"files": "Add a pair…", "visits": "Add an eye's visits…", EXAMPLE: "Try the example"},
    ),
}
"""By each tab's title: whom it is for, what it does, and the texts of its `Tab.beginnings`."""


class Welcome(QWidget):
    """Needs no tab, so that it works before any is imported."""

    begun = Signal(str, str)
    """A tab's title, and `EXAMPLE` or the name of one of its beginnings."""
    project_chosen = Signal(Path)

    def __init__(
        self, list_recent: Callable[[], Sequence[Path]], choose_project: Callable[[], None]
    ) -> None:
        super().__init__(whatsThis="You can also drop files, folders or a project on this window.")
        self._list_recent = list_recent
        self.buttons: dict[tuple[str, str], QPushButton] = {}
        self.open = QPushButton("Open a project…")
        self.open.clicked.connect(lambda: choose_project())
        self.back = QPushButton("Back to the open project")
        self.recent = QTreeWidget(columnCount=2)
        self.recent.setRootIsDecorated(False)
        self.recent.setHeaderHidden(True)
        self.recent.setItemDelegate(WholeWords(self.recent))
        self.recent.setColumnWidth(0, 300)
        self.recent.setMaximumHeight(10 * (self.fontMetrics().height() + 6) + 4)
        self.recent.setStyleSheet("QTreeView::item { padding: 3px }")
        self.recent.itemClicked.connect(self._open_recent)
        self.recent.itemActivated.connect(self._open_recent)
        self._no_recent = plain_label("The projects that you save will be listed here.", True)

        sheet = QWidget(maximumWidth=_WIDEST)
        grid = QGridLayout(sheet)
        grid.setSpacing(12)
        grid.addWidget(_title("Welcome to Registra", 1.9), 0, 0)
        grid.addWidget(self.back, 0, 1, Qt.AlignmentFlag.AlignRight)
        self.back.hide()
        for column, title in enumerate(_CARDS):
            grid.addWidget(self._card(title), 1, column)
            grid.setColumnStretch(column, 1)
        grid.addWidget(_title("Recent projects", 1.2), 2, 0, Qt.AlignmentFlag.AlignBottom)
        grid.addWidget(self.open, 2, 1, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignBottom)
        grid.setRowMinimumHeight(2, 44)
        grid.addWidget(self.recent, 3, 0, 1, 2)
        grid.addWidget(self._no_recent, 4, 0, 1, 2)
        grid.setRowStretch(5, 1)
        note = "For research only. Registra never changes your images, and sends them nowhere."
        grid.addWidget(plain_label(note, muted=True), 6, 0, 1, 2)
        row = QHBoxLayout(self)
        row.setContentsMargins(12, 20, 12, 0)
        row.addWidget(sheet)

    def showEvent(self, event: object) -> None:
        self.recent.clear()
        # No file is looked for, since a drive that is gone could hold up the start.
        for path in self._list_recent():
            name = str(Path(path.parent.name, path.name))
            row = QTreeWidgetItem(self.recent, [name, str(path.parent)])
            row.setData(0, Qt.ItemDataRole.UserRole, str(path))
            row.setForeground(0, self.palette().link())
            row.setForeground(1, self.palette().placeholderText())
            row.setToolTip(1, plain_tip(str(path)))
        self.recent.setVisible(self.recent.topLevelItemCount() > 0)
        self._no_recent.setVisible(self.recent.isHidden())

    def _open_recent(self, row: QTreeWidgetItem) -> None:
        self.project_chosen.emit(Path(row.data(0, Qt.ItemDataRole.UserRole)))

    def _card(self, title: str) -> QFrame:
        audience, purpose, beginnings = _CARDS[title]
        card = QFrame(frameShape=QFrame.Shape.StyledPanel)
        card.setAutoFillBackground(True)
        card.setBackgroundRole(self.palette().ColorRole.Base)
        picture, pixmap = QLabel(), QPixmap()
        name = f"welcome-{title.lower()}.jpg"
        pixmap.loadFromData(files("registra.resources").joinpath("icons", name).read_bytes())
        picture.setPixmap(pixmap)
        picture.setScaledContents(True)
        picture.setFixedSize(_PICTURE_SIDE, _PICTURE_SIDE)
        words, buttons, grid = QVBoxLayout(), QHBoxLayout(), QGridLayout(card)
        for label in (_title(title, 1.5), heading(audience), plain_label(purpose)):
            words.addWidget(label)
        words.addStretch()
        for beginning, text in beginnings.items():
            button = self.buttons[title, beginning] = QPushButton(text)
            button.setMinimumHeight(34)
            button.clicked.connect(partial(self._begin, title, beginning))
            buttons.addWidget(button)
        grid.setContentsMargins(14, 14, 14, 14)
        grid.setSpacing(12)
        grid.addWidget(picture, 0, 0)
        grid.addLayout(words, 0, 1)
        grid.addLayout(buttons, 1, 0, 1, 2)
        return card

    def _begin(self, title: str, beginning: str) -> None:
        self.begun.emit(title, beginning)


def _title(text: str, scale: float) -> QLabel:
    label = heading(text)
    font = label.font()
    font.setPointSizeF(scale * font.pointSizeF())
    label.setFont(font)
    return label
