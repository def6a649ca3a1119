"""A tab's tools: which one is chosen, and the keys that all of them share."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QAction, QActionGroup
from PySide6.QtWidgets import QMenu, QToolBar

from ...core.base.types import Points
from ..state.tab_state import TabState
from ..widgets.actions import action
from ..widgets.drawing.canvas import Canvas, Pointer
from .annotations import AnnotationTool, draw_annotations
from .brush import RoundBrush
from .landmarks import LandmarkTool
from .tool import SKETCH, Tool

_BRUSH_STEP = 1.3


class Toolbox(QObject):
    """Passes the canvases' mouse events to the chosen tool, and keeps its `hint` up to date."""

    hint_changed = Signal()
    delete_requested = Signal()

    def __init__(self, state: TabState[Any], canvases: Sequence[Canvas], toolbar: QToolBar) -> None:
        super().__init__(toolbar)
        self._state, self._canvases, self._toolbar = state, canvases, toolbar
        self.menu = QMenu("&Tools", toolbar)
        state.interrupted.connect(self.cancel)
        for canvas in canvases:
            canvas.layers, canvas.gestures = state.layers, self
            canvas.hovered.connect(partial(_erase_cursor, canvas))
        self.actions: dict[Tool, QAction] = {}
        self._group = QActionGroup(self)
        self._menu_end, self._toolbar_end = self.menu.addSeparator(), toolbar.addSeparator()
        self.tool = self._pan = Tool(state)
        self.hint = self.tool.hint
        self.add(self._pan)
        self.add(LandmarkTool(state))
        for shape in ("point", "line", "polygon"):
            self.add(AnnotationTool(state, shape))
        self.actions[self._pan].setChecked(True)
        self._finish = action(
            self, "Finish the shape", lambda: self.tool.finish(), shortcut="Return"
        )
        self._finish.setEnabled(False)  # or it would take Return from the fields being typed in
        self.menu.addActions(
            [
                self._finish,
                action(self, "Cancel the gesture", state.interrupt, shortcut="Esc"),
                action(
                    self, "Delete the selected mark", self.delete_requested.emit, shortcut="Del"
                ),
                action(self, "Larger brush", lambda: self._resize(_BRUSH_STEP), shortcut="]"),
                action(self, "Smaller brush", lambda: self._resize(1 / _BRUSH_STEP), shortcut="["),
            ]
        )

    def add(self, tool: Tool) -> None:
        """Offer a tool."""
        tool.canvases = self._canvases
        chooser = self.actions[tool] = action(
            self._group,
            tool.name,
            lambda: self.choose(tool),
            shortcut=tool.shortcut,
            icon=tool.icon,
            tip=tool.hint,
            checkable=True,
        )
        self.menu.insertAction(self._menu_end, chooser)
        self._toolbar.insertAction(self._toolbar_end, chooser)

    def choose(self, tool: Tool) -> None:
        """Give the mouse to a tool."""
        self._state.interrupt()
        self.tool.is_chosen, tool.is_chosen = False, True
        self.tool = tool
        self.actions[tool].setChecked(True)
        shape = Qt.CursorShape.ArrowCursor if tool is self._pan else Qt.CursorShape.CrossCursor
        for canvas in self._canvases:
            canvas.viewport().setCursor(shape)
        tool.chosen()
        self._follow_hint()
        self._state.update()

    def cancel(self) -> None:
        """End the gesture in progress."""
        self.tool.cancel()
        self._finish.setEnabled(False)
        for canvas in self._canvases:
            canvas.end_drag()
            canvas.remove(SKETCH)
        self._follow_hint()

    def draw(self) -> None:
        """Let every tool draw its layers."""
        for tool in self.actions:
            tool.draw()
        draw_annotations(self._state, self._canvases, self.tool)
        self._follow_hint()

    def press(self, pointer: Pointer) -> bool:
        claimed = self.tool.press(pointer)
        self._finish.setEnabled(claimed and isinstance(self.tool, AnnotationTool))
        return claimed

    def move(self, pointer: Pointer) -> None:
        self.tool.move(pointer)

    def release(self, pointer: Pointer) -> None:
        self.tool.release(pointer)
        self._state.document.end_preview()
        self._follow_hint()

    def hover(self, pointer: Pointer) -> None:
        self.tool.hover(pointer)

    def double_click(self, pointer: Pointer) -> bool:
        return self.tool.double_click(pointer)

    def _follow_hint(self) -> None:
        if (hint := self.tool.next_step() or self.tool.hint) != self.hint:
            self.hint = hint
            self.hint_changed.emit()

    def _resize(self, factor: float) -> None:
        if isinstance(self.tool, RoundBrush):
            self.tool.resize(factor)


def _erase_cursor(canvas: Canvas, hovered: Points | None) -> None:
    if hovered is None:
        canvas.remove(f"{SKETCH}/cursor")
