"""Reads a user's vessel network."""

from functools import lru_cache
from pathlib import Path

from safetensors import SafetensorError

from ..base.errors import InputError
from ..retina.vessels.network import UNet, decode_network
from ..retina.vessels.segmentation import prepare_for_inference, shipped_network


def read_vessel_network(path: Path) -> UNet:
    """Read a network as it was saved, so that it can be trained further."""
    try:
        return decode_network(path.read_bytes())
    except FileNotFoundError as error:
        raise InputError(path, "the vessel weights were not found.") from error
    except (OSError, SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(path, "this is not a vessel network trained by Registra.") from error


def open_vessel_network(path: Path | None = None) -> UNet:
    """Return a user's network or the shipped one, ready to run."""
    if path is None:
        return shipped_network()
    return _open_cached(path, path.stat().st_mtime_ns if path.exists() else 0)


@lru_cache(maxsize=2)
def _open_cached(path: Path, modified: int) -> UNet:
    return prepare_for_inference(read_vessel_network(path))
