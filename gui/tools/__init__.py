"""What the mouse does on a canvas. The tools here behave alike in both tabs."""

from .brush import BrushTool
from .lasso import LassoTool
from .tool import Pointer, Tool

__all__ = ["BrushTool", "LassoTool", "Pointer", "Tool"]
