"""Starting the window."""

import gc
import signal
import sys
from pathlib import Path

from PySide6.QtWidgets import QApplication

from .state.collector import Collector
from .widgets import theme
from .window.main_window import MainWindow
from .window.tab_pages import MakeTab


def run(files: list[Path]) -> int:
    """Show the window with these files, or else its welcome, until it is closed."""
    application = QApplication(sys.argv[:1])
    application.setApplicationName("Registra")
    application.setDesktopFileName("registra")
    application.setWindowIcon(theme.icon("registra"))
    collector = Collector(application)
    window = MainWindow(_import_tabs)
    window.pages.built.connect(gc.freeze)  # These stay, so collections need not look at them.
    sys.excepthook = lambda _kind, error, _trace: window.report(error)
    signal.signal(signal.SIGINT, lambda *_: application.exit(130))
    window.show()
    window.start(files)
    gc.freeze()
    status = application.exec()
    window.shut_down()
    collector.stop()
    return status


def _import_tabs() -> list[MakeTab]:
    """The tabs would take half of the start, and the welcome needs none of them."""
    from .atlas.atlas_tab import AtlasTab
    from .retina.retina_tab import RetinaTab

    return [AtlasTab, RetinaTab]
