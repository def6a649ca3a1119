"""A launcher in the user's applications menu, on Linux, macOS or Windows."""

import os
import platform
import plistlib
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import platformdirs
from PIL import Image

from ..core.base.app_folders import RESOURCES, data_folder

_ICONS = RESOURCES / "icons"
_ARGUMENTS = "-P -m registra.app"  # -P: a folder named registra at hand must not hide the package
_SHORTCUT_SCRIPT = (
    "$link = (New-Object -ComObject WScript.Shell).CreateShortcut($env:LINK);"
    "$link.TargetPath = $env:PYTHON; $link.Arguments = $env:ARGUMENTS;"
    "$link.IconLocation = $env:ICON; $link.Save()"
)


def add_launcher() -> Path:
    """Write a launcher that runs this installation, and return its path."""
    path, write = _launcher()
    path.parent.mkdir(parents=True, exist_ok=True)
    write(path)
    return path


def remove_launcher() -> Path:
    """Remove the launcher, and return where it was."""
    path, _ = _launcher()
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()
    return path


def _launcher() -> tuple[Path, Callable[[Path], None]]:
    system = platform.system()
    if system == "Darwin":
        return Path.home() / "Applications" / "Registra.app", _write_bundle
    if system == "Windows":
        menu = Path(os.environ["APPDATA"], "Microsoft", "Windows", "Start Menu", "Programs")
        return menu / "Registra.lnk", _write_shortcut
    return platformdirs.user_data_path("applications") / "registra.desktop", _write_desktop_entry


def _write_desktop_entry(path: Path) -> None:
    # The specification escapes twice: within the quoted argument, then within the value.
    python = re.sub(r'(["`$\\])', r"\\\1", sys.executable).replace("\\", "\\\\").replace("%", "%%")
    lines = [
        "[Desktop Entry]",
        "Type=Application",
        "Name=Registra",
        "Comment=Place sections in atlases, and register OCT scans to photographs",
        f'Exec="{python}" {_ARGUMENTS} %F',
        f"Icon={_ICONS / 'registra.svg'}",
        "Categories=Science;Biology;ImageProcessing;",
        "StartupWMClass=Registra",
    ]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _write_bundle(path: Path) -> None:
    contents = path / "Contents"
    for folder in ("MacOS", "Resources"):
        (contents / folder).mkdir(parents=True, exist_ok=True)
    script = contents / "MacOS" / "registra"
    script.write_text(f"#!/bin/sh\nexec {shlex.quote(sys.executable)} {_ARGUMENTS}\n", "utf-8")
    script.chmod(0o755)
    _convert_icon(contents / "Resources" / "registra.icns")
    properties = {
        "CFBundleName": "Registra",
        "CFBundleIdentifier": "registra.launcher",
        "CFBundlePackageType": "APPL",
        "CFBundleExecutable": script.name,
        "CFBundleIconFile": "registra.icns",
    }
    (contents / "Info.plist").write_bytes(plistlib.dumps(properties))


def _write_shortcut(path: Path) -> None:
    icon = data_folder() / "registra.ico"
    icon.parent.mkdir(parents=True, exist_ok=True)
    _convert_icon(icon)
    python = Path(sys.executable).with_name("pythonw.exe")  # opens no console
    values = {"LINK": str(path), "PYTHON": str(python), "ARGUMENTS": _ARGUMENTS, "ICON": str(icon)}
    command = ["powershell", "-NoProfile", "-Command", _SHORTCUT_SCRIPT]
    subprocess.run(command, env=os.environ | values, check=True)


def _convert_icon(target: Path) -> None:
    with Image.open(_ICONS / "registra.png") as icon:
        icon.save(target)
