"""The box that chooses how finely the images divide the atlas."""

from PySide6.QtWidgets import QHBoxLayout, QLabel, QWidget

from ...widgets.controls import choice_box, set_choices
from ..views.tree_level import TreeLevel


class LevelBox(QWidget):
    """Lists the levels of the atlas's tree, but only while it is on show."""

    def __init__(self, level: TreeLevel) -> None:
        super().__init__()
        self._level = level
        self.box = choice_box("A lower level has fewer, larger structures. Keys: , and .")
        self.box.activated.connect(lambda row: level.choose(list(level.choices())[row]))
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 4)
        row.addWidget(QLabel("Outline and colour"))
        row.addWidget(self.box, 1)

    def refresh(self) -> None:
        """Show the levels of the open atlas."""
        if self.isVisible():
            choices, depth = self._level.choices(), self._level.depth
            current = list(choices).index(depth if depth in choices else None)
            set_choices(self.box, list(choices.values()), current)
            self.box.setEnabled(len(choices) > 1)

    def showEvent(self, event: object) -> None:
        self.refresh()
