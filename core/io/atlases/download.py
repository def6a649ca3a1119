"""BrainGlobe's atlases by name, fetched by its own library.

The library runs in a child process, since it has no way to report progress or be stopped, and it
takes a half-downloaded volume for a whole one. It writes only into a folder that is thrown away
unless the download finishes.
"""

import ast
import difflib
import importlib.util
import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from ...base.errors import RegistraError
from ...base.progress import Progress, portion, silent
from .importing import installing
from .installed import atlases_folder
from .opening import OpenedAtlas, open_atlas

_FETCH = [sys.executable, "-P", str(Path(__file__).with_name("fetch.py"))]
_POLL_S = 0.25
_TYPICAL_BYTES = 1e8


def downloadable_atlases() -> list[str]:
    """Return the names that BrainGlobe's library knows. This needs no network."""
    # The list is read from its file, because importing the library takes seconds.
    library = importlib.util.find_spec("brainglobe_atlasapi")
    assert library is not None and library.origin is not None
    module = ast.parse(Path(library.origin).with_name("atlas_name.py").read_bytes())
    constants = (node.value for node in ast.walk(module) if isinstance(node, ast.Constant))
    return sorted(c for c in constants if isinstance(c, str) and re.fullmatch(r"[\w.-]+um", c))


def download_atlas(
    name: str, overwrite: bool = False, progress: Progress = silent, replace_files: bool = False
) -> OpenedAtlas:
    """Download and install one of BrainGlobe's atlases, unless it is installed already."""
    if overwrite or not (atlases_folder() / name).is_dir():
        with installing(name, overwrite, portion(progress, 0.85, 1), replace_files) as folder:
            _fetch(name, folder, portion(progress, 0, 0.85))
    return open_atlas(atlases_folder() / name, progress=progress)


def _fetch(name: str, folder: Path, progress: Progress) -> None:
    work = folder.parent / ".download"
    with tempfile.TemporaryFile() as log:
        child = subprocess.Popen([*_FETCH, name, work, folder], stdout=log, stderr=log)
        try:
            while child.returncode is None:
                size = _size_of(work)
                # The server gives no total, so the bar approaches its end without reaching it.
                step = f"Downloading {name}: {size / 1e6:.0f} MB"
                progress(size / (size + _TYPICAL_BYTES), step)
                with suppress(subprocess.TimeoutExpired):
                    child.wait(_POLL_S)
        finally:
            child.kill()
            child.wait()
        if child.returncode:
            log.seek(0)
            raise RegistraError(_failure(name, log.read().decode(errors="replace")))


def _size_of(folder: Path) -> int:
    size = 0
    with suppress(OSError):
        for file in folder.rglob("*"):
            size += file.stat().st_size
    return size


def _failure(name: str, log: str) -> str:
    known = downloadable_atlases()
    close = [] if name in known else difflib.get_close_matches(name, known)
    hint = f" The nearest names are {', '.join(close)}." if close else ""
    last_line = (log.strip().splitlines() or ["the download was stopped"])[-1]
    return f"{name} could not be downloaded ({last_line[:200]}). Nothing was installed.{hint}"
