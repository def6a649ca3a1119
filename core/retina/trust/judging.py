"""Judging the transform in force again, after a person has corrected it.

A landmark bends only its own neighbourhood, which an overall measure hardly feels. So wherever a
landmark moves the scan noticeably, the vessels there must bear the move out.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from ...base.compute import one_thread
from ...base.progress import Progress, silent
from ...base.types import Array, Mask, Points
from ...data.verdict import Judgement, Verdict
from ...geometry.pixels import corners, pixel_grid
from ...geometry.resampling import interpolate_at
from ...geometry.transform import Transform
from ...project.eye import Eye
from ..images.maps import EyeMaps, eye_maps
from ..images.working_images import View
from ..vessels.centrelines import Matches
from .support import carried_vessels
from .verdict import LEAST_OVERLAP, LEAST_STRENGTH, SHAPE_TOLERANCE, dissent_of

_NUDGE = 5.0
"""In working pixels of about 16 µm. An `ok` automatic fit may be nearly this unsure itself."""
_NUDGE_PX = 3.0
_LOCAL_AGREEMENT = 0.2
_LOCAL_STRENGTH = 3.0
_PLAIN_AGREEMENT = 0.4
# No vessels are held out from a person, so these are stricter than an automatic fit's limits.
_SURE_AGREEMENT = 0.3
_SURE_STRENGTH = 15.0
_MOST_DISSENT = 0.06
_FARTHEST_SUPPORT = 0.12
_LEAST_MENDING = 0.25


@dataclass(frozen=True, eq=False)
class _Overlay:
    """The scan's vessel points under one transform, matched with the photograph's.

    Attributes
    ----------
    points
        In the photograph's view.
    grain
        The coarser of the two views' pixels, in the photograph's.
    unit
        The length of vessel that a point stands for, in those coarser pixels.
    gained, possible, by_chance
        Each point's weighted match beyond chance, the most that could be, and chance itself.
    matched
        Each point's weight if it lies on or beside a vessel, and otherwise 0.
    """

    points: Points
    matches: Matches
    grain: float
    unit: float
    gained: Array
    possible: Array
    by_chance: Array
    matched: Array

    @classmethod
    def of(cls, scan: View, photo: View, transform: Transform) -> Self:
        points, tangents = carried_vessels(scan, photo, transform)
        zoom = float(np.median(np.linalg.norm(tangents, axis=1)))
        grain = max(zoom, 1)
        tolerance = 1.2 * grain
        matches = photo.index.match(points, tangents)
        weights = scan.lines.weights * matches.inside
        chance = photo.index.chance(points, tangents, tolerance, 12)
        return cls(
            points=points,
            matches=matches,
            grain=grain,
            unit=zoom / grain,
            gained=weights * (matches.hits(tolerance) - chance),
            possible=weights * (1 - chance),
            by_chance=weights * chance,
            matched=weights * matches.likeness * (matches.distances < 3 * tolerance),
        )

    def agreement(self, chosen: Mask | slice = slice(None)) -> float:
        return float(self.gained[chosen].sum() / (self.possible[chosen].sum() + 1e-9))

    def strength(self, chosen: Mask | slice = slice(None)) -> float:
        length = (self.possible + self.by_chance)[chosen].sum() * self.unit
        return self.agreement(chosen) * float(np.sqrt(length))

    def carried_by(self, moves: "list[_Move]") -> Mask:
        none = np.zeros(len(self.points), bool)
        return np.asarray(np.any([none, *(move.carried for move in moves)], axis=0))

    def error(self) -> float:
        return float(self.matched @ self.matches.distances / (self.matched.sum() + 1e-9))


@dataclass(frozen=True, eq=False)
class _Move:
    """How far a landmark takes the scan in fundus pixels, and the vessel points that go along."""

    number: int
    pixels: float
    carried: Mask


@one_thread()
def judge_eye(eye: Eye, progress: Progress = silent) -> Judgement:
    """Judge the transform in force by the vessels of both images. `mapping_hash` is left empty.

    Raises `RegistraError` if the eye's files cannot be read.
    """
    transform = eye.transform()
    if transform is None:
        return Judgement(verdict=eye.verdict())
    maps = eye_maps(eye, progress)
    photo = maps.photo.without(eye.rejected)
    # A placement by a person owes nothing to the automatic result, so inherits none of its trust.
    result = None if eye.manual or eye.landmarks_alone else eye.automatic
    start = result.transform if result else None
    now = before = None
    if maps.scan.pattern == "raster" and len(maps.view.lines) and len(photo.lines):
        now = _Overlay.of(maps.view, photo, transform)
        before = _Overlay.of(maps.view, photo, start) if start else None
    view_px = 1 / photo.scaling.matrix[0][0]
    nudge = max(_NUDGE * (now.grain if now else 1) * view_px, _NUDGE_PX)
    moves = _moves(maps, start, transform, nudge) if start else []
    wrong = _not_borne_out(moves, before, now) if before and now else moves
    is_trusted = result is not None and result.verdict.status == "ok"
    if before and now and not is_trusted:
        # A doubtful fit is no yardstick for a small move, unless the move harms its vessels.
        wrong = [move for move in wrong if move.pixels > 2 * nudge or _harms(move, before, now)]

    error = None
    if now and before and result and result.error_px is not None:
        # The fit saw these vessels, so what it lost on held-out ones is added back.
        optimism = max(result.error_px - before.error() * view_px, 0)
        error = _error(before, now, wrong) * view_px + optimism
    elif now and now.strength() > LEAST_STRENGTH:
        error = now.error() * view_px
    if wrong:
        verdict = Verdict(status="check", confidence=0.3, message=_blame(eye, wrong, error))
    elif result and is_trusted:
        verdict = result.verdict
    elif now and _is_mended(moves, before, now) and _is_sure(maps, now, transform):
        message = " ".join(("The vessels confirm the corrected placement.", *maps.scan.notes))
        confidence = min(now.strength() / (2 * _SURE_STRENGTH), 1)
        verdict = Verdict(status="ok", confidence=confidence, message=message)
    else:
        reasons = result.verdict.message if result else ""
        message = f"The vessels do not confirm the corrected placement. {reasons}".strip()
        verdict = Verdict(status="check", confidence=0.4, message=message)
    pixel_um = eye.fundus_um
    error_um = error * pixel_um if error is not None and pixel_um else None
    return Judgement(verdict=verdict, error_px=error, error_um=error_um)


def _moves(maps: EyeMaps, start: Transform, transform: Transform, nudge: float) -> list[_Move]:
    """Return the landmarks that move their part of the scan by more than a nudge."""
    scan, pairs = maps.scan, maps.eye.landmarks
    numbers = [number for number, pair in enumerate(pairs, 1) if pair.active]
    if not numbers:
        return []
    sources = np.array([pair.source for pair in pairs if pair.active])
    is_raster = scan.pattern == "raster"
    vessels = maps.view.to_full(maps.view.lines.points) if is_raster else np.empty((0, 2))
    grid = pixel_grid(scan.size, (24, 24 if is_raster else scan.size[1])).reshape(-1, 2)
    points = np.vstack([vessels, grid, sources])
    was = np.nan_to_num(start(points))
    shifts = np.linalg.norm(np.nan_to_num(transform(points)) - was, axis=1)
    _, nearest = KDTree(was[-len(sources) :]).query(was)
    moves = []
    for index, number in enumerate(numbers):
        own = shifts * (nearest == index)
        if own.max() > nudge:
            carried = own[: len(vessels)] > max(nudge, own.max()) / 2
            moves.append(_Move(number, float(own.max()), carried))
    return moves


def _not_borne_out(moves: list[_Move], before: _Overlay, now: _Overlay) -> list[_Move]:
    """Return the moves whose vessels now match no better than luck, or worse than they did."""
    # Close landmarks have few vessels each, so those that match plainly pool theirs.
    plain = [move for move in moves if now.agreement(move.carried) > _PLAIN_AGREEMENT]
    return [
        move
        for move in moves
        if _harms(move, before, now)
        or now.agreement(move.carried) < _LOCAL_AGREEMENT
        or now.strength(now.carried_by(plain if move in plain else [move])) < _LOCAL_STRENGTH
    ]


def _harms(move: _Move, before: _Overlay, now: _Overlay) -> bool:
    return now.agreement(move.carried) < before.agreement(move.carried)


def _error(before: _Overlay, now: _Overlay, wrong: list[_Move]) -> float:
    """Return the mean distance of matched points from their vessels, in the photograph's view.

    Points that a wrong landmark pulled off their vessels match nothing now, and would drop out of
    the mean. They are measured from the vessels on which they lay.
    """
    pulled = now.carried_by(wrong)
    across = np.abs(((now.points - before.matches.targets) * before.matches.normals).sum(axis=1))
    weights = np.where(pulled, before.matched, now.matched)
    return float(weights @ np.where(pulled, across, now.matches.distances) / (weights.sum() + 1e-9))


def _is_mended(moves: list[_Move], before: _Overlay | None, now: _Overlay) -> bool:
    """Say whether the vessels that moved match clearly better. A nudge dispels no doubt."""
    moved = now.carried_by(moves)
    return before is None or now.agreement(moved) > before.agreement(moved) + _LEAST_MENDING


def _is_sure(maps: EyeMaps, now: _Overlay, transform: Transform) -> bool:
    """Say whether vessels match all over the scan, and it has the shape that was stated."""
    if now.agreement() < _SURE_AGREEMENT or now.strength() < _SURE_STRENGTH:
        return False
    if not _has_stated_shape(maps.eye, transform):
        return False
    scan, photo = maps.view, maps.photo
    places = scan.lines.points
    if dissent_of(places / scan.size, now.gained, now.possible, now.by_chance) > _MOST_DISSENT:
        return False
    grid = pixel_grid(scan.size, (16, 16)).reshape(-1, 2)
    seen = interpolate_at(photo.field, photo.from_full(transform(scan.to_full(grid))), 0) > 0.5
    scanned = interpolate_at(scan.field, grid) > 0.5
    seen &= scanned
    if seen.sum() <= LEAST_OVERLAP * scanned.sum():
        return False
    supported = places[now.gained > 0.3 * now.possible + 1e-9]
    gaps, _ = KDTree(supported).query(grid[seen])
    return bool(np.percentile(gaps, 90) < _FARTHEST_SUPPORT * np.sqrt(np.prod(scan.size)))


def _has_stated_shape(eye: Eye, transform: Transform) -> bool:
    scan_mm = eye.known_scan_mm
    if scan_mm is None or eye.size is None:
        return True
    a, b, c, d = transform(corners(eye.size))
    width, height = np.linalg.norm([b + c - a - d, c + d - a - b], axis=1) / scan_mm
    return bool(abs(np.log(height / width)) <= SHAPE_TOLERANCE)


def _blame(eye: Eye, wrong: list[_Move], error: float | None) -> str:
    pixel_um = eye.fundus_um

    def length(pixels: float) -> str:
        return f"{pixels * pixel_um:.0f} µm" if pixel_um else f"{pixels:.1f} px"

    worst = max(wrong, key=lambda move: move.pixels)
    message = (
        f"Landmark {worst.number} moves the scan by {length(worst.pixels)}, and the vessels "
        "there do not bear it out. Move it or switch it off."
    )
    return message if error is None else f"{message} The error is now {length(error)}."
