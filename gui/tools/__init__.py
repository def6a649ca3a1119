"""What the mouse does on a canvas. The tools here behave alike in both tabs."""

from ..widgets.viewport import Pointer
from .brush import BrushTool
from .lasso import LassoTool
from .tool import Tool

__all__ = ["BrushTool", "LassoTool", "Pointer", "Tool"]
