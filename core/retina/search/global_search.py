"""The global search for a scan on a photograph: position, scale, rotation, flip and aspect.

Vessels become fields of doubled-angle direction vectors, which are correlated at every position
at once by FFT. The best placements at each scale are then polished, and ranked by how much
better than chance their vessels coincide.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

import numpy as np
import torch
from scipy import ndimage

from ...base.compute import helpers
from ...base.progress import Progress
from ...base.types import Array, Points
from ...geometry.pixels import pixel_grid, rotation
from ...geometry.stages import Affine
from ..images.field import field_diameter
from ..images.working_images import WorkingImage
from ..vessels.centrelines import Centrelines

_GRIDS = (64, 96, 128, 160, 192, 256, 320, 384)
_COARSE_CELLS = 0.64
_BATCH_CELLS = 400_000


@dataclass(frozen=True, eq=False)
class SearchRange:
    """The placements to try, each at every position and both ways up.

    Attributes
    ----------
    turns
        In degrees.
    aspects
        The scan's height over its width.
    shares
        The scan's side, as a share of the photograph's field, ascending.
    is_coarse
        Whether to use larger cells, which allow steps half as large again in all three.
    """

    turns: Sequence[int]
    aspects: Sequence[float]
    shares: Array
    is_coarse: bool = False


@dataclass(frozen=True, eq=False)
class RoughPlacement:
    """A 3 x 3 matrix from the scan's working image to the photograph's, and its score."""

    matrix: Array
    score: float


def search(
    scan: WorkingImage, photo: WorkingImage, among: SearchRange, progress: Progress
) -> RoughPlacement:
    """Return the best placement in a range."""
    shares, stretches = (
        among.shares.tolist(),
        np.multiply(among.aspects, scan.size[0] / scan.size[1]),
    )
    shapes = np.array(
        [
            rotation(np.radians(turn)) @ np.diag([flip / np.sqrt(stretch), np.sqrt(stretch)])
            for stretch in stretches
            for turn in among.turns
            for flip in (1, -1)
        ]
    )
    side, centre = np.sqrt(np.prod(scan.size)), (np.array(scan.size) - 1) / 2
    diameter = field_diameter(photo.field)
    low, high = photo.lines.points.min(axis=0), photo.lines.points.max(axis=0)
    keep = 3 + len(shapes) // (10 if among.is_coarse else 25)
    lines = scan.lines.thin(1200 if among.is_coarse else 2500)

    def layout(share: float) -> tuple[int, int]:
        cells = 44 if share < 0.3 else 52 if share < 0.6 else 64 if share < 1.2 else 104
        cells = round(_COARSE_CELLS * cells) if among.is_coarse else cells
        needed = cells / share * (high - low).max() / diameter + 0.7 * cells
        return cells, next((grid for grid in _GRIDS if grid >= needed), _GRIDS[-1])

    def placements(cells: int, grid: int, alike: list[float]) -> list[Array]:
        cell_px = [share * diameter / cells for share in alike]
        scenes = [_photo_spectrum(photo.lines, px, cells, grid) for px in cell_px]
        scores, peaks = _best_shifts(lines, centre, shapes * cells / side, scenes, grid)
        found = []
        for px, score, peak in zip(cell_px, scores, peaks, strict=True):
            for best in np.argsort(-score)[:keep]:
                linear = shapes[best] * px * cells / side
                shift = (np.array(np.divmod(peak[best], grid)[::-1]) - grid // 2) * px
                matrix = np.eye(3)
                matrix[:2] = np.column_stack([linear, (low + high) / 2 + shift - linear @ centre])
                found.append(matrix)
        return found

    matrices: list[Array] = []
    with helpers(2) as pool:
        parts = [
            pool.submit(placements, *key, list(alike)) for key, alike in groupby(shares, layout)
        ]
        for part in parts:
            progress(len(matrices) / (keep * len(shares)), "Searching the photograph")
            matrices += part.result()
    rough = np.array(matrices)
    if among.is_coarse:
        rough = _polish(scan.lines.thin(250), scan, photo, rough, (10, 8))
    return _refine_shape(scan, photo, _best(scan, photo, rough))


def search_near(
    scan: WorkingImage, photo: WorkingImage, matrix: Array, progress: Progress
) -> RoughPlacement:
    """Return the best placement within about a tenth of the scan of a rough one."""
    progress(0, "Starting from the given position")
    middle = (np.array(scan.size) - 1) / 2
    shifts = (pixel_grid((5, 5)).reshape(-1, 2) - 2) * 0.04 * np.sqrt(np.prod(scan.size))
    changes = [zoom * np.eye(2) for zoom in (0.92, 1, 1.08)]
    changes += [rotation(turn) for turn in np.radians([-5, 5])]
    nudges = [_affine_about(middle, change, shift) for shift in shifts for change in changes]
    return _refine_shape(scan, photo, _best(scan, photo, matrix @ np.array(nudges)))


def _affine_about(pivot: Points, linear: Array, shift: Points | float = 0) -> Array:
    return Affine.of(np.column_stack([linear, pivot + shift - linear @ pivot])).array()


def _refine_shape(scan: WorkingImage, photo: WorkingImage, found: RoughPlacement) -> RoughPlacement:
    """Try other shapes about the vessels that match: a wrong aspect fits one part of a scan."""
    lines = scan.lines.thin(900)
    changes = [
        np.diag([1, f])[::way, ::way] for f in np.geomspace(0.7, 1.43, 13) for way in (1, -1)
    ]
    changes += [
        zoom * rotation(turn) for zoom in (0.93, 1, 1.07) for turn in np.radians([-4, 0, 4])
    ]
    for _ in range(3):
        linear = found.matrix[:2, :2].T
        matches = photo.index.match(
            lines.points @ linear + found.matrix[:2, 2], lines.tangents @ linear
        )
        hits = lines.weights * matches.hits(_zooms(found.matrix[None])[0]) + 1e-9
        pivot = np.average(lines.points, axis=0, weights=hits)
        other = _best(
            scan, photo, found.matrix @ np.array([_affine_about(pivot, c) for c in changes]), 5
        )
        if other.score < 1.1 * found.score:
            return max(found, other, key=lambda candidate: candidate.score)
        found = other
    return found


def _best(
    scan: WorkingImage, photo: WorkingImage, matrices: Array, finalists: int = 12
) -> RoughPlacement:
    """Polish (n, 3, 3) rough placements on a few points, then the better ones on more."""
    for count, reaches in ((250, (7, 5, 4, 3)), (900, (5, 4, 3, 2.5, 2))):
        lines = scan.lines.thin(count)
        matrices = _polish(lines, scan, photo, matrices, reaches)
        scores = _score_placements(lines, photo, matrices, reaches[-1])
        matrices = matrices[np.argsort(-scores)[:finalists]]
    return RoughPlacement(matrices[0], float(scores.max() * np.sqrt(len(scan.lines) / len(lines))))


def _directions(lines: Centrelines, origin: Points, linear: Array, grid: int, at: int) -> Array:
    """Return (maps, 2, grid, grid) direction fields of the lines, under each linear map."""
    cells = np.rint((lines.points - origin) @ linear.transpose(0, 2, 1)).astype(int) + at
    along = lines.tangents @ linear.transpose(0, 2, 1)
    x, y = along[..., 0], along[..., 1]
    # Wide vessels are the likeliest to show in both images.
    weights = lines.weights * np.sqrt(np.minimum(lines.widths, 8)) / np.hypot(x, y)
    index = (np.arange(len(linear))[:, None] * grid + cells[..., 1] % grid) * grid
    index += cells[..., 0] % grid
    fields = [
        np.bincount(index.ravel(), (weights * part).ravel(), len(linear) * grid**2)
        for part in (x * x - y * y, 2 * x * y)
    ]
    return np.stack([f.reshape(-1, grid, grid) for f in fields], axis=1, dtype=np.float32)


@lru_cache(maxsize=64)
def _photo_spectrum(
    lines: Centrelines, cell_px: float, cells: int, grid: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the photograph's spectrum, and the factor that normalises each position's score."""
    middle = (lines.points.min(axis=0) + lines.points.max(axis=0)) / 2
    field = _directions(lines, middle, np.eye(2)[None] / cell_px, grid, grid // 2)[0]
    field = ndimage.gaussian_filter(field, (0, 0.9, 0.9), truncate=3)
    # Even out the density, so that the crowded disc does not outweigh the macula.
    energy = ndimage.uniform_filter(np.square(field).sum(axis=0), 11)
    field /= np.sqrt(energy + energy[energy > 1e-9].mean())
    energy = ndimage.uniform_filter(np.square(field).sum(axis=0), cells, mode="wrap")
    norm = 1 / np.sqrt(energy + 0.2 * energy.max())
    field = ndimage.gaussian_filter(field, (0, 0.8, 0.8), truncate=3)
    return torch.fft.rfft2(torch.from_numpy(field)), torch.from_numpy(norm)


def _best_shifts(
    lines: Centrelines,
    centre: Points,
    shapes: Array,
    scenes: Sequence[tuple[torch.Tensor, torch.Tensor]],
    grid: int,
) -> tuple[Array, Array]:
    """Return the (scenes, shapes) best scores, and the flat index of the position of each."""
    scores, peaks = np.zeros((len(scenes), len(shapes))), np.zeros((len(scenes), len(shapes)), int)
    batch = max(1, _BATCH_CELLS // grid**2)
    for start in range(0, len(shapes), batch):
        part = slice(start, start + batch)
        templates = torch.from_numpy(_directions(lines, centre, shapes[part], grid, 0))
        spectra = torch.fft.rfft2(templates).conj_physical_()
        for index, (spectrum, norm) in enumerate(scenes):
            product = torch.addcmul(spectra[:, 0] * spectrum[0], spectra[:, 1], spectrum[1])
            match = torch.fft.irfft2(product, (grid, grid)).mul_(norm).flatten(1).numpy()
            peaks[index, part] = match.argmax(axis=1)
            scores[index, part] = match[np.arange(len(match)), peaks[index, part]]
    return scores, peaks


def _zooms(matrices: Array) -> Array:
    return np.asarray(np.sqrt(np.abs(np.linalg.det(matrices)))[:, None])


def _polish(
    lines: Centrelines,
    scan: WorkingImage,
    photo: WorkingImage,
    matrices: Array,
    reaches: Sequence[float],
) -> Array:
    """Improve each affine placement by robust point-to-line matching."""
    side, centre = np.sqrt(np.prod(scan.size)), (np.array(scan.size) - 1) / 2
    normalise = np.array([[1, 0, -centre[0]], [0, 1, -centre[1]], [0, 0, side]]) / side
    terms = np.column_stack([lines.points, np.ones(len(lines))]) @ normalise.T
    start = (matrices @ np.linalg.inv(normalise))[:, :2]
    maps, zooms = start, _zooms(matrices)
    # Without a penalty for leaving the start, a scan can shrink onto a crowded patch.
    stiffness = np.diag([1, 1, 0.1] * 2) * 0.003 * lines.weights.sum()
    for reach in reaches:
        matches = photo.index.match(
            terms @ maps.transpose(0, 2, 1), lines.tangents @ maps[..., :2].transpose(0, 2, 1)
        )
        weights = lines.weights * matches.hits(reach * zooms)
        design = (matches.normals[..., None] * terms[:, None]).reshape(len(maps), -1, 6)
        wanted = (matches.normals * (matches.targets - terms @ start.transpose(0, 2, 1))).sum(2)
        weighted = (design * weights[..., None]).transpose(0, 2, 1)
        step = np.linalg.solve(weighted @ design + stiffness, weighted @ wanted[..., None])
        maps = start + step.reshape(-1, 2, 3)
    polished = matrices.copy()
    polished[:, :2] = maps @ normalise
    return polished


def _score_placements(
    lines: Centrelines, photo: WorkingImage, matrices: Array, reach: float
) -> Array:
    """Return the vessel hits beyond chance, in units of their spread under a wrong placement."""
    linear = matrices[:, :2, :2].transpose(0, 2, 1)
    points, tangents = lines.points @ linear + matrices[:, None, :2, 2], lines.tangents @ linear
    zooms = _zooms(matrices)
    tolerance = reach * np.maximum(zooms, 0.5)
    matches = photo.index.match(points, tangents)
    weights = lines.weights * matches.inside
    chance = photo.index.chance(points, tangents, tolerance, 4)
    excess = (weights * (matches.hits(tolerance) - chance)).sum(axis=1)
    spread = (weights**2 * (chance + 0.05)).sum(axis=1) + 0.02 * np.square(lines.weights).sum()
    scores: Array = excess / np.sqrt(spread) * np.sqrt(np.minimum(zooms[:, 0], 1))
    return scores
