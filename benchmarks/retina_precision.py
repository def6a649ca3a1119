"""How exactly one photograph is laid on another: round loops, and in the area of a lesion.

python -m benchmarks.retina_precision [loops] [areas]
"""

import sys
from itertools import combinations, permutations
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from registra.core.base.types import Array, Points
from registra.core.data.pictures.picture import Picture
from registra.core.data.registration import Registration
from registra.core.data.scan import Scan
from registra.core.geometry.pixels import pixel_grid, rotation
from registra.core.geometry.resampling import interpolate_at
from registra.core.io.images import open_image
from registra.core.retina.images.field import field_mask
from registra.core.retina.images.maps import prepare_maps
from registra.core.retina.registration import register_scan
from registra.core.retina.synthetic.simulation import smooth_noise
from registra.core.workflows.eyes import register_eye

from .retina_cases import DATA, Case, held_out_photographs

_SIDE = 768
_SMALL_LESION = 0.02  # Its radius, as a share of the field: about 0.25 mm.


def loops() -> None:
    """Carry points round every loop of three to six real pictures of one eye."""
    folder, nowhere = DATA / "retina" / "landmark-pairs", np.empty((0, 2))
    paths = sorted(folder.glob("3[248]_*.png"))
    fields = {path: field_mask(open_image(path).read()) for path in paths}
    maps = {}
    for first, second in combinations(paths, 2):
        transform = register_eye(Case("loop", first, second, nowhere, nowhere).eye()).transform
        assert transform is not None
        maps[first, second], maps[second, first] = transform, transform.inverse()
    gaps = []
    every_order = (each for count in range(3, 7) for each in permutations(paths, count))
    for loop in (each for each in every_order if each[0] == min(each) and each[1] < each[-1]):
        start = points = pixel_grid(fields[loop[0]].shape[::-1], (30, 30)).reshape(-1, 2)
        seen = np.ones(len(start), bool)
        for here, there in zip(loop, loop[1:] + loop[:1], strict=True):
            points = maps[here, there](points)
            seen &= interpolate_at(fields[there], points, 0) > 0.5
        gaps.append(np.linalg.norm(points - start, axis=1)[seen])
    every = np.concatenate(gaps)
    mean, most, worst = every.mean(), np.percentile(every, 99.9), every.max()
    print(f"{len(gaps)} loops, px: mean {mean:.2f}, 99.9% within {most:.2f}, worst {worst:.2f}")


class Visit:
    """A synthetic picture of a real retina, with a lesion, through a camera of its own."""

    def __init__(self, retina: Array, radius: float, is_round: bool, rng: Generator) -> None:
        self._middle, self._span = np.divide(retina.shape[::-1], 2), min(retina.shape)
        extent = self._span * (rng.uniform(0.8, 0.95) if is_round else rng.uniform(0.52, 0.62))
        self._linear = extent * rotation(np.radians(rng.uniform(-8, 8)))
        self._centre = self._middle + rng.uniform(-0.03, 0.03, 2) * self._span
        self._barrel, self._tilt = rng.uniform(-0.12, 0.12), rng.uniform(-0.03, 0.03, 2)
        grid = pixel_grid((_SIDE, _SIDE))
        at = self.to_retina(grid)
        image = ndimage.gaussian_filter(interpolate_at(retina, at, 0), rng.uniform(0.4, 1.5))
        away = (at - self._middle) @ (1, 1j) / self._span
        inside = (300 * (radius * _lobes(np.angle(away)) - np.abs(away))).clip(0, 1)
        # Atrophy is pale in colour and black in autofluorescence, and its rim is pigmented.
        level = np.median(image) * rng.choice([0.25, 1.6]) * np.exp(0.1 * _noise(9, rng))
        image = (image + inside * (level - image)) * (1 - 1.2 * inside * (1 - inside))
        image = image ** rng.uniform(0.7, 1.3) * np.exp(0.08 * _noise(200, rng))
        image = 0.5 * image / np.median(image) + rng.uniform(0.002, 0.012) * _noise(1.3, rng)
        if is_round:
            image *= np.linalg.norm(grid - _SIDE / 2, axis=2) < 0.49 * _SIDE
        self.pixels = (255 * image.clip(0, 1)).astype(np.uint8)

    def to_retina(self, points: Points) -> Points:
        at = (points + 0.5) / _SIDE - 0.5
        at = at * (1 + self._barrel * np.square(at).sum(axis=-1) + at @ self._tilt)[..., None]
        return np.asarray(at @ self._linear.T + self._centre)

    def outline(self, radius: float, offset: complex = 0) -> Points:
        """Return a lesion's outline in this picture's pixels."""
        turns = np.linspace(-np.pi, np.pi, 180, endpoint=False)
        away = self._span * (offset + radius * _lobes(turns) * np.exp(1j * turns))
        wanted = self._middle + np.column_stack([away.real, away.imag])
        points = np.full(wanted.shape, _SIDE / 2)
        for _ in range(12):
            points += _SIDE * (wanted - self.to_retina(points)) @ np.linalg.inv(self._linear).T
        return points


def _lobes(turns: Array) -> Array:
    return np.asarray(1 + 0.15 * np.sin(3 * turns) + 0.08 * np.cos(5 * turns))


def _noise(grain: float, rng: Generator) -> Array:
    return smooth_noise((_SIDE, _SIDE), grain, rng)


def _area(outline: Points) -> float:
    x, y = outline.T
    return float(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2)


def follow_lesion(path: Path, is_round: bool, seed: int) -> tuple[Registration, list[float]]:
    """Register two visits. Return the errors in area of the grown lesion, and of small ones."""
    rng = np.random.default_rng(seed)
    retina = open_image(path).read(max_side=1200)[..., 1]
    radius = rng.uniform(0.04, 0.14)
    grown = radius + rng.uniform(0.003, 0.02)
    first, later = (Visit(retina, each, is_round, rng) for each in (radius, grown))
    scan = Scan(en_face=later.pixels / np.float32(255))
    result = register_scan(prepare_maps(scan, Picture.of_array(first.pixels)))
    if result.transform is None:
        return result, []
    lesions = [(grown, 0j), *((_SMALL_LESION, at) for at in (0, 0.1, -0.1, 0.1j, -0.1j))]
    return result, [
        _area(result.transform(later.outline(*lesion))) / _area(first.outline(*lesion)) - 1
        for lesion in lesions
    ]


def areas() -> None:
    print("| Synthetic visits | `ok` | Grown lesion: median, worst | Small ones: median, worst |")
    print("|---|---|---|---|")
    for name, is_round in (("Round fields", True), ("Square, with no border", False)):
        paths, rows = held_out_photographs()[is_round::2], []
        for seed, path in enumerate(paths):
            result, errors = follow_lesion(path, is_round, seed)
            print(path.stem, result.verdict.status, np.round(errors, 3), file=sys.stderr)
            rows += [np.abs(errors)] * (result.verdict.status == "ok")
        parts = np.array(rows)[:, 0], np.array(rows)[:, 1:]
        figures = " | ".join(f"{np.median(each):.1%}, {each.max():.1%}" for each in parts)
        print(f"| {name} | {len(rows)} of {len(paths)} | {figures} |")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("loops", "areas"):
        {"loops": loops, "areas": areas}[name]()
