"""Placing a macular scan that shows too few vessels for the global search.

The patient looks at the middle of such a scan, so it lies near the fovea, upright or flipped. That
leaves so few placements that faint evidence can choose among them: the dark fovea, lesions and
other texture, and what vessels there are.
"""

import numpy as np
from scipy import fft, ndimage

from ...base.types import XY, Array, Points
from ...geometry.pixels import pixel_grid, rotation
from ...geometry.resampling import interpolate_at
from ..images.field import field_diameter
from ..images.working_images import WorkingImage
from .global_search import RoughPlacement

_CELLS, _GRID = 72, 120
_SHARES = np.geomspace(0.15, 0.65, 26)
_TURNS = np.radians([turn + tilt for turn in (0, 180) for tilt in range(-8, 9, 4)])
_SHAPES = np.array([rotation(turn) @ np.diag([flip, 1]) for turn in _TURNS for flip in (1, -1)])
_OFFSETS = pixel_grid((_GRID, _GRID)) - _GRID // 2
_WEIGHTS = np.array([1, 0.7, 0.2], np.float32)
"""Of the vessel map, the fine texture and the coarse shading."""
_OFF_CENTRE_COST = 5.5
"""Times the squared distance from the scan's middle to the macula, as a share of the field."""
_SURE_VESSEL = 0.4
_NUDGES = np.array(
    [
        [[0, 0, 0.05], [0, 0, 0]],
        [[0, 0, 0], [0, 0, 0.05]],
        [[0.06, 0, 0], [0, 0.06, 0]],
        [[0, -0.06, 0], [0.06, 0, 0]],
        [[0.02, 0, 0], [0, -0.02, 0]],
        [[0, 0.01, 0], [0.01, 0, 0]],
    ]
)
"""How far the search usually errs in x, y, size, turn, aspect and shear, as shares of the scan."""


def search_macula(scan: WorkingImage, photo: WorkingImage, macula: XY) -> RoughPlacement:
    """Return the placement near a full-size point at which the two images correlate best."""
    middle, target = (np.array(scan.size) - 1) / 2, photo.from_full(np.array([macula]))[0]
    scan_cell = np.sqrt(np.prod(scan.size)) / _CELLS
    upright = _features(scan, middle, scan_cell)
    turned = _OFFSETS @ _SHAPES[:, None]
    templates = np.stack([interpolate_at(layer, turned + _GRID // 2, 0) for layer in upright], 1)
    templates /= np.linalg.norm(templates, axis=(2, 3), keepdims=True) + 1e-9
    inside = (np.abs(turned) * scan_cell < middle).all(axis=-1)[:, None].astype(np.float32)
    templates, inside = (fft.rfft2(fft.ifftshift(a, (2, 3))).conj() for a in (templates, inside))
    distances = np.linalg.norm(_OFFSETS, axis=2) / _CELLS
    found = []
    for share in _SHARES:
        cell = share * field_diameter(photo.field) / _CELLS
        scene = _features(photo, target, cell)
        energy = fft.irfft2(inside * fft.rfft2(scene**2)).clip(0)
        energy += 0.1 * energy.mean(axis=(2, 3), keepdims=True) + 1e-9
        correlations = fft.irfft2(templates * fft.rfft2(scene)) / np.sqrt(energy)
        scores = np.tensordot(_WEIGHTS, correlations, (0, 1))
        scores -= np.where(distances < 0.35, _OFF_CENTRE_COST * (distances * share) ** 2, np.inf)
        shape, row, column = np.unravel_index(scores.argmax(), scores.shape)
        linear, matrix = _SHAPES[shape] * cell / scan_cell, np.eye(3)
        matrix[:2] = np.c_[linear, target + cell * _OFFSETS[row, column] - linear @ middle]
        found.append(RoughPlacement(matrix, float(scores.max())))
    return max(found, key=lambda placement: placement.score)


def settle_on_vessels(scan: WorkingImage, photo: WorkingImage, matrix: Array) -> Array:
    """Nudge a placement onto the few sure vessels, which cannot hold a warp or much of a shear."""
    lines, linear = scan.lines.subset(scan.lines.weights > _SURE_VESSEL), matrix[:2, :2]
    zoom = np.sqrt(abs(np.linalg.det(linear)))
    arms = np.c_[lines.points - np.divide(scan.size, 2), np.ones(len(lines))]
    nudges = _NUDGES * (1, 1, np.sqrt(np.prod(scan.size)))
    moves = np.einsum("ij,kjl,nl->nki", linear, nudges, arms)
    start, amounts = lines.points @ linear.T + matrix[:2, 2], np.zeros(len(nudges))
    for reach in (14, 10, 8, 6, 4, 3, 3):
        matches = photo.index.match(start + amounts @ moves, lines.tangents @ linear.T)
        design = (moves * matches.normals[:, None]).sum(axis=2) / zoom
        wanted = (matches.normals * (matches.targets - start)).sum(axis=1) / zoom
        weighted = design.T * (lines.weights * matches.hits(reach * zoom) * matches.similarity**3)
        amounts = np.linalg.solve(weighted @ design + 5 * np.eye(len(nudges)), weighted @ wanted)
    change = np.tensordot(amounts, nudges, 1)
    change[:, 2] -= change[:, :2] @ np.divide(scan.size, 2)
    return np.asarray(matrix @ (np.eye(3) + np.vstack([change, np.zeros(3)])))


def _features(working: WorkingImage, centre: Points, cell: float) -> Array:
    """Return three band-passed (_GRID, _GRID) layers about a point, as `_WEIGHTS` lists them."""
    field, image, vessels = (
        interpolate_at(
            ndimage.uniform_filter(layer, round(cell) | 1, np.float32), centre + cell * _OFFSETS, 0
        )
        for layer in (working.field, working.image * working.field, working.probability**2)
    )

    def blur(layer: Array, sigma: float) -> Array:
        sums, weights = (ndimage.gaussian_filter(a, sigma, truncate=3) for a in (layer, field))
        return np.asarray(sums / (weights + 1e-3))

    medium = blur(image, 2.5)
    texture = medium - blur(image, 0.6)
    # The texture's contrast is evened out, so that one bright lesion does not decide.
    texture = np.tanh(texture / (3 * np.sqrt(blur(texture**2 * field, 10)) + 1e-9))
    layers = blur(vessels, 0.8) - blur(vessels, 4), texture, blur(image, 10) - medium
    return np.asarray(np.array(layers) * (field > 0.95))
