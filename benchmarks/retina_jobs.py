"""Hands cases to the peers, with the help that they need and Registra does without.

They get the clearest projection with dark vessels, the right way round and at the right scale,
and a crop of the photograph around the right place.
"""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from registra.core.base.types import Array, Points
from registra.core.geometry.pixels import corners, pixel_grid, resizing, scaled_size
from registra.core.geometry.resampling import interpolate_at
from registra.core.geometry.stages import Affine
from registra.core.retina.images.maps import EyeMaps
from registra.core.retina.images.working_images import WorkingImage
from registra.core.retina.search.pairing import placement_through

from .retina_cases import OUT, Case

PEERS = {
    "sift": "SIFT with RANSAC",
    "elastix": "itk-elastix",
    "retinalysis": "retinalysis-registration",
}


@dataclass(frozen=True)
class Job:
    """A file for `retina_peers.py`, and the way back from its fixed image to the photograph."""

    path: Path
    to_fundus: Affine

    def result(self, peer: str) -> tuple[Points, float]:
        """Return the peer's mapped points in fundus pixels, and its time on the clock."""
        result = np.load(self.path.with_suffix(f".{peer}.npz"))
        return self.to_fundus.forward(result["mapped"]), float(result["seconds"])


def write_job(case: Case, maps: EyeMaps, points: Points, whole: bool = False) -> Job:
    """Prepare a case. With `whole`, the photograph is given as it is, at full size."""
    scan, photo = maps.scan_image, maps.photo
    truth = placement_through(scan, photo, case.sources, case.targets)
    zooms = np.linalg.norm(truth[:2, :2], axis=0)
    size = scaled_size(tuple(zooms * scan.size), 1) if maps.en_faces.is_scanned else scan.size
    to_moving = resizing(scan.size, size).array()
    for axis in np.flatnonzero(np.diag(truth)[:2] < 0):
        to_moving[axis] = -to_moving[axis] + (0, 0, size[axis] - 1)
    moving = interpolate_at(_grey(scan), Affine.of(to_moving).backward(pixel_grid(size)))
    fixed, origin, to_fundus = _grey(photo), np.zeros(2), np.linalg.inv(photo.scaling.array())
    if maps.en_faces.is_scanned:
        middle = Affine.of(truth).forward(corners(scan.size)).mean(axis=0)
        left, top = low = np.maximum(middle - 0.65 * np.array(size), 0).astype(int)
        right, bottom = (middle + 0.65 * np.array(size)).astype(int)
        fixed, origin = fixed[top:bottom, left:right], middle - low - 0.48 * np.array(size)
        to_fundus = to_fundus @ [[1, 0, left], [0, 1, top], [0, 0, 1]]
    path = OUT / "jobs" / f"{case.name}.npz"
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(
        path,
        moving=np.dstack([moving] * 3).astype(np.uint8),
        fixed=maps.picture.rgb() if whole else np.dstack([fixed] * 3).astype(np.uint8),
        origin=origin,
        points=Affine.of(to_moving).forward(scan.from_full(points)),
    )
    return Job(path, Affine.of(np.eye(3) if whole else to_fundus))


def run_peer(python: Path, peer: str, jobs: Sequence[Job]) -> None:
    """Run a peer with the interpreter of its own environment."""
    script = Path(__file__).with_name("retina_peers.py")
    command: list[str | Path] = [python, script, peer, *(job.path for job in jobs)]
    subprocess.run(command, check=True)


def _grey(working: WorkingImage) -> Array:
    low, high = np.percentile(working.image[working.field], (0.2, 99.8))
    return np.asarray(
        working.field * (30 + 220 * np.clip((working.image - low) / (high - low), 0, 1))
    )
