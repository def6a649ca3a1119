"""The entry point: opens the window, or hands a subcommand to the command line."""

import ctypes
import gc
import os
import sys
from pathlib import Path

import registra.core  # noqa: F401  (first, for its OpenMP setting on macOS)

_BASE_LIBRARIES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libfontconfig.so.1": "libfontconfig1",
    "libdbus-1.so.3": "libdbus-1-3",
    "libxkbcommon.so.0": "libxkbcommon0",
}
_X11_LIBRARIES = {
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
}


def main() -> int:
    """Run `registra`, and return its exit status."""
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # The search for them is slow.
    arguments = sys.argv[1:]
    if arguments:
        try:
            from registra.cli import main as command_line
        except KeyboardInterrupt:
            return 130
        if command_line.handles(arguments[0]):
            return command_line.run()
    return open_window([Path(argument) for argument in arguments])


def open_window(files: list[Path]) -> int:
    """Open the window, or say what keeps it from opening."""
    gc.disable()  # the window collects on its own thread, and there is no garbage yet
    if sys.platform == "win32":
        import torch  # noqa: F401  (its libraries can fail to load after Qt's)
    if sys.platform == "linux" and (problem := linux_window_problem()):
        print(problem, file=sys.stderr)
        return 2
    from registra.gui.main import run

    return run(files)


def linux_window_problem() -> str:
    """Say why Qt cannot start, if so. Qt itself would abort, and may blame the wrong library."""
    platform = os.environ.get("QT_QPA_PLATFORM") or (
        "wayland" if os.environ.get("WAYLAND_DISPLAY") else "xcb"
    )
    if platform == "xcb" and not os.environ.get("DISPLAY"):
        return "There is no display for the window. `registra --help` lists what runs without one."
    try:
        from PySide6 import QtCore, QtWidgets  # noqa: F401

        if platform == "xcb":
            plugins = QtCore.QLibraryInfo.path(QtCore.QLibraryInfo.LibraryPath.PluginsPath)
            ctypes.CDLL(f"{plugins}/platforms/libqxcb.so")
    except (ImportError, OSError) as error:
        needed = _BASE_LIBRARIES | (_X11_LIBRARIES if platform == "xcb" else {})
        missing = " ".join(package for name, package in needed.items() if not _loads(name))
        advice = f"\nOn Debian or Ubuntu, run: sudo apt install {missing}" if missing else ""
        return f"The window cannot open, because Qt does not load: {error}{advice}"
    return ""


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


if __name__ == "__main__":
    sys.exit(main())
