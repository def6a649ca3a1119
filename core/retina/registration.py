"""Registering an eye: the one entry point for the window and the command line."""

import numpy as np

from ..base.compute import helpers, one_thread
from ..base.errors import FitError
from ..base.progress import Progress, portion, silent
from ..base.types import Array, Points
from ..data.registration import Projection, Registration, fundus_pixel_um
from ..data.verdict import Result, Verdict
from ..geometry.pixels import corners, pixel_grid
from ..geometry.transform import Transform
from .fovea.witnesses import Witnesses
from .images.maps import EyeMaps
from .images.working_images import WorkingImage
from .search.eye_pairing import pair_scan, place_by_macula
from .search.localizer import FEWEST_BSCANS, place_through_localizer
from .search.pairing import Pairing, placement_through
from .search.sparse import MOST_BSCANS, RULES, fit_sparse
from .trust.verdict import describe_wrong_shape

_LIKELY_PLACE = 0.75
_NOTABLE_OVERHANG = 0.15
_PLACED_BY_MACULA = (
    "Few vessels show, so the position is estimated from the fovea and the retina's pattern. "
    "Check that it is right, and that both images show the same eye."
)
_BASELINE_TOLERANCE = 0.004
_LOCALIZER_TOLERANCE = 0.025


@one_thread()
def register_scan(maps: EyeMaps, progress: Progress = silent) -> Registration:
    """Register an OCT scan, or a second picture, to a photograph by their vessels.

    A global search gives the position, scale, rotation, flip and aspect. An affine map, a fuzzy
    warp [1]_ and the eye's motion are then fitted together, and judged on held-out vessels.

    Parameters
    ----------
    maps : EyeMaps
        From `prepare_maps`: a scan of shape (B-scans, depth, A-scans) or (rows, columns), a
        photograph, and the user's settings.
    progress : callable, optional
        Takes a fraction and a description. It may raise `Cancelled`.

    Returns
    -------
    result : Registration
        Its transform maps (..., 2) scan pixels, as A-scan and B-scan, to the photograph's x and
        y. Errors are in the photograph's pixels, and in µm if the scan's size is known. If
        nothing matches, the status is `failed`, with the reason and no transform.

    References
    ----------
    .. [1] Sheikh Hosseini and Rabbani, "Nonrigid multimodal registration based on fuzzy inference
       system for retinal image registration", J Med Signals Sens 2025;15:13.

    Examples
    --------
    >>> from skimage import data
    >>> from registra.core.data.pictures.picture import Picture
    >>> from registra.core.data.scan import Scan
    >>> from registra.core.retina.images.maps import prepare_maps
    >>> pixels = data.retina()[::2, ::2]
    >>> scan = Scan(en_face=pixels[150:500, 100:450, 1] / np.float32(255))
    >>> result = register_scan(prepare_maps(scan, Picture.of_array(pixels)))
    >>> result.verdict.status, result.transform([50, 100]).round().tolist()
    ('ok', [150.0, 250.0])
    """
    photo = maps.photo.without(maps.settings.rejected)
    with helpers(1) as beside:
        beside.submit(lambda: photo.index)  # The search needs it only later.
        finding = beside.submit(Witnesses.gather, maps)
        result = _best_result(maps, photo, progress)
        witnesses = finding.result()
    message = " ".join((result.verdict.message, *maps.scan.notes)).strip()
    result = result.replace(
        verdict=result.verdict.replace(message=message),
        models=(maps.network.name,),
        scan_mm=maps.scan.scan_mm,
        file_side=maps.scan.side,
        photograph_side=maps.picture.side,
    )
    result = witnesses.add_to(result, maps)
    pixel_um = result.fundus_um
    if result.transform and maps.scan_mm:
        pixel_um = fundus_pixel_um(result.transform, maps.scan.size, maps.scan_mm)
    if result.error_px is not None and pixel_um:
        result = result.replace(error_um=result.error_px * pixel_um)
    return result


def _best_result(maps: EyeMaps, photo: WorkingImage, progress: Progress) -> Registration:
    """Try the scan's vessels, then its shadows, and weigh them against the device's record."""
    recorded = None
    if not maps.settings.window:
        recorded = place_through_localizer(maps, photo, portion(progress, 0, 0.15))
    try:
        result = _register_by_vessels(maps, photo, recorded, portion(progress, 0.15, 0.85))
    except FitError as error:
        result = Registration(verdict=Verdict(status="failed", message=str(error)))
    if result.verdict.status != "ok":
        result = _register_by_shadows(maps, photo, result, portion(progress, 0.85, 1))
    return _reconcile(result, recorded, maps) if recorded else result


def _register_by_vessels(
    maps: EyeMaps, photo: WorkingImage, recorded: Result | None, progress: Progress
) -> Registration:
    """Register the scan's own vessels."""
    settings, scan = maps.settings, maps.scan
    if scan.pattern != "raster" or scan.size[1] < FEWEST_BSCANS:
        kind = f"{scan.pattern} scan" if scan.pattern != "raster" else "scan with so few B-scans"
        raise FitError(
            f"A {kind} shows no vessel pattern to match. It can be placed only if its file holds "
            "the device's own fundus picture (the localizer), and that matches the photograph."
        )
    guess = (corners(scan.size), np.array(settings.window)) if settings.window else None
    if recorded and recorded.transform:
        points = pixel_grid(scan.size, (4, 4)).reshape(-1, 2)
        guess = points, recorded.transform(points)
    found = pair_scan(maps, photo, guess, portion(progress, 0, 0.9))
    is_unplaced = found.quality.chance_of_place < _LIKELY_PLACE and not guess
    if is_unplaced and settings.method == "fuzzy":
        match place_by_macula(maps, photo, portion(progress, 0.9, 1)):
            case Pairing() as confirmed:
                found = confirmed
            case Transform() as rough:
                verdict = Verdict(status="check", confidence=0.3, message=_PLACED_BY_MACULA)
                return Registration(transform=rough, verdict=verdict, projection=maps.projection)
    transform, projection = found.transform(), found.images.projection
    result = Registration(
        transform=transform,
        verdict=found.quality.verdict(),
        projection=projection,
        rules=len(found.fit.model.rules.centres),
        error_px=found.error_px,
    )
    if settings.method != "fuzzy":
        return _register_by_baseline(maps, found, result, guess if settings.window else None)
    if result.verdict.status == "failed":
        if not settings.window:
            return Registration(verdict=result.verdict, projection=projection)
        message = "The vessels in this window do not match the scan's."
        return result.replace(verdict=result.verdict.replace(status="check", message=message))
    if doubt := describe_wrong_shape(transform, scan.size, maps.scan_mm):
        return _add_doubt(result, doubt)
    grid = pixel_grid(scan.size, (16, 16)).reshape(-1, 2)
    grid = grid[maps.scan_image.covers(grid)]
    if (beyond := 1 - maps.photo.covers(transform(grid)).mean()) > _NOTABLE_OVERHANG:
        noun = "picture" if scan.volume is None else "scan"
        overhang = f"About {beyond:.0%} of the {noun} lies beyond the photograph."
        message = f"{result.verdict.message} {overhang}"
        return result.replace(verdict=result.verdict.replace(message=message.strip()))
    return result


def _register_by_shadows(
    maps: EyeMaps, photo: WorkingImage, traced: Registration, progress: Progress
) -> Registration:
    """Try a sparse raster's shadows, where its traced vessels gave no sure result."""
    settings, scan = maps.settings, maps.scan
    is_sparse = scan.pattern == "raster" and FEWEST_BSCANS <= scan.size[1] <= MOST_BSCANS
    if not is_sparse or settings.window or settings.method != "fuzzy":
        return traced
    kinds: tuple[Projection, ...] = (settings.projection,)
    if settings.projection == "auto":
        kinds = ("rpe", "shadow", "mean")
    images = [maps.en_faces.image(kind) for kind in kinds]
    found = fit_sparse(images, maps.scan_image, photo, maps.en_faces.aspects, progress)
    # Of doubtful results, a fit of vessels beats this, and this beats a macular one (no rules).
    if found is None or (traced.rules and found.verdict.status != "ok"):
        return traced
    return Registration(
        transform=found.transform, verdict=found.verdict, projection=kinds[0], rules=RULES
    )


def _register_by_baseline(
    maps: EyeMaps, found: Pairing, validated: Registration, window: tuple[Points, Points] | None
) -> Registration:
    """Register by a method that has no test of its own, and judge it by the validated fit."""
    from .baselines.methods import fit_baseline, paper_window

    scan, photo = found.fit.scan, found.fit.photo
    if window:
        start = placement_through(scan, photo, *window)
    elif maps.settings.method == "paper":
        start = paper_window(scan, photo)
    else:
        start = _remove_shear(found.fit.placement, scan)
    transform = fit_baseline(maps.settings.method, scan, photo, start)
    rules = sum(len(stage.rules.centres) for stage in transform.stages if stage.kind == "tsk")
    result = validated.replace(transform=transform, rules=rules, error_px=None)
    assert validated.transform is not None
    if validated.verdict.status == "failed":
        return result.replace(verdict=validated.verdict.replace(status="check"))
    if len(transform.folded_points(scan.full_size)):
        result = _add_doubt(result, "The fit folds part of the scan over itself.")
    pixels, share = _distance_between(transform, validated.transform, maps)
    if share > _BASELINE_TOLERANCE:
        return _add_doubt(result, f"It lies {pixels:.1f} px from the default method's result.")
    return result


def _remove_shear(placement: Array, scan: WorkingImage) -> Array:
    """Return the rectangular window nearest to an affine placement."""
    left, _, right = np.linalg.svd(placement[:2, :2])
    window = placement.copy()
    window[:2, :2] = left @ right * np.linalg.norm(placement[:2, :2], axis=0)
    window[:2, 2] += (placement - window)[:2, :2] @ scan.size / 2
    return window


def _reconcile(direct: Registration, recorded: Result, maps: EyeMaps) -> Registration:
    """Choose between the scan's own fit and its place through the localizer, and cross-check."""
    assert recorded.transform is not None
    is_sure = recorded.verdict.status == "ok"
    if direct.transform is None or (
        is_sure and direct.verdict.status != "ok" and maps.settings.method == "fuzzy"
    ):
        return Registration(
            transform=recorded.transform,
            verdict=recorded.verdict,
            projection=direct.projection,
            fundus_um=_localizer_scale(recorded.transform, maps),
        )
    pixels, share = _distance_between(direct.transform, recorded.transform, maps)
    if is_sure and maps.scan.on_localizer is not None and share > _LOCALIZER_TOLERANCE:
        return _add_doubt(direct, f"The device recorded a position {pixels:.0f} px from this one.")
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


def _distance_between(first: Transform, second: Transform, maps: EyeMaps) -> tuple[float, float]:
    """Return two results' mean distance on the photograph, in pixels and as a share of the scan."""
    grid = pixel_grid(maps.scan.size, (12, 12)).reshape(-1, 2)
    here, there = first(grid), second(grid)
    seen = maps.photo.covers(there)
    pixels = float(np.linalg.norm(here - there, axis=1)[seen if seen.any() else ...].mean())
    return pixels, pixels / float(np.sqrt(12 * there.var(axis=0).mean()))


def _add_doubt(result: Registration, reason: str) -> Registration:
    verdict = result.verdict
    message = f"{reason} {verdict.message}".strip()
    confidence = min(verdict.confidence, 0.5)
    return result.replace(verdict=Verdict(status="check", confidence=confidence, message=message))
