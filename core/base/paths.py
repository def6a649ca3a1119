"""Paths as projects and exports store them."""

import os
from pathlib import Path


def absolute(path: str | Path) -> Path:
    """Return an absolute path with no `..`. Links stay links, so a file keeps its given name."""
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


def relative(target: Path, folder: Path) -> Path:
    """Return a file's path relative to a folder, or unchanged if it is on another drive."""
    try:
        return Path(os.path.relpath(target, folder))
    except ValueError:
        return target
