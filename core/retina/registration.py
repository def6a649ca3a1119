"""Registering an eye: the one entry point for the window and the command line."""

from functools import partial

import numpy as np

from ..base.compute import helpers, one_thread
from ..base.errors import FitError
from ..base.progress import Progress, portion, silent
from ..base.types import XY, Array, Points
from ..data.registration import Projection, Registration
from ..data.verdict import Result, Verdict
from ..geometry.pixels import corners, pixel_grid
from ..geometry.resampling import interpolate_at
from ..geometry.transform import Transform
from ..project.eye import Eye
from .anatomy import Anatomy, find_anatomy, is_among_trunks
from .baselines.methods import fit_baseline, paper_window
from .images.maps import EyeMaps, eye_maps
from .images.working_images import View
from .pit import find_pit
from .search.localizer import through_localizer
from .search.pairing import Pairing, better, pair, placement_through
from .search.sparse import MOST_BSCANS, RULES, fit_sparse
from .trust.verdict import SHAPE_TOLERANCE
from .vessels.segmentation import model_name

_FEWEST_BSCANS = 8
_BASELINE_TOLERANCE = 0.004
_LOCALIZER_TOLERANCE = 0.025


@one_thread()
def register_eye(eye: Eye, progress: Progress = silent) -> Registration:
    """Register an eye's scan to its photograph, guided by any strokes, rejections and window.

    If nothing matches, the result is `failed`, says why, and has no transform.
    """
    maps = eye_maps(eye.replace(automatic=None), portion(progress, 0, 0.4))
    photo = maps.photo.without(eye.rejected)
    with helpers(1) as beside:
        beside.submit(lambda: photo.index)  # the search needs it only after its first part
        finding = beside.submit(find_anatomy, maps.photo)
        result = _best_result(maps, photo, progress)
        anatomy = finding.result()
    message = " ".join((result.verdict.message, *maps.scan.notes)).strip()
    result = result.replace(
        verdict=result.verdict.replace(message=message),
        models=(model_name(eye.vessel_weights.path if eye.vessel_weights else None),),
        scan_mm=maps.scan.scan_mm,
        file_side=maps.scan.side,
        photograph_side=maps.picture.side,
        disc=anatomy.disc,
        macula=anatomy.macula,
        fovea=anatomy.fovea,
        pit=_macular_pit(maps, result.transform, anatomy),
    )
    scale = Eye(
        id="", source=eye.source, size=maps.scan.size, scan_mm=eye.scan_mm, automatic=result
    )
    if result.error_px is not None and scale.fundus_um:
        result = result.replace(error_um=result.error_px * scale.fundus_um)
    return result


def _macular_pit(maps: EyeMaps, transform: Transform | None, anatomy: Anatomy) -> XY | None:
    """Return the pit in the scan's layers, unless the photograph puts it outside the macula."""
    pit = find_pit(maps.scan, maps.eye.scan_mm)
    if pit is None or transform is None:
        return pit
    there = transform(np.array([pit]))
    if anatomy.disc and anatomy.macula:
        away, span = np.linalg.norm(np.subtract([there[0], anatomy.disc], anatomy.macula), axis=1)
        return pit if away < span / 2 else None
    return None if is_among_trunks(maps.photo, there[0]) else pit


def _best_result(maps: EyeMaps, photo: View, progress: Progress) -> Registration:
    """Try the scan's vessels, then its shadows, and weigh them against the device's record."""
    recorded = None
    if not maps.eye.window:
        recorded = through_localizer(maps, photo, portion(progress, 0.4, 0.5))
    try:
        result = _direct(maps, photo, recorded, portion(progress, 0.5, 0.9))
    except FitError as error:
        result = Registration(verdict=Verdict(status="failed", message=str(error)))
    if result.verdict.status != "ok":
        result = _by_shadows(maps, photo, result, portion(progress, 0.9, 1))
    return _reconciled(result, recorded, maps) if recorded else result


def _direct(
    maps: EyeMaps, photo: View, recorded: Result | None, progress: Progress
) -> Registration:
    """Register the scan's own vessels."""
    eye, scan = maps.eye, maps.scan
    if scan.pattern != "raster" or scan.size[1] < _FEWEST_BSCANS:
        kind = f"{scan.pattern} scan" if scan.pattern != "raster" else "scan with so few B-scans"
        raise FitError(
            f"A {kind} has no en face image. It can be placed only through a localizer that "
            "matches the photograph, with the B-scans' positions on it."
        )
    guess = (corners(scan.size), np.array(eye.window)) if eye.window else None
    if recorded and recorded.transform:
        points = pixel_grid(scan.size, (4, 4)).reshape(-1, 2)
        guess = points, recorded.transform(points)
    projection, found = best_pairing(maps, photo, guess, progress)
    fit, evidence = found.fit, found.evidence
    result = Registration(
        transform=fit.transform(),
        verdict=evidence.verdict(),
        projection=projection,
        rules=len(fit.model.rules.centres),
        error_px=evidence.error / photo.scaling.matrix[0][0],
    )
    if eye.method != "fuzzy":
        return _by_baseline(maps, found, result, guess if eye.window else None)
    if result.verdict.status == "failed":
        if not eye.window:
            return Registration(verdict=result.verdict, projection=projection)
        message = "The vessels in this window match the scan's no better than chance."
        return result.replace(verdict=result.verdict.replace(status="check", message=message))
    if scan_mm := eye.scan_mm or scan.scan_mm:
        width, height = np.linalg.norm(fit.placement[:2, :2], axis=0) * fit.scan.size
        if abs(np.log(height / width * scan_mm[0] / scan_mm[1])) > SHAPE_TOLERANCE:
            found_mm = f"{scan_mm[0]:.3g} x {scan_mm[0] * height / width:.2g} mm"
            return _doubted(result, f"The scan's shape is nearer {found_mm} than its stated size.")
    return result


def _by_shadows(
    maps: EyeMaps, photo: View, traced: Registration, progress: Progress
) -> Registration:
    """Try a sparse raster's shadows, where its traced vessels gave no sure result."""
    eye, scan = maps.eye, maps.scan
    is_sparse = scan.pattern == "raster" and _FEWEST_BSCANS <= scan.size[1] <= MOST_BSCANS
    if not is_sparse or eye.window or eye.method != "fuzzy":
        return traced
    kinds: tuple[Projection, ...] = (eye.projection,)
    if eye.projection == "auto":
        kinds = ("rpe", "shadow", "mean")
    images = [maps.en_faces.image(kind) for kind in kinds]
    found = fit_sparse(images, maps.view, photo, maps.en_faces.aspects, progress)
    if found is None or (traced.transform and found.verdict.status != "ok"):
        return traced
    return Registration(
        transform=found.transform, verdict=found.verdict, projection=kinds[0], rules=RULES
    )


def best_pairing(
    maps: EyeMaps, photo: View, guess: tuple[Points, Points] | None, progress: Progress
) -> tuple[Projection, Pairing]:
    """Pair the clearest projection, and the next if that one leaves doubt."""
    en_faces = maps.en_faces
    best: Pairing | None = None
    used = maps.projection
    for number, projection in enumerate(en_faces.choices(maps.eye.projection)[:2]):
        views = partial(maps.scan_view, projection)
        step = portion(progress, 0.7 * number, 0.7 + 0.3 * number)
        searches = 0 if maps.eye.window else 3 if number else None
        try:
            found = pair(views, photo, en_faces.aspects, en_faces.is_scanned, step, guess, searches)
        except FitError:
            if best is None:
                raise
            break
        if (best := better(best, found)) is found:
            used = projection
        if best.is_sure:
            break
    assert best is not None
    return used, best


def _by_baseline(
    maps: EyeMaps, found: Pairing, validated: Registration, window: tuple[Points, Points] | None
) -> Registration:
    """Register by a method that has no test of its own, and judge it by the validated fit."""
    scan, photo = found.fit.scan, found.fit.photo
    if window:
        start = placement_through(scan, photo, *window)
    elif maps.eye.method == "paper":
        start = paper_window(scan, photo)
    else:
        start = _without_shear(found.fit.placement, scan)
    transform = fit_baseline(maps.eye.method, scan, photo, start)
    rules = sum(len(stage.rules.centres) for stage in transform.stages if stage.kind == "tsk")
    result = validated.replace(transform=transform, rules=rules, error_px=None)
    assert validated.transform is not None
    if validated.verdict.status == "failed":
        return result.replace(verdict=validated.verdict.replace(status="check"))
    if len(transform.folded_points(scan.full_size)):
        result = _doubted(result, "The warp folds.")
    pixels, share = _apart(transform, validated.transform, maps)
    if share > _BASELINE_TOLERANCE:
        return _doubted(result, f"It lies {pixels:.1f} px from the default method's result.")
    return result


def _without_shear(placement: Array, scan: View) -> Array:
    """Return the rectangular window nearest to an affine placement."""
    left, _, right = np.linalg.svd(placement[:2, :2])
    window = placement.copy()
    window[:2, :2] = left @ right * np.linalg.norm(placement[:2, :2], axis=0)
    window[:2, 2] += (placement - window)[:2, :2] @ scan.size / 2
    return window


def _reconciled(direct: Registration, recorded: Result, maps: EyeMaps) -> Registration:
    """Choose between the scan's own fit and its place through the localizer, and cross-check."""
    assert recorded.transform is not None
    is_sure = recorded.verdict.status == "ok"
    if direct.transform is None or (
        is_sure and direct.verdict.status != "ok" and maps.eye.method == "fuzzy"
    ):
        return Registration(
            transform=recorded.transform,
            verdict=recorded.verdict,
            projection=direct.projection,
            fundus_um=_localizer_scale(recorded.transform, maps),
        )
    pixels, share = _apart(direct.transform, recorded.transform, maps)
    if is_sure and maps.scan.on_localizer is not None and share > _LOCALIZER_TOLERANCE:
        return _doubted(direct, f"The localizer puts the scan {pixels:.0f} px away.")
    return direct


def _localizer_scale(transform: Transform, maps: EyeMaps) -> float | None:
    """Return the size of a fundus pixel, from the length of a B-scan on both pictures."""
    scan = maps.scan
    if scan.localizer is None or scan.localizer.pixel_um is None or scan.on_localizer is None:
        return None
    there, here = (
        np.linalg.norm(np.diff(track, axis=0), axis=1).sum()
        for track in (scan.on_localizer[0], transform(pixel_grid((scan.size[0], 1))[0]))
    )
    return float(scan.localizer.pixel_um * there / here) if here > 0 else None


def _apart(first: Transform, second: Transform, maps: EyeMaps) -> tuple[float, float]:
    """Return two results' mean distance on the photograph, in pixels and as a share of the scan."""
    grid = pixel_grid(maps.scan.size, (12, 12)).reshape(-1, 2)
    here, there = first(grid), second(grid)
    seen = interpolate_at(maps.photo.field, maps.photo.from_full(there), 0) > 0.5
    pixels = float(np.linalg.norm(here - there, axis=1)[seen if seen.any() else ...].mean())
    return pixels, pixels / float(np.sqrt(12 * there.var(axis=0).mean()))


def _doubted(result: Registration, reason: str) -> Registration:
    verdict = result.verdict
    message = f"{reason} {verdict.message}".strip()
    confidence = min(verdict.confidence, 0.5)
    return result.replace(verdict=Verdict(status="check", confidence=confidence, message=message))
