"""From a rough placement to a finished fit: annealing, saccades, and choosing the warp."""

from dataclasses import replace
from itertools import chain

import numpy as np

from ...base.progress import Progress
from ...base.types import Array, Points
from ...geometry.pixels import pixel_grid
from ..images.working_images import WorkingImage
from .motion import Motion, likeliest_saccade
from .shifts import band_shifts, patch_shifts
from .solver import WarpFit, WarpModel, cross_validate

_POINTS = 1800
_RULE_COUNTS = (12, 24)
_STIFFNESSES = (30.0, 0.3, 0.03, 3e-3, 3e-4)
_DRIFT_STIFFNESSES = (1e4, 30.0, 3.0)
_STANDARD_ERRORS = 1.5
_MAX_ESCAPES = 4
_MAX_SACCADES = 8
_SACCADE_EVIDENCE = 60
_SACCADE_GAIN = 0.98
_LEAST_AREA_RATIO = 0.4


def fit_warp(
    scan: WorkingImage, photo: WorkingImage, placement: Array, moving: bool, progress: Progress
) -> WarpFit:
    """Refine a placement. `moving` says that the scan's rows were taken one after another."""
    lines = scan.lines.thin(_POINTS)
    motion = Motion(np.sort(scan.rows)) if moving and len(scan.rows) > 3 else None
    models = [WarpModel.covering(lines.points, count, scan.size, motion) for count in _RULE_COUNTS]
    model = models[0]
    still = np.zeros_like(lines.points)
    fit = WarpFit(scan, photo, lines, placement, model, np.zeros(0), still, 4)
    start = band_shifts(lines, placement, photo.index, scan.size[1]) if motion else still
    fit = fit.solve(
        replace(model, drift_stiffness=0.5), fit.correspond(start, 3 * fit.coarse_px), 4
    )
    fit = fit.anneal(replace(model, drift_stiffness=0.5), (4, 3, 3))
    fit = fit.anneal(replace(model, stiffness=3e-3, drift_stiffness=0.5), (2.5, 2, 2))
    fit = _escape_local_minima(fit)
    progress(0.4, "Looking for eye motion")
    fit = _fit_saccades(fit) if motion else fit
    progress(0.7, "Choosing the warp")
    model = _select_model(fit, [replace(m, motion=fit.model.motion) for m in models])
    fit = fit.anneal(model, (1.5, 1.2, 1.2))
    while _nearly_folds(fit):
        model = replace(model, stiffness=10 * model.stiffness, optics=model.optics / 3)
        fit = fit.anneal(model, (1.2,))
    return fit


def _losses(fit: WarpFit, displacements: Points) -> Array:
    """Return the robust loss on each stretch of vessel."""
    misses = ((fit.pairs.normals * displacements).sum(axis=1) - fit.pairs.offsets) / fit.coarse_px
    return np.bincount(fit.stretches, fit.pairs.weights * np.log1p(np.square(misses)))


def _select_model(fit: WarpFit, models: list[WarpModel]) -> WarpModel:
    """Return the number of rules and the penalties that best predict unseen stretches of vessel."""

    def losses(family: list[WarpModel]) -> list[Array]:
        basis = family[0].basis(fit.lines.points, fit.shifts)
        return [_losses(fit, unseen) for unseen in cross_validate(fit, basis, family)]

    families = [[replace(m, stiffness=s, drift_stiffness=30) for s in _STIFFNESSES] for m in models]
    # The stiffest come first, and of those the one with the fewest rules.
    ordered: list[WarpModel] = [*chain(*zip(*families, strict=True))]
    model = ordered[_first_good([*chain(*zip(*map(losses, families), strict=True))])]
    if model.motion is None:
        return model
    drifting = [replace(model, drift_stiffness=drift) for drift in _DRIFT_STIFFNESSES]
    return drifting[_first_good(losses(drifting))]


def _first_good(losses: list[Array]) -> int:
    """Return the first model that the best does not beat by more than luck on a few stretches."""
    excess = np.array(losses) - min(losses, key=np.sum)
    luck = _STANDARD_ERRORS * np.linalg.norm(excess, axis=1)
    return int(np.argmax(excess.sum(axis=1) <= luck))


def _escape_local_minima(fit: WarpFit) -> WarpFit:
    """Free the parts of a strongly warped scan that have locked onto the wrong vessels."""

    def score(trial: WarpFit) -> float:
        hits = trial.matches(trial.basis @ trial.solution).hits(1.2 * fit.coarse_px * fit.zoom)
        return float(hits @ fit.lines.weights / fit.lines.weights.sum())

    for _ in range(_MAX_ESCAPES):
        now = fit.basis @ fit.solution
        placed = fit.lines.points + now
        shifts, trust = patch_shifts(
            fit.lines, placed, fit.placement, fit.photo.index, fit.scan.size
        )
        if not shifts.any():
            break
        pairs = fit.correspond(now + shifts, 2.5 * fit.coarse_px)
        trial = fit.solve(
            fit.model, replace(pairs, weights=pairs.weights * trust**4), 3 * fit.coarse_px
        )
        trial = trial.anneal(fit.model, (3, 2.5, 2, 2))
        if score(trial) < score(fit) + 0.015:
            break
        fit = trial
    return fit


def _fit_saccades(fit: WarpFit) -> WarpFit:
    """Replace the loose drift by as many jumps as the vessels support."""
    # The loose drift smears a jump over several B-scans, and the pairs near it are then wrong.
    # So the jumps are sought again from fresh pairs.
    for _ in range(2):
        fit = fit.solve(_add_saccades(fit), fit.pairs, 2 * fit.coarse_px)
        if not (fit.model.motion and fit.model.motion.saccades):
            break
        fit = fit.anneal(_retime_saccades(fit), (1.5,))
    return fit.anneal(replace(fit.model, drift_stiffness=10), (1.5,))


def _add_saccades(fit: WarpFit) -> WarpModel:
    """Add saccades one by one, while each also improves the fit of unseen vessels."""
    assert fit.model.motion is not None
    motion, pairs = Motion(fit.model.motion.rows), fit.pairs
    model = replace(fit.model, motion=motion, drift_stiffness=100)
    normals = pairs.normals * np.sqrt(pairs.weights)[:, None]
    y, basis = fit.lines.points[:, 1], model.basis(fit.lines.points, fit.shifts)
    loss = _losses(fit, cross_validate(fit, basis, [model])[0])
    for _ in range(_MAX_SACCADES):
        design, wanted = pairs.rows(basis)
        inverse = np.linalg.inv(design.T @ design + model.penalty())
        residuals = wanted - design @ (inverse @ (design.T @ wanted))
        row, saving = likeliest_saccade(motion, y, normals, design, residuals, inverse)
        noise = (residuals @ residuals - saving) / (pairs.weights.sum() + 1e-9)
        if saving <= _SACCADE_EVIDENCE * max(noise, 0.1):
            break
        motion = replace(motion, saccades=(*motion.saccades, row))
        basis = np.column_stack([basis, motion.basis(y)[:, -1]])
        trial = replace(model, motion=motion)
        trial_loss = _losses(fit, cross_validate(fit, basis, [trial])[0])
        if trial_loss.sum() > _SACCADE_GAIN * loss.sum() or not _first_good([loss, trial_loss]):
            break
        model, loss = trial, trial_loss
    return model


def _retime_saccades(fit: WarpFit) -> WarpModel:
    """Move each saccade to the B-scan that best divides the vessels before it from those after."""
    motion = fit.model.motion
    assert motion is not None
    displacements, y = fit.basis @ fit.solution, fit.lines.points[:, 1]
    saccades = set()
    for row, jump in zip(motion.saccades, fit.solution[-len(motion.saccades) :], strict=True):
        start, end = motion.rows[row : row + 2]
        before = displacements - np.clip((y - start) / (end - start + 1e-9), 0, 1)[:, None] * jump
        early, late = (fit.matches(before + s).hits(fit.coarse_px * fit.zoom) for s in (0, jump))
        near = np.flatnonzero(np.abs(motion.rows[:-1] - start) <= 25)
        cuts = (motion.rows[near] + motion.rows[near + 1]) / 2
        gains = (y > cuts[:, None]) @ (fit.lines.weights * (late - early))
        saccades.add(round(np.average(near, weights=np.exp(2 * (gains - gains.max())))))
    return replace(fit.model, motion=replace(motion, saccades=tuple(sorted(saccades))))


def _nearly_folds(fit: WarpFit) -> bool:
    """Say whether the fuzzy warp comes anywhere near folding."""
    grid = pixel_grid(fit.model.size, (24, 24))
    bends = fit.model.rules.basis(grid.reshape(-1, 2)) @ fit.solution[3 : fit.model.smooth_terms]
    down, across = np.gradient(grid + bends.reshape(grid.shape), axis=(0, 1))
    areas = across[..., 0] * down[..., 1] - across[..., 1] * down[..., 0]
    return bool(areas.min() < _LEAST_AREA_RATIO * np.prod(fit.model.size) / 24**2)
