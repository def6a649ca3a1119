"""The retina's boundaries against people's, devices' and synthetic ones, and their speed.

python -m benchmarks.retina_layers [real|spoiled|synthetic|speed]...
python -m benchmarks.retina_layers train OUT SECONDS FIRST_RATE LAST_RATE SEED [START_FROM]
"""

import csv
import io
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from registra.core.base.types import Array
from registra.core.io.oct import open_scan
from registra.core.retina.layers.finding import find_layers, survey_layers
from registra.core.retina.layers.phantom import draw_bscan
from registra.core.retina.layers.tones import resize

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
_HEADER = (
    "| B-scans | Count | ILM, px | BM, px | Within 3 px | Doubtful | `ok` and over 6 px off |\n"
    "|---|---|---|---|---|---|---|"
)


@dataclass(frozen=True, eq=False)
class Case:
    """A B-scan and its two boundaries as (2, A-scan), with NaN where they are not known."""

    pixels: Array
    truth: Array
    depth_um: float | None = None


def labelled_by_people() -> Iterator[Case]:
    folder = DATA / "retina" / "layers"
    with (folder / "boundaries.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    for path in sorted((folder / "images").iterdir()):
        pixels = np.asarray(Image.open(path).convert("L"))
        truth = np.full((2, pixels.shape[1]), np.nan)
        for row in (row for row in rows if row["file"] == path.name):
            truth[:, int(row["x"])] = float(row["ilm"]), float(row["bm"])
        yield Case(pixels, truth)


def labelled_by_devices() -> Iterator[Case]:
    for name in ("Linescan_1", "Peripapillary_1", "circle"):
        scan = open_scan(DATA / "formats" / "heidelberg" / f"{name}.vol")
        assert scan.volume is not None
        truth = np.array([scan.layers["ILM"][0], scan.layers["BM"][0]])
        yield Case(scan.volume[0], truth, scan.depth_um)


def report(name: str, cases: Iterable[Case]) -> None:
    """Print a row. The errors count every A-scan, doubtful or not."""
    errors, doubtful, wrong = [], [], []
    for case in cases:
        found = find_layers(case.pixels[None], case.depth_um)
        misses = np.abs(found.depths[:, 0] - case.truth)
        known = np.isfinite(misses).all(axis=0)
        errors.append(np.nanmean(misses, axis=1))
        doubtful.append(found.doubtful[0, known].mean())
        wrong.append(((misses > 6).any(axis=0) & ~found.doubtful[0])[known].mean())
    ilm, bm = np.mean(errors, axis=0)
    within = np.mean(np.max(errors, axis=1) <= 3)
    shares = f"{within:.0%} | {np.mean(doubtful):.1%} | {np.mean(wrong):.2%}"
    print(f"| {name} | {len(errors)} | {ilm:.2f} | {bm:.2f} | {shares} |")


def real() -> None:
    print(_HEADER)
    report("Cirrus, against people", labelled_by_people())
    report("Spectralis, against the device", devices := list(labelled_by_devices()))
    line = devices[0]  # It passes through the fovea, with an A-scan every 11.8 µm.
    assert line.depth_um
    theirs = (line.truth[1] - line.truth[0]) * line.depth_um
    ours = find_layers(line.pixels[None], line.depth_um).thickness()[0] * line.depth_um
    distances = np.abs(np.arange(len(theirs)) - 300 - np.nanargmin(theirs[300:470])) * 11.82
    means = [
        np.average(each[distances < 500], weights=distances[distances < 500])
        for each in (ours, theirs)
    ]
    print("Central subfield along the line scan: {:.1f} µm, the device's {:.1f}".format(*means))


def _tilted(case: Case, rng: np.random.Generator) -> Case:
    height, width = case.pixels.shape
    shifts = np.rint(np.linspace(0, 0.3 * width, width)[:: rng.choice([-1, 1])]).astype(int)
    pixels = np.full((height + shifts.max(), width), 255, np.uint8)
    pixels[np.arange(height)[:, None] + shifts, np.arange(width)] = case.pixels
    return replace(case, pixels=pixels, truth=case.truth + shifts)


def _faint(case: Case, rng: np.random.Generator) -> Case:
    noise = ndimage.gaussian_filter(rng.normal(0, 35, case.pixels.shape), 0.6)
    return replace(case, pixels=(0.3 * case.pixels + 40 + noise).clip(0, 255).astype(np.uint8))


def _shadowed(case: Case, rng: np.random.Generator) -> Case:
    height, width = case.pixels.shape
    light = np.ones(width)
    for start in rng.integers(width, size=5):
        light[start : start + rng.integers(8, 40)] = 0.25
    known = np.flatnonzero(np.isfinite(case.truth[0]))
    below = (
        np.arange(height)[:, None] > np.interp(np.arange(width), known, case.truth[0, known]) + 15
    )
    return replace(case, pixels=np.where(below, case.pixels * light, case.pixels).astype(np.uint8))


def _swollen(case: Case, rng: np.random.Generator) -> Case:
    """Stretch the middle of the retina to about twice its thickness, and put cysts in it."""
    height, width = case.pixels.shape
    x, rows = np.arange(width), np.arange(-120, height)[:, None]
    ilm, bm = (np.interp(x, x[np.isfinite(line)], line[np.isfinite(line)]) for line in case.truth)
    lift = np.median(bm - ilm) * np.exp(-np.square((x / width - rng.uniform(0.4, 0.6)) / 0.17))
    top, bottom = ilm + 0.2 * (bm - ilm) - lift, bm - 0.3 * (bm - ilm)
    along = (bottom - rows) / (bottom - top)
    at = np.broadcast_arrays(rows + lift * along.clip(0, 1), x)
    pixels = ndimage.map_coordinates(case.pixels, at, order=1, mode="mirror")
    blobs = ndimage.gaussian_filter(rng.normal(size=pixels.shape), (14, 8))
    cysts = (blobs / blobs.std() > 1.5 - 2 * lift / lift.max()) & (np.abs(along - 0.5) < 0.45)
    pixels = np.where(cysts & (lift > 15), pixels // 4 + np.percentile(pixels, 10), pixels)
    truth = case.truth + 120 - [lift, 0 * lift]
    return replace(case, pixels=pixels.astype(np.uint8), truth=truth)


def _compressed(case: Case, rng: np.random.Generator) -> Case:
    dark = (255 * (case.pixels / 255) ** 2).astype(np.uint8)
    Image.fromarray(dark).save(file := io.BytesIO(), "JPEG", quality=25)
    return replace(case, pixels=np.asarray(Image.open(file)))


def spoiled() -> None:
    ways: dict[str, Callable[[Case, np.random.Generator], Case]] = {
        "Tilted by 17°, with white wedges": _tilted,
        "Low signal": _faint,
        "Shadows": _shadowed,
        "Stretched, with cysts": _swollen,
        "Darkened, JPEG at quality 25": _compressed,
        "Black on white": lambda case, _: replace(case, pixels=255 - case.pixels),
    }
    cases = [
        replace(each, depth_um=None) for each in (*labelled_by_people(), *labelled_by_devices())
    ]
    print(_HEADER)
    for name, spoil in ways.items():
        rng = np.random.default_rng(0)
        report(name, (spoil(case, rng) for case in cases))


def synthetic() -> None:
    print(_HEADER)
    for name, disease in (("Synthetic, healthy", 0), ("Synthetic, diseased", 1)):
        rng = np.random.default_rng(1000)
        drawn = [draw_bscan(rng, (496, 512), 3.9, disease) for _ in range(40)]
        report(name, (Case(one.pixels, np.where(one.exists, one.depths, np.nan)) for one in drawn))


def speed() -> None:
    volume = open_scan(DATA / "retina" / "spectralis" / "bscans").volume
    assert volume is not None
    volume = np.array([resize(bscan, 650, 512) for bscan in volume[:128]])
    find_layers(volume[:1])
    jobs: dict[str, Callable[[], object]] = {
        "find_layers": lambda: find_layers(volume, use_neighbours=True),
        "survey_layers": lambda: survey_layers(volume),
    }
    for name, job in jobs.items():
        wall, cpu = time.perf_counter(), time.process_time()
        job()
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(f"{name}, 128 x 650 x 512: {wall:.2f} s, {cpu:.2f} CPU-seconds")


def train(out: str, seconds: str, first: str, last: str, seed: str, start: str = "") -> None:
    from registra.core.retina.layers.training import train_layers

    rates, start_from = (float(first), float(last)), Path(start) if start else None
    losses = train_layers(Path(out), float(seconds), rates, int(seed), start_from)
    print(f"{len(losses)} steps, ending at a loss of {np.mean(losses[-100:]):.3f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (real, spoiled, synthetic, speed)}
    if sys.argv[1:2] == ["train"]:
        train(*sys.argv[2:])
    else:
        for part in sys.argv[1:] or parts:
            parts[part]()
