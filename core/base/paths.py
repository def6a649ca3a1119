"""Paths as projects and exports store them."""

import os
from pathlib import Path


def absolute(path: str | Path) -> Path:
    """Return an absolute path with no `..`. Links stay links, so a file keeps its given name."""
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


def relative(target: Path, folder: Path) -> Path:
    """Return the way from a folder to a file. On another of Windows's drives, there is none."""
    try:
        return Path(os.path.relpath(target, folder))
    except ValueError:
        return target
