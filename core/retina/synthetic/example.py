"""The built-in example: scikit-image's retina photograph, and a synthetic OCT volume of it."""

from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from skimage import data

from .simulation import KnownWarp, shadow_map, simulate_volume

EXAMPLE_SCAN_MM = (6.0, 6.0)


def example_warp() -> KnownWarp:
    """Return where each A-scan of the example truly lies on its photograph."""
    return KnownWarp.random((384, 128), (690, 690), (660, 660), 5, np.random.default_rng(3))


def write_example(folder: Path) -> tuple[Path, Path]:
    """Write the example's OCT volume and photograph, and return their paths."""
    photograph = data.retina()
    volume = simulate_volume(shadow_map(photograph), example_warp(), 160, np.random.default_rng(0))
    folder.mkdir(parents=True, exist_ok=True)
    oct_path, fundus_path = folder / "synthetic-oct.tif", folder / "example-fundus.png"
    tifffile.imwrite(oct_path, volume, photometric="minisblack")
    Image.fromarray(photograph).save(fundus_path, compress_level=1)
    return oct_path, fundus_path
