"""A tab's tools: which one is chosen, and the keys that all of them share."""

from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QAction, QActionGroup
from PySide6.QtWidgets import QMenu

from ..widgets.actions import action
from ..widgets.drawing.canvas import Canvas
from ..widgets.drawing.viewport import Pointer
from .annotations import AnnotationTool
from .brush import BrushTool
from .landmarks import LandmarkTool
from .tool import SKETCH, Tool

if TYPE_CHECKING:
    from ..panels.tab import Tab

_BRUSH_STEP = 1.3


class Toolbox(QObject):
    """Passes the canvases' mouse events to the chosen tool."""

    def __init__(self, tab: "Tab[Any]") -> None:
        super().__init__(tab)
        self._tab = tab
        self.menu = QMenu("&Tools", tab)
        self.actions: dict[Tool, QAction] = {}
        self._group = QActionGroup(self)
        self._menu_end, self._toolbar_end = self.menu.addSeparator(), tab.toolbar.addSeparator()
        self.tool = self._pan = Tool(tab)
        self.add(self._pan)
        self.add(LandmarkTool(tab))
        for shape in ("point", "line", "polygon"):
            self.add(AnnotationTool(tab, shape))
        self.actions[self._pan].setChecked(True)
        self._finish = action(
            self, "Finish the shape", lambda: self.tool.finish(), shortcut="Return"
        )
        self._finish.setEnabled(False)  # or it would take Return from the fields being typed in
        self.menu.addActions(
            [
                self._finish,
                action(self, "Cancel the gesture", tab.interrupt, shortcut="Esc"),
                action(self, "Delete the selected mark", self._delete, shortcut="Del"),
                action(self, "Larger brush", lambda: self._resize(_BRUSH_STEP), shortcut="]"),
                action(self, "Smaller brush", lambda: self._resize(1 / _BRUSH_STEP), shortcut="["),
            ]
        )

    def add(self, tool: Tool) -> None:
        """Offer a tool."""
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
        self._tab.toolbar.insertAction(self._toolbar_end, chooser)

    def attach(self, canvas: Canvas) -> None:
        """Erase a brush's ring when the mouse leaves a canvas."""
        canvas.hovered.connect(lambda xy: canvas.remove(f"{SKETCH}/cursor") if xy is None else None)

    def choose(self, tool: Tool) -> None:
        """Give the mouse to a tool."""
        self._tab.interrupt()
        self.tool = tool
        self.actions[tool].setChecked(True)
        shape = Qt.CursorShape.ArrowCursor if tool is self._pan else Qt.CursorShape.CrossCursor
        for canvas in self._tab.canvases:
            canvas.viewport().setCursor(shape)
        tool.chosen()
        self._tab.hint_changed.emit(tool.hint)
        self._tab.redraw()

    def cancel(self) -> None:
        """End the gesture in progress."""
        self.tool.cancel()
        self._finish.setEnabled(False)
        for canvas in self._tab.canvases:
            canvas.let_go()
            canvas.remove(SKETCH)

    def draw(self) -> None:
        """Let every tool draw its layers."""
        for tool in self.actions:
            tool.draw()

    def press(self, pointer: Pointer) -> bool:
        claimed = self.tool.press(pointer)
        self._finish.setEnabled(claimed and isinstance(self.tool, AnnotationTool))
        return claimed

    def move(self, pointer: Pointer) -> None:
        self.tool.move(pointer)

    def release(self, pointer: Pointer) -> None:
        self.tool.release(pointer)
        self._tab.document.end_preview()

    def hover(self, pointer: Pointer) -> None:
        self.tool.hover(pointer)

    def double_click(self, pointer: Pointer) -> bool:
        return self.tool.double_click(pointer)

    def _delete(self) -> None:
        self._tab.landmarks_page.delete_current()
        self._tab.annotations_page.delete_current()

    def _resize(self, factor: float) -> None:
        if isinstance(self.tool, BrushTool):
            self.tool.resize(factor)
