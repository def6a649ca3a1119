"""Registering a scan whose B-scans are too far apart for its vessels to be traced.

Each B-scan still shows a shadow wherever it crosses a vessel. Those shadows are correlated
directly with the photograph's vessel map: first at every position by FFT, then by gradient ascent.
"""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import fft, ndimage
from torch.nn import functional

from ...base.progress import Progress
from ...base.types import Array, Points
from ...data.verdict import Result, Verdict
from ...geometry.fuzzy import FuzzyWarp, Rules
from ...geometry.pixels import pixel_grid, rotation, scaled_size
from ...geometry.resampling import resize_image
from ...geometry.stages import Affine
from ...geometry.transform import Transform
from ..images.field import field_diameter
from ..images.working_images import WorkingImage
from ..trust.verdict import FEW_MATCHES
from .shadows import shadow_evidence, shadows_of

MOST_BSCANS = 64
_SAMPLES = 256
_CELLS = 88
_SHARES = np.geomspace(0.3, 1.7, 45)
_TURNS = np.radians([turn + tilt for turn in (0, 180) for tilt in range(-9, 10, 3)])
_FINALISTS = 24
RULES = 9
_SURE_EVIDENCE = 7.0
_LEAST_EVIDENCE = 4.5


def fit_sparse(
    en_faces: Sequence[Array],
    scan: WorkingImage,
    photo: WorkingImage,
    aspects: Sequence[float],
    progress: Progress,
) -> Result | None:
    """Register by the shadows in some projections, or return None if they match nowhere.

    It is judged on alternate B-scans, each set placed by a warp fitted to the other.
    """
    rows = sum(image / (shadows_of(image).std() + 1e-9) for image in en_faces)
    rows = resize_image(np.asarray(rows), (_SAMPLES, scan.full_size[1]))
    shadows = shadows_of(rows)
    shadows = np.tanh(shadows / (4 * shadows.std() + 1e-9))
    if not shadows.any():
        return None
    grid = pixel_grid(scan.full_size, rows.shape[::-1])
    to_unit = Affine.of(
        np.c_[np.diag(1 / np.array(scan.size)), (-0.5, -0.5)] @ scan.scaling.array()
    )
    gaps = scan.gaps
    points = to_unit.forward(gaps.forward(grid.reshape(-1, 2)))
    affine = np.column_stack([points, np.ones(len(points))])
    starts = _search_shadows(points, shadows.ravel(), photo, aspects, progress)
    maps, scores = _maximise_correlation(affine, starts, shadows.ravel(), photo, (3, 1.5))

    rules = Rules.covering(points[::7], RULES)
    basis = np.hstack([affine, rules.basis(points)])
    start = np.vstack([maps[scores.argmax()], np.zeros((3 * RULES, 2))])
    odd = np.arange(len(rows))[:, None] % 2
    subsets = np.array([shadows, shadows * odd, shadows * (1 - odd)]).reshape(3, -1)
    progress(0.9, "Matching the B-scans' shadows")
    (whole, *halves), _ = _maximise_correlation(
        basis, np.array([start] * 3), subsets, photo, (3, 2, 1.2)
    )
    evidence = min(
        shadow_evidence(rows[first::2], (basis @ half).reshape(grid.shape)[first::2], photo)
        for first, half in enumerate(halves)
    )
    if evidence < _LEAST_EVIDENCE:
        return None
    warp = FuzzyWarp(rules=rules, consequents=(whole[3:] @ np.linalg.inv(whole[:2])).tolist())
    placement = Affine.of(np.linalg.inv(photo.scaling.array()) @ Affine.of(whole[:3].T).array())
    is_sure = evidence > _SURE_EVIDENCE
    message = "The B-scans are far apart, so eye movement between them is not corrected."
    verdict = Verdict(
        status="ok" if is_sure else "check",
        confidence=min(evidence / (2 * _SURE_EVIDENCE), 1),
        message=message if is_sure else f"{FEW_MATCHES} {message}",
    )
    stages = gaps, to_unit, warp, placement
    return Result(
        transform=Transform(source="scan_px", target="fundus_px", stages=stages), verdict=verdict
    )


def _search_shadows(
    points: Points,
    shadows: Array,
    photo: WorkingImage,
    aspects: Sequence[float],
    progress: Progress,
) -> Array:
    """Return the best (n, 3, 2) affine maps from the unit square to `photo`."""
    shapes = np.array(
        [
            np.diag([flip / np.sqrt(aspect), np.sqrt(aspect)]) @ rotation(turn).T
            for aspect in np.clip(aspects, 0.2, 2)
            for turn in _TURNS
            for flip in (1, -1)
        ]
    )
    cells = np.rint(points @ shapes * _CELLS).astype(int)
    found, spectra = [], np.zeros((0, 0))
    for number, share in enumerate(_SHARES):
        progress(0.8 * number / len(_SHARES), "Matching the B-scans' shadows")
        size = scaled_size(photo.size, _CELLS / (share * field_diameter(photo.field)))
        side = 64 * ((max(size) + _CELLS // 2) // 64 + 1)
        if spectra.shape[1] != side:
            templates = np.zeros((len(shapes), side, side), np.float32)
            for template, (x, y) in zip(templates, cells.transpose(0, 2, 1) % side, strict=True):
                template[:] = np.bincount(y * side + x, shadows, side**2).reshape(side, side)
            spectra = fft.rfft2(templates).conj()
        margin = (side - max(size)) // 2
        scene = np.pad(resize_image(photo.probability, size), (margin, side))[:side, :side]
        scene = ndimage.gaussian_filter(scene, 0.7) - ndimage.gaussian_filter(scene, 3)
        energy = ndimage.uniform_filter(scene**2, _CELLS)
        match = fft.irfft2(spectra * fft.rfft2(scene)) / np.sqrt(energy + 0.2 * energy.max() + 1e-9)
        peaks = match.max(axis=(1, 2))
        for best in np.argsort(-peaks)[:2]:
            centre = np.array(np.divmod(match[best].argmax(), side)[::-1]) - margin
            cell = np.divide(photo.size, size)
            matrix = np.vstack([shapes[best] * _CELLS * cell, (centre + 0.5) * cell - 0.5])
            found.append((peaks[best], matrix))
    return np.array([matrix for _, matrix in sorted(found, key=lambda f: -f[0])[:_FINALISTS]])


@torch.enable_grad()
def _maximise_correlation(
    basis: Array, starts: Array, shadows: Array, photo: WorkingImage, blurs: Sequence[float]
) -> tuple[Array, Array]:
    """Improve (n, terms, 2) maps, whose terms after the third are penalised, and score them."""
    design, weights = (torch.tensor(a, dtype=torch.float32) for a in (basis, shadows))
    weights = functional.normalize(weights, dim=-1)
    maps = torch.tensor(starts, dtype=torch.float32, requires_grad=True)
    unit = float(np.sqrt(np.abs(np.linalg.det(starts[:, :2]))).mean()) / 384
    scores = torch.zeros(len(starts))
    for blur in np.multiply(blurs, unit):
        fine, coarse = (ndimage.gaussian_filter(photo.probability, s) for s in (blur, 3 * blur))
        scene = torch.from_numpy(fine - coarse)[None, None]
        optimiser = torch.optim.Adam([maps], 0.25 * blur)
        for _ in range(25):
            at = (2 * design @ maps + 1) / torch.tensor(photo.size) - 1
            crossed = functional.grid_sample(scene, at[None], align_corners=False)[0, 0]
            scores = (functional.normalize(crossed, dim=1) * weights).sum(1)
            optimiser.zero_grad()
            (5e-5 * (maps[:, 3:] / unit).square().sum() - scores.sum()).backward()
            optimiser.step()
    return maps.detach().double().numpy(), scores.detach().numpy()
