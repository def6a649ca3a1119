"""The retina's boundaries against people's, devices' and synthetic ones, and their speed.

python -m benchmarks.retina_layers [real|spoiled|synthetic|speed]...
python -m benchmarks.retina_layers train OUT SECONDS RATE SEED [START_FROM]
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
    "| B-scans | Count | ILM, px | BM, px | Within 3 px | Doubtful | `ok` and over 6 px off |"
    " Centre, px |\n|---|---|---|---|---|---|---|---|"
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
    """Print a row. The errors count every A-scan, doubtful or not.

    The centre is the worst error in the mean thickness of a B-scan's middle sixth, which stands for
    the central subfield. As there, none is given if over a quarter is doubtful.
    """
    errors, doubtful, wrong, centres = [], [], [], []
    for case in cases:
        found = find_layers(case.pixels[None], case.depth_um)
        misses = np.abs(found.depths[:, 0] - case.truth)
        known = np.isfinite(misses).all(axis=0)
        errors.append(np.nanmean(misses, axis=1))
        doubtful.append(found.doubtful[0, known].mean())
        wrong.append(((misses > 6).any(axis=0) & ~found.doubtful[0])[known].mean())
        middle = known & (np.abs(np.linspace(-6, 6, len(known))) < 1)
        excess = (found.thickness()[0] - np.diff(case.truth, axis=0)[0])[middle]
        if np.isfinite(excess).sum() > 0.75 * len(excess):
            centres.append(abs(np.nanmean(excess)))
    centre = f"{max(centres):.1f}" if centres else ""
    ilm, bm = np.mean(errors, axis=0)
    within = np.mean(np.max(errors, axis=1) <= 3)
    shares = f"{within:.0%} | {np.mean(doubtful):.1%} | {np.mean(wrong):.2%}"
    print(f"| {name} | {len(errors)} | {ilm:.2f} | {bm:.2f} | {shares} | {centre} |")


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


def _lines(case: Case) -> Array:
    """Return a case's boundaries at every A-scan."""
    x = np.arange(case.pixels.shape[1])
    return np.array([np.interp(x, x[np.isfinite(y)], y[np.isfinite(y)]) for y in case.truth])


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
    ilm, bm = _lines(case)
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


def _detached(case: Case, rng: np.random.Generator) -> Case:
    """Lift the retina and its epithelium off Bruch's membrane, over a dim and mottled mound."""
    height, width = case.pixels.shape
    x, rows, (ilm, bm) = np.arange(width), np.arange(-120, height)[:, None], _lines(case)
    usual, away = np.median(bm - ilm), (x / width - rng.uniform(0.4, 0.6)) / rng.uniform(0.1, 0.22)
    lift = rng.uniform(0.4, 1) * usual * (1 - away**2).clip(0) ** 1.5
    split = bm - 0.025 * usual
    at = np.broadcast_arrays(np.where(rows < split, np.minimum(rows + lift, split), rows), x)
    pixels = ndimage.map_coordinates(case.pixels.astype(float), at, order=1, mode="mirror")
    dark, bright = np.percentile(pixels, (15, 99))
    noise = ndimage.gaussian_filter(rng.normal(0, 0.35, pixels.shape), 1)
    mound = dark + (bright - dark) * rng.uniform(0.1, 0.45) * (1 + 2 * noise)
    pixels = np.where((rows < split) & (rows > split - lift), mound, pixels)
    pixels = dark + (pixels - dark) * np.where(rows < split, 1, 1 - 0.5 * lift / usual)
    truth = case.truth + 120 - [lift, 0 * lift]
    return replace(case, pixels=pixels.clip(0, 255).astype(np.uint8), truth=truth)


def overexpose(case: Case, gain: float) -> Case:
    """Brighten a B-scan until its bright layers merge into white."""
    dark, bright = np.percentile(case.pixels, (15, 99))
    pixels = dark + (case.pixels - dark) * gain * (255 - dark) / (bright - dark)
    return replace(case, pixels=pixels.clip(0, 255).astype(np.uint8))


def add_mirror_image(case: Case, rng: np.random.Generator) -> Case:
    """Hang the retina's upside-down image in the vitreous, nearly or quite touching it."""
    ilm, bm = _lines(case)
    pixels = np.pad(case.pixels, ((120, 0), (0, 0)), mode="reflect")
    rows, x = np.arange(len(pixels))[:, None], np.arange(len(ilm))
    gap = np.median(bm - ilm) * (rng.uniform(0.1, 0.8) + rng.uniform(-1, 1) * (x / len(x) - 0.5))
    surface = ndimage.gaussian_filter1d(ilm, 60) + 120 - gap
    at = np.broadcast_arrays(ilm[::-1] + surface - rows, x[::-1])
    ghost, dark = ndimage.map_coordinates(case.pixels, at, order=1), np.percentile(pixels, 15)
    pixels = np.maximum(pixels, dark + (ghost - dark) * rng.uniform(0.5, 1))
    return replace(case, pixels=pixels.astype(np.uint8), truth=case.truth + 120)


def _folded(case: Case, rng: np.random.Generator) -> Case:
    """Let one end rise out of the frame, whose top edge reflects it back in, as a device's does."""
    steep = _tilted(case, rng)
    dark = np.percentile(case.pixels, 15).astype(np.uint8)
    pixels = np.where(np.logical_and.accumulate(steep.pixels == 255), dark, steep.pixels)
    edge = int(np.percentile(_lines(steep)[0], 30))
    kept, above = pixels[edge:].copy(), pixels[:edge][::-1][: len(pixels) - edge]
    kept[: len(above)] = np.maximum(kept[: len(above)], above)
    return replace(case, pixels=kept, truth=steep.truth - edge)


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
        "Lifted off Bruch's membrane": _detached,
        "Overexposed 1.5 times": lambda case, _: overexpose(case, 1.5),
        "Overexposed 2.5 times": lambda case, _: overexpose(case, 2.5),
        "A mirror image in the vitreous": add_mirror_image,
        "Folded over at the frame's top": _folded,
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


def train(out: str, seconds: str, rate: str, seed: str, start: str = "") -> None:
    from registra.core.retina.layers.training import train_layers

    start_from = Path(start) if start else None
    losses = train_layers(Path(out), float(seconds), float(rate), int(seed), start_from)
    print(f"{len(losses)} steps, ending at a loss of {np.mean(losses[-100:]):.3f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (real, spoiled, synthetic, speed)}
    if sys.argv[1:2] == ["train"]:
        train(*sys.argv[2:])
    else:
        for part in sys.argv[1:] or parts:
            parts[part]()
