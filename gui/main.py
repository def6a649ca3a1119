"""Starting the window."""

import gc
import signal
import sys
from pathlib import Path

from PySide6.QtCore import QEventLoop
from PySide6.QtWidgets import QApplication

from .widgets import theme
from .window.main_window import MainWindow


def run(files: list[Path]) -> int:
    """Show the window with these files, or else the examples, until it is closed."""
    application = QApplication(sys.argv[:1])
    application.setApplicationName("Registra")
    application.setDesktopFileName("registra")
    application.setWindowIcon(theme.icon("registra"))
    window = MainWindow()
    window.show()
    application.processEvents(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)

    # These take half of the start, so the frame goes on screen before them.
    from pyqtgraph.util.garbage_collector import GarbageCollector

    from .atlas.atlas_tab import AtlasTab
    from .retina.retina_tab import RetinaTab

    # Collect on this thread only: a Qt object that a worker thread finalises crashes the process.
    # Its timer also lets Python run now and then, and so notice Ctrl-C.
    collector = GarbageCollector(interval=0.5)
    window.add_tabs([AtlasTab, RetinaTab])
    gc.freeze()  # what exists now stays, so later collections need not look at it
    sys.excepthook = lambda _kind, error, _trace: window.report(error)
    signal.signal(signal.SIGINT, lambda *_: application.exit(130))
    window.start(files)
    status = application.exec()
    window.shut_down()
    collector.timer.stop()
    return status
