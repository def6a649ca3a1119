"""CPU time to read a synthetic slide and volume, each beside a bare decode of the same file."""

import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from PIL import Image
from skimage import data

from registra.core.io.images import open_image
from registra.core.io.oct import open_scan

_TILE = 512
_SLIDE = (20_480, 29_696)


def cost(job: Callable[[], object], before: Callable[[], object] = lambda: None) -> str:
    """Give the best of five CPU times, and the peak memory of the arrays."""
    times = []
    for _ in range(5):
        before()
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    before()
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{1000 * min(times):.0f} ms, {peak / 1e6:.0f} MB"


def slides(folder: Path) -> None:
    """Read a 608-megapixel JPEG pyramid of one repeated tile, and its thumbnail."""
    tile = imagecodecs.jpeg8_encode(data.immunohistochemistry())
    slide, thumbnail = folder / "slide.tif", folder / "thumbnail.tif"
    with tifffile.TiffWriter(slide, bigtiff=True) as file:
        for level in range(6):
            height, width = (side >> level for side in _SLIDE)
            file.write(
                iter([bytes(tile)] * -(-height // _TILE) * -(-width // _TILE)),
                shape=(height, width, 3),
                dtype=np.uint8,
                tile=(_TILE, _TILE),
                compression="jpeg",
                subifds=None if level else 5,
                subfiletype=int(level > 0),
            )
    tifffile.imwrite(thumbnail, tifffile.imread(slide, level=4), compression="jpeg")
    print("Slide, to 768 px:", cost(lambda: open_image(slide).read(768)))
    print("Its 1856 px thumbnail, to 768 px:", cost(lambda: open_image(thumbnail).read(768)))
    picture = open_image(slide)
    zoom = (12_000, 9_000, 1366, 768)
    print("A screen at full detail:", cost(lambda: picture.rgb(1366, zoom)))


def volumes(folder: Path) -> None:
    """Read 128 x 650 x 512 voxels as one TIFF, and as a folder of PNG files."""
    volume = np.random.default_rng(0).integers(0, 64, (128, 650, 512), np.uint8)
    stack, frames, other = folder / "volume.tif", folder / "frames", folder / "other.npy"
    tifffile.imwrite(stack, volume)
    frames.mkdir()
    for number, bscan in enumerate(volume):
        Image.fromarray(bscan).save(frames / f"{number}.png", compress_level=1)
    np.save(other, volume[0])

    def forget() -> object:
        return open_scan(other)

    print("Volume as TIFF:", cost(lambda: open_scan(stack), forget))
    print("  tifffile alone:", cost(lambda: tifffile.imread(stack)))
    print("Volume as PNG files:", cost(lambda: open_scan(frames), forget))
    bare = cost(lambda: np.stack([np.asarray(Image.open(file)) for file in frames.iterdir()]))
    print("  Pillow alone:", bare)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        slides(Path(work))
        volumes(Path(work))
