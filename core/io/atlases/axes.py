"""The anatomical axes that a user has given an atlas, kept in Registra's own data folder."""

from contextlib import suppress
from pathlib import Path

from ...base.app_folders import data_folder
from ...base.atomic import write_atomically
from ...base.errors import InputError, RegistraError


def check_axes(axes: str) -> str:
    """Return three letters that say where each array axis starts, such as `asr`, or refuse them."""
    letters = axes.strip().lower()
    if len(letters) != 3 or not all(set(letters) & set(pair) for pair in ("ap", "si", "lr")):
        raise RegistraError(
            f'"{axes}" does not name three axes. Give one letter for where each starts: '
            "a or p (anterior, posterior), s or i (superior, inferior), and l or r, such as asr."
        )
    return letters


def stored_axes(digest: str) -> str | None:
    """Return the axes that were stored for the atlas whose voxels have this digest, if any."""
    with suppress(OSError, UnicodeError, RegistraError):
        return check_axes(_path(digest).read_text("ascii"))
    return None


def store_axes(digest: str, axes: str | None) -> None:
    """Store an atlas's axes, or with None forget them."""
    path = _path(digest)
    try:
        if axes is None:
            path.unlink(missing_ok=True)
        else:
            letters = check_axes(axes)
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, letters.encode())
    except OSError as error:
        raise InputError(path, f"the axes could not be saved ({error.strerror}).") from error


def _path(digest: str) -> Path:
    return data_folder() / "axes" / f"{digest}.txt"
