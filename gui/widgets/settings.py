"""What the window remembers between runs."""

from PySide6.QtCore import QSettings

from ...core.base.app_folders import data_folder


def settings() -> QSettings:
    """Return the store of the layout, the theme and the recent projects."""
    return QSettings(str(data_folder() / "window.ini"), QSettings.Format.IniFormat)
