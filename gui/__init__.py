"""The Qt window."""

import PySide6.QtCore  # noqa: F401  (before pyqtgraph, or that takes PyQt if it is installed)
