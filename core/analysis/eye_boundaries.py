"""An eye's boundaries: the file's or found ones, with a person's corrections on top."""

import hashlib
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from ..base.caches import cached_arrays
from ..base.progress import Progress, silent
from ..base.types import Array
from ..data.corrections import Correction
from ..data.scan import Scan
from ..project.eye import Eye
from ..retina.layers import finding
from ..retina.layers.boundaries import Boundaries
from ..retina.layers.corrections import apply_corrections
from ..retina.layers.of_scans import scan_boundaries


def eye_boundaries(eye: Eye, scan: Scan, progress: Progress = silent) -> Boundaries:
    """Return the boundaries in force. Raises `RegistraError` if the scan can show none."""
    return with_corrections(automatic_boundaries(scan, eye.depth_um, progress), eye, scan)


def automatic_boundaries(
    scan: Scan, depth_um: float | None, progress: Progress = silent
) -> Boundaries:
    """Return the boundaries before any correction. Found ones are cached on disk."""
    return scan_boundaries(replace(scan, depth_um=depth_um or scan.depth_um), progress, _find_once)


def with_corrections(automatic: Boundaries, eye: Eye, scan: Scan) -> Boundaries:
    """Replay a person's corrections on the automatic boundaries."""
    assert scan.volume is not None
    return apply_corrections(automatic, fitting_corrections(eye, scan), scan.volume.shape[1])


def fitting_corrections(eye: Eye, scan: Scan) -> list[Correction]:
    """Return the corrections but for those drawn on another crop or another scan."""
    shape = None if scan.volume is None else scan.volume.shape
    return [each for each in eye.layer_corrections if each.scan_shape == shape]


def _find_once(
    volume: Array, depth_um: float | None, use_neighbours: bool, progress: Progress
) -> Boundaries:
    pixels = hashlib.sha256(np.ascontiguousarray(volume).data).hexdigest()
    key = f"layers {_method_hash()} {pixels} {volume.shape} {depth_um} {use_neighbours}"

    def find() -> dict[str, Array]:
        return vars(finding.find_layers(volume, depth_um, use_neighbours, progress))

    return Boundaries(**cached_arrays(key, find, progress))


@cache
def _method_hash() -> str:
    """Hash the finder's code and weights, so that no change to them can meet an old result."""
    code = Path(finding.__file__).parent
    files = [*sorted(code.glob("*.py")), code.parents[2] / "resources" / "layers.safetensors"]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
