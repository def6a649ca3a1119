"""Fits the retinal status's model on synthetic pairs made from the training photographs.

    python -m benchmarks.retina_calibration measure SEED CPU_SECONDS [hard]
    python -m benchmarks.retina_calibration check
    python -m benchmarks.retina_calibration fit

`measure` adds fits of true and mismatched pairs to a table, each with its true error. With `hard`,
most scans have few vessels, and the wrong starts are worse. `check` prints how the shipped weights
fare on the tables. `fit` prints new weights for core/retina/trust/verdict.py, and how they fare on
photographs left out in turn.
"""

import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from itertools import cycle, pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator
from PIL import Image
from scipy import ndimage
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

from registra.core.base.compute import one_thread
from registra.core.base.errors import FitError
from registra.core.base.progress import silent
from registra.core.base.types import Array
from registra.core.data.pictures.picture import Picture
from registra.core.data.scan import Scan
from registra.core.geometry.pixels import pixel_grid, scaled_size
from registra.core.geometry.resampling import interpolate_at, resize_image
from registra.core.retina.images.en_faces import EnFaces
from registra.core.retina.images.field import field_diameter
from registra.core.retina.images.working_images import WorkingImage
from registra.core.retina.search.global_search import SearchRange
from registra.core.retina.search.pairing import (
    ImagePair,
    Pairing,
    fit_placement,
    pair,
    placement_through,
    plan_search,
)
from registra.core.retina.synthetic.simulation import KnownWarp, smooth_noise
from registra.core.retina.trust.verdict import TERMS, FitQuality
from registra.core.retina.vessels.segmentation import shipped_network

from .retina_cases import DATA, OUT

_FIELD_UM = {"hrf": 13_000, "chase": 9_000}
_ACCURATE_UM, _NEARBY_UM = 100, 600
_SCANS_EACH = 4
_TURNS = (-8, 0, 8, 172, 180, 188)


def _between(low: float, high: float, rng: Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _patches(shape: tuple[int, ...], rng: Generator, is_hard: bool = False) -> Array:
    """Return soft patches, from 0 to 1, over up to half of an image, or over most of it."""
    relief = smooth_noise(shape, max(shape) / 5, rng)
    return np.clip(3 * (relief - (rng.uniform(-1.5, 0.5) if is_hard else rng.uniform(0, 3))), 0, 1)


def _photograph(path: Path, rng: Generator) -> tuple[WorkingImage, Array]:
    """Return a photograph with haze, noise and opaque patches, and its labelled vessels."""
    image = Image.open(path)
    size = scaled_size(image.size, rng.uniform(600, 850) / min(image.size))
    green = resize_image(np.asarray(image)[..., 1], size)
    label = np.asarray(Image.open(path.parents[1] / "labels" / f"{path.stem}.png").convert("L"))
    inside = ndimage.minimum_filter(resize_image(np.asarray(image)[..., 0], size), 9) > 15
    veil = ndimage.gaussian_filter(green * inside, 12) / (
        ndimage.gaussian_filter(1.0 * inside, 12) + 1e-3
    )
    clear = _between(0.2, 1, rng) * (1 - _patches(green.shape, rng))
    green = veil + clear * (ndimage.gaussian_filter(green, _between(0.3, 2.5, rng)) - veil)
    green = inside * (green + _between(0.2, 2, rng) * smooth_noise(green.shape, 1.3, rng))
    picture = Picture.of_array(green.clip(0, 255).round().astype(np.uint8))
    return WorkingImage.of_picture(picture, shipped_network()), resize_image(label > 0, size)


def _scan(
    label: Array, diameter: float, rng: Generator, is_hard: bool
) -> tuple[EnFaces, KnownWarp]:
    """Draw an en face image with faint and missing vessels, and false ones from elsewhere."""
    share, aspect = _between(0.2, 1, rng), rng.choice([1, 1, 1, 0.75, 0.5])
    size = 384, int(rng.choice([25, 49, 61, 128, 128, 128, 256, 384]))
    extent = share * diameter * np.sqrt([1 / aspect, aspect]) * (1, rng.choice([-1, 1]))
    centre = np.divide(label.shape[::-1], 2) + rng.normal(0, 0.12 * diameter, 2)
    bend, jump = _between(0.002, 0.03, rng), rng.choice([0, 0, 0.02, 0.02, 0.06])
    warp = KnownWarp.random(
        size, tuple(centre), tuple(extent), rng.uniform(-10, 10), rng, bend, jump
    )
    shadows = ndimage.gaussian_filter(label, _between(0.5, 2.5, rng)) ** rng.uniform(1, 2)
    true, false = (interpolate_at(each, warp(pixel_grid(size)), 0) for each in (shadows, shadows.T))
    hidden = resize_image(_patches((96, 96), rng, is_hard), size)
    shadows = true * (1 - hidden) + false * hidden * (rng.random() < (0.2 if is_hard else 0.5))
    tissue = sum(0.03 * resize_image(smooth_noise((192, 192), px, rng), size) for px in (2, 5, 14))
    speckle = _between(0.01, 0.1, rng) * rng.standard_normal(shadows.shape)
    en_face = 0.5 * np.exp(tissue + speckle - _between(0.15, 0.6, rng) * shadows)
    scan = Scan(en_face=en_face.clip(0, 1).astype(np.float32))
    return EnFaces(scan, (6, 6 * aspect), shipped_network()), warp


def _fits(
    photo: WorkingImage, label: Array, other: WorkingImage, rng: Generator, is_hard: bool
) -> Iterator[tuple[Pairing, KnownWarp | None, bool]]:
    """Yield fits of scans from a search, from a start that is partly wrong, and on another eye.

    Each comes with its true warp, if it has one, and whether it was searched for.
    """
    diameter = field_diameter(photo.field) / photo.scaling.matrix[0][0]
    for number in range(_SCANS_EACH):
        en_faces, warp = _scan(label, diameter, rng, is_hard and number > 0)
        scan = en_faces.prepare("auto")
        images = ImagePair(partial(en_faces.prepare, "auto"), photo, en_faces.aspects, True)
        shares = np.sqrt(abs(np.linalg.det(warp.linear))) / diameter * np.geomspace(0.75, 1.3, 8)
        points = pixel_grid(warp.size, (5, 5)).reshape(-1, 2)
        pivot, stretch = (
            points[rng.integers(25)],
            1 + rng.uniform(-0.12, 0.12, 2) * (1 + 1.5 * is_hard),
        )
        start = placement_through(scan, photo, points, warp(pivot + stretch * (points - pivot)))
        with suppress(FitError):
            yield pair([(images, SearchRange(_TURNS, images.aspects, shares))], silent), warp, True
            yield fit_placement(images, start, silent), warp, False
            if number % 2 or is_hard:
                rounds = list(plan_search([replace(images, photo=other)]))
                yield pair([rounds[rng.integers(len(rounds))]], silent), None, True
    pictures = ImagePair.of_pictures(photo, other)
    with suppress(FitError):
        among = SearchRange(_TURNS, pictures.aspects, np.geomspace(0.7, 1.4, 10))
        yield pair([(pictures, among)], silent), None, True


@one_thread()
def _measure(seed: int, seconds: float, is_hard: bool) -> None:
    rng, end = np.random.default_rng(seed), time.process_time() + seconds
    # Each is mismatched with the one before, so CHASE gives fellow eyes. Its first 8 children and
    # HRF's last 3 numbers are left for the accuracy benchmark.
    chase, hrf = (sorted(DATA.glob(f"vessels/{name}/images/*")) for name in ("chase", "hrf"))
    rows, other = [], _photograph(hrf[0], rng)[0]
    for path in cycle(rng.permutation(np.array([*chase[16:], *hrf[2:36]]).reshape(-1, 2)).ravel()):
        photo, label = _photograph(path, rng)
        diameter = field_diameter(photo.field) / photo.scaling.matrix[0][0]
        for found, warp, searched in _fits(photo, label, other, rng, is_hard):
            error = np.inf
            if warp:
                points = pixel_grid(warp.size, (24, warp.size[1])).reshape(-1, 2)
                points = points[photo.covers(warp(points))]
                error = np.linalg.norm(found.transform()(points) - warp(points), axis=1).mean()
            error_um = error * _FIELD_UM[path.parents[1].name] / diameter
            rows.append(
                {"photograph": path.stem, "error_um": error_um, "searched": searched}
                | asdict(found.quality)
            )
            OUT.mkdir(parents=True, exist_ok=True)
            pd.DataFrame(rows).to_csv(OUT / f"calibration-{seed}.csv", index=False)
            if time.process_time() > end:
                return
        other = photo


def _read_tables() -> tuple[pd.DataFrame, list[FitQuality]]:
    table = pd.concat(map(pd.read_csv, OUT.glob("calibration-*.csv")), ignore_index=True)
    return table, [FitQuality(**row) for row in table.iloc[:, 3:].to_dict("records")]


def _fit() -> None:
    table, qualities = _read_tables()
    measures = np.array([[getattr(each, name) for name in TERMS] for each in qualities])
    is_near, is_accurate = (table["error_um"].to_numpy() < um for um in (_NEARBY_UM, _ACCURATE_UM))
    usual, spread = np.median(measures[is_accurate], axis=0).round(3), measures.std(axis=0)
    inputs = (measures - usual) / spread

    def fit_both(rows: Array) -> list[LogisticRegression]:
        # A fit that started near the truth says nothing about finding the place.
        searched, near = rows[table["searched"][rows]], rows[is_near[rows]]
        stages = (inputs[searched], is_near[searched]), (inputs[near], is_accurate[near])
        return [LogisticRegression(C=5).fit(*stage) for stage in stages]

    models = fit_both(np.arange(len(table)))
    print("INTERCEPTS =", ", ".join(f"{model.intercept_[0]:.2f}" for model in models))
    for name, *row in zip(TERMS, usual, *(m.coef_[0] / spread for m in models), strict=True):
        print(name, ", ".join(f"{value:.3g}" for value in row))
    chances = np.zeros(len(table))
    for used, left_out in GroupKFold(8).split(inputs, groups=table["photograph"]):
        each = [model.predict_proba(inputs[left_out])[:, 1] for model in fit_both(used)]
        chances[left_out] = np.prod(each, axis=0)
    _print_reliability(chances, table["error_um"].to_numpy())


def _print_reliability(chances: Array, errors_um: Array) -> None:
    is_near, is_accurate = errors_um < _NEARBY_UM, errors_um < _ACCURATE_UM
    print("| Chance given | Fits | Mean chance | Within 100 µm | Wrong eye or place |")
    print("|---|---|---|---|---|")
    for low, high in pairwise((0, 0.1, 0.5, 0.9, 0.98, 1)):
        chosen = (low < chances) & (chances <= high)
        shares = f"{chances[chosen].mean():.0%} | {is_accurate[chosen].mean():.0%}"
        print(f"| {low} to {high} | {chosen.sum()} | {shares} | {(~is_near[chosen]).sum()} |")


def main() -> None:
    if sys.argv[1] == "measure":
        _measure(int(sys.argv[2]), float(sys.argv[3]), "hard" in sys.argv)
    elif sys.argv[1] == "check":
        table, qualities = _read_tables()
        chances = np.array([each.chance_of_accuracy for each in qualities])
        _print_reliability(chances, table["error_um"].to_numpy())
    else:
        _fit()


if __name__ == "__main__":
    main()
