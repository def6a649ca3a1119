import configparser
import platform
import plistlib
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from registra.cli.main import run


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE", "XDG_DATA_HOME", "APPDATA"):
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.setattr(sys, "executable", "/my 100% $venv/python")


@pytest.mark.skipif(sys.platform != "linux", reason="follows XDG")
def test_the_linux_launcher_quotes_its_python_and_can_be_removed(tmp_path):
    assert run(["launcher"]) == 0
    entry = configparser.ConfigParser(interpolation=None)
    entry.read(path := tmp_path / "applications" / "registra.desktop")
    assert entry["Desktop Entry"]["Exec"] == r'"/my 100%% \\$venv/python" -P -m registra.app %F'
    assert Path(entry["Desktop Entry"]["Icon"]).is_file()
    assert run(["launcher", "--remove"]) == 0
    assert not path.exists()


def test_the_macos_bundle_has_its_script_and_icon(tmp_path, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    assert run(["launcher"]) == 0
    contents = tmp_path / "Applications" / "Registra.app" / "Contents"
    properties = plistlib.loads((contents / "Info.plist").read_bytes())
    script = contents / "MacOS" / properties["CFBundleExecutable"]
    assert "exec '/my 100% $venv/python' -P -m registra.app" in script.read_text()
    with Image.open(contents / "Resources" / properties["CFBundleIconFile"]) as icon:
        assert icon.format == "ICNS"


def test_the_windows_shortcut_gets_its_paths_as_values_not_as_code(monkeypatch):
    calls = []
    monkeypatch.setattr(platform, "system", lambda: "Windows")
    monkeypatch.setattr(subprocess, "run", lambda command, env, check: calls.append((command, env)))
    assert run(["launcher"]) == 0
    [(command, values)] = calls
    assert "$venv" not in " ".join(command)
    assert Path(values["PYTHON"]) == Path("/my 100% $venv/pythonw.exe")
    with Image.open(values["ICON"]) as icon:
        assert icon.format == "ICO"
