"""The atlases on this computer: Registra's own, and those that BrainGlobe's tools downloaded."""

import configparser
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from natsort import natsorted

from ...base.app_folders import data_folder
from ...base.errors import InputError
from .layouts import read_folder_layout
from .pyramids import is_fetched


@dataclass(frozen=True)
class InstalledAtlas:
    """An atlas that opens by name."""

    name: str
    path: Path
    version: str
    stage: str


def atlases_folder() -> Path:
    """Return the folder of downloaded and imported atlases."""
    return data_folder() / "atlases"


def brainglobe_folder() -> Path:
    """Return where BrainGlobe's tools keep atlases, without importing their slow library."""
    settings = configparser.ConfigParser(interpolation=None)
    home = Path(os.environ.get("BRAINGLOBE_CONFIG_DIR") or Path.home() / ".config" / "brainglobe")
    with suppress(configparser.Error, UnicodeError):
        settings.read(home / "bg_config.conf")
    return Path(
        settings.get("default_dirs", "brainglobe_dir", fallback=Path.home() / ".brainglobe")
    )


def installed_atlases() -> list[InstalledAtlas]:
    """Return the complete atlases, by name. No voxels are read."""
    theirs, ours = brainglobe_folder(), atlases_folder()
    places = ((theirs, "[!.]*/"), (theirs, "brainglobe-atlasapi/atlases/*/*/"), (ours, "[!.]*/"))
    found = {}
    for root, pattern in places:
        for folder in natsorted(root.glob(pattern)):
            with suppress(InputError):
                if (files := read_folder_layout(folder)) and all(map(is_fetched, files.paths)):
                    name = folder.name if root == ours else files.name
                    found[name] = InstalledAtlas(name, folder, files.version, files.stage)
    return [found[name] for name in natsorted(found)]
