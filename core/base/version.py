"""The program's version, and a hash of the engine that it runs."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

from .app_folders import RESOURCES


@cache
def program_version() -> str:
    """Return the version that pyproject.toml gave when Registra was installed."""
    return version("registra")


@cache
def engine_hash() -> str:
    """Hash the engine's code and shipped models, which can change while the version stays."""
    digest = hashlib.sha256()
    core = RESOURCES.with_name("core")
    files: list[Path] = [*core.rglob("*.py"), *RESOURCES.rglob("*.safetensors")]
    for file in sorted(files, key=Path.as_posix):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]
