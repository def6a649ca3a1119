"""Starting the window."""

import signal
import sys
from pathlib import Path

from PySide6.QtWidgets import QApplication

# isort: split
from pyqtgraph.util.garbage_collector import GarbageCollector

from . import theme
from .atlas.tab import AtlasTab
from .retina.tab import RetinaTab
from .window import MainWindow


def run(files: list[Path]) -> int:
    """Show the window with these files, or else the examples, until it is closed."""
    application = QApplication(sys.argv[:1])
    application.setApplicationName("Registra")
    application.setDesktopFileName("registra")
    application.setWindowIcon(theme.icon("registra"))
    # Collect on this thread only: a Qt object that a worker thread finalises crashes the process.
    # Its timer also lets Python run now and then, and so notice Ctrl-C.
    collector = GarbageCollector(interval=0.5)
    window = MainWindow([AtlasTab, RetinaTab])
    sys.excepthook = lambda _kind, error, _trace: window.report(error)
    signal.signal(signal.SIGINT, lambda *_: application.exit(130))
    window.show()
    window.start(files)
    status = application.exec()
    window.shut_down()
    collector.timer.stop()
    return status
