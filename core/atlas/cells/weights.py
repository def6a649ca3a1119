"""The weights that come with Registra. resources/cells.md is their model card."""

import functools
import hashlib
from importlib.resources import files


def shipped_weights() -> bytes:
    """Return the content of their safetensors file."""
    return files("registra.resources").joinpath("cells.safetensors").read_bytes()


@functools.cache
def shipped_name() -> str:
    """Return what a project records of them."""
    return f"cells {hashlib.sha256(shipped_weights()).hexdigest()[:12]}"
