"""Where Registra keeps files of its own. It never writes beside its inputs."""

import os
from pathlib import Path

import platformdirs

RESOURCES = Path(__file__).resolve().parents[2] / "resources"
"""The models and icons that ship. Nothing is written there."""


def cache_folder() -> Path:
    """Return the folder of files that can be rebuilt. `REGISTRA_CACHE` moves it."""
    return Path(os.environ.get("REGISTRA_CACHE") or platformdirs.user_cache_dir("registra"))


def data_folder() -> Path:
    """Return the folder of imported atlases, models and autosaves. `REGISTRA_DATA` moves it."""
    return Path(os.environ.get("REGISTRA_DATA") or platformdirs.user_data_dir("registra"))
