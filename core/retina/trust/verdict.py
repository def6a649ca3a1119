"""Whether a fit can be trusted, judged on stretches of vessel that it did not see.

Two logistic regressions on the same measures give the chance that the fit is of the right eye and
place, and the chance that it is then accurate. They are fitted on synthetic pairs.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage
from scipy.special import expit

from ...base.types import XY, Array, Size
from ...data.verdict import Verdict
from ...geometry.pixels import corners, pixel_grid
from ...geometry.resampling import interpolate_at
from ...geometry.transform import Transform
from ..nonrigid.solver import WarpFit
from ..search.shadows import MOST_ROWS, shadow_evidence

_OK, _CERTAIN, _HOPELESS = 0.9, 0.95, 0.2
"""The chances above which a fit is `ok` and ends the search, and below which it has `failed`."""
_CLEAR_SIGNIFICANCE = 23  # Above this, faint shadows would add nothing worth their time.
LEAST_OVERLAP = 0.2
_LEAST_AGREEMENT = 0.2
"""Any two eyes are a little alike, which over a very wide field adds up to significance."""
_SHAPE_TOLERANCE = 0.18  # the log of the found shape over the stated one
_REGIONS_ACROSS = 5


class Term(NamedTuple):
    """One measure in the status's model: its usual value in a good fit, and its two weights."""

    usual: float
    for_place: float
    for_accuracy: float
    doubt: str


FEW_MATCHES = "Too few vessels match to be sure that this is the same eye and the right place."
# From `python -m benchmarks.retina_calibration fit`.
INTERCEPTS = 4.82, 6.30
TERMS = {
    "log_significance": Term(2.97, 4.54, 0.231, FEW_MATCHES),
    "mismatch_share": Term(
        0, -7.82, -10.9, "In part of the image, the vessels do not line up with the photograph's."
    ),
    "log_uncertainty": Term(
        0.301,
        -0.681,
        -3.1,
        "Part of the image has no matching vessel nearby, so its position there is a guess.",
    ),
    "distortion": Term(
        0.009,
        -3.92,
        -181,
        "The image had to be bent more than usual to fit. Check that the vessels line up.",
    ),
}


@dataclass(frozen=True)
class FitQuality:
    """How a fit fares on held-out vessels.

    Attributes
    ----------
    agreement
        The share that land on a like-directed vessel, beyond chance: 0 for a wrong eye.
    significance
        The agreement times the root of the vessels' length: how unlikely it is by chance.
        Shadows too faint for the vessel map add to it, which matters for a sparse scan.
    mismatch_share
        The share of the scan's vessels in regions that do no better than chance.
    uncertainty
        The standard error, in working pixels, that nine tenths of the overlap stay below.
    distortion
        How far the mapping departs from an affine one, as a share of the scan's side.
    overlap
        The share of the smaller image that lies on the other.
    error
        The mean distance, in the photograph's working image, from matched points to their vessels.
    """

    agreement: float
    significance: float
    mismatch_share: float
    uncertainty: float
    distortion: float
    overlap: float
    error: float

    @classmethod
    def of(cls, fit: WarpFit) -> Self:
        """Cross-validate a fit."""
        points, tangents = fit.on_photo(fit.held_out())
        tolerance = 1.2 * fit.coarse_px * fit.zoom
        matches = fit.photo.index.match(points, tangents)
        weights = fit.lines.weights * matches.inside
        chance = fit.photo.index.chance(points, tangents, tolerance, 12)
        gained, possible = weights * (matches.hits(tolerance) - chance), weights * (1 - chance)
        agreement = float(gained.sum() / (possible.sum() + 1e-9))
        length = weights.sum() * len(fit.scan.lines) / len(fit.lines) / fit.coarse_px

        mismatch_share = mismatch_share_of(
            fit.lines.points / fit.scan.size, gained, possible, weights * chance
        )

        grid = pixel_grid(fit.scan.size, (16, 16)).reshape(-1, 2)
        placed = grid @ fit.placement[:2, :2].T + fit.placement[:2, 2]
        shared = (interpolate_at(fit.photo.field, placed, 0) > 0.5) & (
            interpolate_at(fit.scan.field, grid) > 0.5
        )
        errors: Array = fit.uncertainty(grid[shared] if shared.any() else grid) / fit.coarse_px
        bends = fit.model.basis(grid[shared] if shared.sum() > 3 else grid)
        moves = bends @ fit.solution
        bends = moves - bends[:, :3] @ np.linalg.lstsq(bends[:, :3], moves)[0]
        matched = weights * matches.similarity * (matches.distances < 3 * tolerance)
        significance = agreement * float(np.sqrt(length))
        if significance < _CLEAR_SIGNIFICANCE:
            significance += max(_faint_shadows(fit) - 2, 0)
        smaller_area = min(fit.scan.field.sum(), fit.photo.field.sum() / fit.zoom**2)
        return cls(
            agreement=agreement,
            significance=significance,
            mismatch_share=mismatch_share,
            uncertainty=float(np.percentile(errors, 90)),
            distortion=float(np.sqrt(bends.var(axis=0).sum() / np.prod(fit.scan.size))),
            overlap=float(shared.mean() * fit.scan.field.size / smaller_area),
            error=float(matched @ matches.distances / (matched.sum() + 1e-9)),
        )

    @property
    def log_significance(self) -> float:
        """The significance as the model takes it."""
        return float(np.log(max(self.significance, 1)))

    @property
    def log_uncertainty(self) -> float:
        """The uncertainty as the model takes it."""
        return float(np.log(max(self.uncertainty, 0.1)))

    @property
    def chance_of_place(self) -> float:
        """The chance that this is the right eye, and about the right place."""
        return float(expit(INTERCEPTS[0] + self._effects()[:, 0].sum()))

    @property
    def chance_of_accuracy(self) -> float:
        """The chance that the mean error is under 100 µm."""
        return float(expit(INTERCEPTS + self._effects().sum(axis=0)).prod())

    @property
    def is_ok(self) -> bool:
        """Whether the status is `ok`."""
        is_enough = self.overlap >= LEAST_OVERLAP and self.agreement >= _LEAST_AGREEMENT
        return is_enough and self.chance_of_accuracy > _OK

    @property
    def is_certain(self) -> bool:
        """Whether no wider search could be expected to do better."""
        return self.is_ok and self.chance_of_accuracy > _CERTAIN

    def verdict(self) -> Verdict:
        """Return the status, with the main reasons for doubt."""
        confidence = self.chance_of_accuracy
        if self.is_ok:
            return Verdict(status="ok", confidence=confidence)
        if self.chance_of_place < _HOPELESS:
            message = (
                "The vessels in the two images do not match. Check that both show the same eye, "
                "or place the window by hand."
            )
            return Verdict(status="failed", confidence=confidence, message=message)
        doubts = ["The two images overlap only a little."] * (self.overlap < LEAST_OVERLAP)
        if self.agreement < _LEAST_AGREEMENT:
            doubts.append(FEW_MATCHES)
        elif confidence <= _OK:
            effects = self._effects()[:, 0 if self.chance_of_place < _OK else 1]
            terms = zip(effects, TERMS.values(), strict=True)
            doubts += [term.doubt for effect, term in terms if effect <= 0.6 * effects.min()]
        return Verdict(status="check", confidence=min(confidence, _OK), message=" ".join(doubts))

    def _effects(self) -> Array:
        """Return what each term adds to the two log odds, as (terms, 2)."""
        return np.array(
            [
                np.multiply(getattr(self, name) - term.usual, (term.for_place, term.for_accuracy))
                for name, term in TERMS.items()
            ]
        )


def describe_wrong_shape(transform: Transform, size: Size, scan_mm: XY | None) -> str:
    """Say what shape a scan has on the photograph, or return "" if that is the stated one."""
    a, b, c, d = transform(corners(size))
    width, height = np.linalg.norm([b + c - a - d, c + d - a - b], axis=1)
    if scan_mm is None or abs(np.log(height / width * scan_mm[0] / scan_mm[1])) <= _SHAPE_TOLERANCE:
        return ""
    found_mm = f"{scan_mm[0]:.3g} x {scan_mm[0] * height / width:.2g} mm"
    return f"The scan's shape is nearer {found_mm} than its stated size."


def mismatch_share_of(places: Array, gained: Array, possible: Array, by_chance: Array) -> float:
    """Return the share of vessels in regions that do no better than chance.

    `places` run from 0 to 1 over the scan. The rest are each point's weighted matches.
    """
    agreement = gained.sum() / (possible.sum() + 1e-9)
    cells = (places * _REGIONS_ACROSS).astype(int)
    region = np.clip(cells, 0, _REGIONS_ACROSS - 1) @ (1, _REGIONS_ACROSS)
    gain, stake, crowding = (np.bincount(region, v) for v in (gained, possible, by_chance))
    # A region counts against the fit only if the photograph shows vessels there too.
    seen = crowding / (stake + 1e-9) > 0.5 * crowding.sum() / (stake.sum() + 1e-9)
    return float(stake[seen & (gain < 0.3 * agreement * stake)].sum() / (stake.sum() + 1e-9))


def _faint_shadows(fit: WarpFit) -> float:
    """Return the evidence of the scan's pixels that lie away from every vessel that was fitted."""
    scan = fit.scan
    width, height = scan.full_size
    grid = pixel_grid(scan.full_size, (min(width, scan.size[0]), height))[
        :: 1 + height // MOST_ROWS
    ]
    at = scan.from_full(grid.reshape(-1, 2)).reshape(grid.shape)
    traced = np.zeros_like(scan.field)
    columns, rows = np.rint(scan.lines.points).astype(int).T
    traced[rows.clip(0, len(traced) - 1), columns.clip(0, traced.shape[1] - 1)] = True
    unused = scan.field & ~ndimage.maximum_filter(traced, 11)
    points = fit.photo.scaling.forward(fit.transform()(grid))
    return shadow_evidence(
        interpolate_at(scan.image, at), points, fit.photo, interpolate_at(unused, at) > 0.9
    )
