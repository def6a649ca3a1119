import ctypes
import sys
from pathlib import Path

import pytest

from registra import app

linux = pytest.mark.skipif(sys.platform != "linux", reason="Qt's wheels suffice elsewhere")


@pytest.mark.parametrize(
    ("arguments", "files"),
    [([], []), (["a.png", "b.tif"], ["a.png", "b.tif"]), (["sections"], ["sections"])],
)
def test_files_go_to_the_window(tmp_path, monkeypatch, arguments, files):
    monkeypatch.chdir(tmp_path)
    Path("sections").mkdir()
    monkeypatch.setattr(sys, "argv", ["registra", *arguments])
    monkeypatch.setattr(app, "open_window", lambda opened: opened)
    assert app.main() == [Path(name) for name in files]


@linux
def test_the_missing_system_packages_are_named(monkeypatch, capsys):
    def load(name):
        if any(part in name for part in ("libqxcb", "icccm", "keysyms")):
            raise OSError(f"{name}: cannot open shared object file")

    import PySide6.QtWidgets  # noqa: F401  (before its loader is replaced)

    monkeypatch.setattr(ctypes, "CDLL", load)
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    monkeypatch.setenv("DISPLAY", "never opened")
    assert app.open_window([]) == 2
    assert capsys.readouterr().err.endswith("apt install libxcb-icccm4 libxcb-keysyms1\n")


@linux
def test_no_display_is_said_in_words(monkeypatch):
    assert app.linux_window_problem() == ""
    for variable in ("QT_QPA_PLATFORM", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(variable, raising=False)
    assert "no display" in app.linux_window_problem()
