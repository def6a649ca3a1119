"""The built-in example: scikit-image's retina photograph, and a synthetic OCT volume of it."""

from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from scipy import ndimage
from skimage import data

from .simulation import KnownWarp, simulate_volume

EXAMPLE_SCAN_MM = (6.0, 6.0)


def example_warp() -> KnownWarp:
    """Return where each A-scan of the example truly lies on its photograph."""
    return KnownWarp.random((384, 128), (690, 690), (660, 660), 5, np.random.default_rng(3))


def write_example(folder: Path) -> tuple[Path, Path]:
    """Write the example's OCT volume and photograph, and return their paths."""
    photograph = data.retina()
    green = ndimage.gaussian_filter(photograph[..., 1].astype(np.float32), 1.5)
    # A closing fills in the vessels, so the example owes nothing to the network that it tests.
    vessels = np.clip(6 * (1 - green / (ndimage.grey_closing(green, 23) + 1)), 0, 1)
    volume = simulate_volume(vessels, example_warp(), 160, np.random.default_rng(0))
    folder.mkdir(parents=True, exist_ok=True)
    oct_path, fundus_path = folder / "synthetic-oct.tif", folder / "example-fundus.png"
    tifffile.imwrite(oct_path, volume, photometric="minisblack")
    Image.fromarray(photograph).save(fundus_path, compress_level=1)
    return oct_path, fundus_path
