"""Fuzzy c-means, and the Takagi-Sugeno-Kang (TSK) warp whose rules sit on its clusters."""

from typing import Literal, Self

import numpy as np
import scipy  # loads `spatial` on first use, which keeps it out of the window's start-up
from pydantic import Field, model_validator

from ..base.errors import FitError
from ..base.types import XY, Array, Frozen, Points
from .stages import Warp


def cmeans_memberships(points: Points, centres: Points) -> Array:
    """Return (points, clusters) memberships for m = 2: inverse squared distances, summing to 1."""
    closeness: Array = 1 / (scipy.spatial.distance.cdist(points, centres, "sqeuclidean") + 1e-12)
    closeness /= closeness.sum(axis=1, keepdims=True)
    return closeness


def fuzzy_cmeans(points: Points, clusters: int, iterations: int = 40) -> Points:
    """Return the centres of fuzzy c-means with m = 2.

    It starts from farthest-point samples, so the same points always give the same centres.
    """
    if not 1 <= clusters <= len(points):
        raise FitError(f"{len(points)} points cannot form {clusters} clusters.")
    distance = np.square(points - points.mean(axis=0)).sum(axis=1)
    tolerance = 1e-3 * np.sqrt(distance.mean())
    centres = np.empty((clusters, points.shape[1]))
    centres[0] = points[distance.argmin()]
    distance = np.full(len(points), np.inf)
    for index in range(1, clusters):
        distance = np.minimum(distance, np.square(points - centres[index - 1]).sum(axis=1))
        centres[index] = points[distance.argmax()]
    for _ in range(iterations):
        weights = np.square(cmeans_memberships(points, centres))
        previous, centres = centres, weights.T @ points / weights.sum(axis=0)[:, None]
        if np.abs(centres - previous).max() <= tolerance:
            break
    return centres


class Rules(Frozen):
    """The premises of a TSK model: where each rule fires.

    Attributes
    ----------
    spacing
        The usual distance between neighbouring centres. It is the unit of the rules' slopes.
    shape
        `cmeans` uses the clustering's own memberships, as the retina paper does. `gaussian`
        memberships have no flat spot at each centre, so they follow a smooth warp more closely.
    reach
        The distance from the centres at which the warp has faded to about a third.
        With None it never fades.
    """

    centres: tuple[XY, ...] = Field(min_length=1)
    spacing: float = Field(gt=0)
    shape: Literal["cmeans", "gaussian"] = "gaussian"
    reach: float | None = Field(default=None, gt=0)

    @classmethod
    def covering(
        cls, points: Points, count: int, shape: Literal["cmeans", "gaussian"] = "gaussian"
    ) -> Self:
        """Cluster points into rules that hold over them and fade beyond them."""
        centres = fuzzy_cmeans(points, count)
        to_nearest = scipy.spatial.distance.cdist(points, centres).min(axis=1)
        spacing = max(2.5 * float(np.sqrt(np.square(to_nearest).mean())), 1e-6)
        reach = max(2 * spacing, 1.6 * float(np.percentile(to_nearest, 99)))
        return cls(centres=centres.tolist(), spacing=spacing, shape=shape, reach=reach)

    def firing(self, points: Points) -> Array:
        """Return (points, rules) firing strengths: they sum to 1 near the data, and 0 far away."""
        centres = np.array(self.centres)
        squared = scipy.spatial.distance.cdist(points, centres, "sqeuclidean")
        strengths: Array
        if self.shape == "cmeans":
            strengths = cmeans_memberships(points, centres)
        else:
            strengths = np.exp((squared.min(axis=1, keepdims=True) - squared) / self.spacing**2)
            strengths /= strengths.sum(axis=1, keepdims=True)
        if self.reach is not None:
            unreached = -np.expm1(-np.square(squared / self.reach**2))
            strengths *= 1 - unreached.prod(axis=1, keepdims=True)
        return strengths

    def basis(self, points: Points) -> Array:
        """Return the (points, 3 * rules) design matrix: firing strength times (1, dx, dy)."""
        firing = self.firing(points)
        x, y = (
            (points[:, [axis]] - np.array(self.centres)[:, axis]) / self.spacing for axis in (0, 1)
        )
        basis = np.stack([firing, firing * x, firing * y], axis=2)
        return basis.reshape(len(points), 3 * len(self.centres))


class FuzzyWarp(Warp):
    """A first-order TSK model of the displacement that the global placement leaves.

    Modelling the displacement, not the position, makes both the Tikhonov penalty and the fading
    of the rules fall back on the global placement.
    """

    kind: Literal["tsk"] = "tsk"
    rules: Rules
    consequents: tuple[XY, ...]
    """One displacement for each column of `Rules.basis`."""

    @model_validator(mode="after")
    def _three_terms_a_rule(self) -> Self:
        if len(self.consequents) != 3 * len(self.rules.centres):
            raise ValueError("each rule needs three consequents")
        return self

    @classmethod
    def fit(
        cls,
        rules: Rules,
        sources: Points,
        targets: Points,
        ridge: float,
        weights: Array | None = None,
    ) -> Self:
        """Fit the consequents by least squares with a Tikhonov penalty of `ridge`."""
        basis = rules.basis(sources)
        weighted = basis if weights is None else basis * weights[:, None]
        normal = weighted.T @ basis + ridge * np.eye(basis.shape[1])
        consequents = np.linalg.solve(normal, weighted.T @ (targets - sources))
        return cls(rules=rules, consequents=consequents.tolist())

    def forward(self, points: Points) -> Points:
        # Each rule is an affine map, so blend their coefficients instead of building the basis.
        terms = np.array(self.consequents).reshape(-1, 3, 2)
        terms[:, 1:] /= self.rules.spacing
        terms[:, 0] -= np.einsum("ri,rij->rj", np.array(self.rules.centres), terms[:, 1:])
        blend = self.rules.firing(points) @ terms.reshape(-1, 6)
        mapped: Points = (
            points + blend[:, :2] + points[:, :1] * blend[:, 2:4] + points[:, 1:] * blend[:, 4:]
        )
        return mapped
