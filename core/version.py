"""The program's version, as installed."""

from functools import cache
from importlib.metadata import version


@cache
def program_version() -> str:
    """Return the version that pyproject.toml gave when Registra was installed."""
    return version("registra")
