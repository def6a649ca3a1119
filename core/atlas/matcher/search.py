"""From thousands of rough candidates to a few fitted ones, looking closer as they thin out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ...geometry.stages import Plane
from ...progress import Progress, silent
from ...types import Array
from ..tissue import Tissue, without_haze
from ..volume import Atlas
from .bank import bank_of, torn_guesses, whole_guesses
from .field import Field, field_of
from .fit import Detail, Fitter, Scores, radius_of
from .samples import Specimen

Proposals = tuple[Array, Array]
"""Planes that another model suggests: (n, 3) normals, and `normal . point` in micrometres."""

RIVAL_RADII = 0.25
"""Candidates that put the tissue this far apart are different answers, not variants of one."""

_STIFF, _SUPPLE = (0.05, 0.015), (0.2, 0.2)
_CLEAR_GRAIN, _CLEAR_LEAD = 0.62, 25


@dataclass(frozen=True)
class Round:
    """Fit for `steps` at a `detail`, then keep the best `keep` that lie `apart` radii apart.

    The best few `rivals` that lie far apart are kept too, lest variants of one answer crowd out
    every other.
    """

    detail: Detail
    steps: int
    keep: int
    apart: float
    rivals: int = 0


@dataclass(frozen=True)
class Matches:
    """Fitted candidates, best first, with the fitter whose terms they use."""

    candidates: Tensor
    scores: Scores
    fitter: Fitter

    def of(self, rows: Sequence[int]) -> "Matches":
        """Return some of the matches."""
        return Matches(self.candidates[list(rows)], self.scores.of(rows), self.fitter)

    def planes(self) -> list[Plane]:
        """Return the plane that fits each candidate best, from section pixels to micrometres."""
        return _planes(self.fitter.field, self.fitter.specimen, self.candidates)


class Matcher:
    """Finds and fits sections in one atlas, across one of its axes or, with none, in any plane."""

    def __init__(self, atlas: Atlas, axis: int | None, progress: Progress = silent) -> None:
        self.field = field_of(atlas, progress)
        self.axis = axis
        # A brain is cut as one firm block, whereas an embryo's pose differs from its atlas's.
        self.stiff = atlas.is_brain
        stiffness = _STIFF if self.stiff else _SUPPLE
        self.rounds = [
            Round(Detail(0.09, 8, 20), 3, 200, 0.08, 60),
            Round(Detail(0.06, 12, 28, 6, stiffness), 4, 40, 0.06, 24),
            Round(Detail(0.04, 20, 36, 12, stiffness), 5, 12, 0.05, 9),
            Round(Detail(0.025, 32, 56, 20, stiffness), 6, 6, 0.04, 6),
        ]

    def search(
        self,
        tissue: Tissue,
        proposals: Sequence[Proposals] = (),
        suggested: Sequence[Plane] = (),
        progress: Progress = silent,
    ) -> Matches:
        """Find the best few distinct planes, trying harder until one of them clearly wins.

        Each `suggested` plane, and the best fit near each proposal, is among those returned.
        """
        found: dict[Specimen, Matches] = {}
        best = None
        for attempt, (specimen, starts) in enumerate(self._attempts(tissue, progress)):
            progress(1 - 0.6**attempt, "Fitting planes")
            matches = self.refine(specimen, starts, self.rounds)
            found[specimen] = (
                self.merged([matches, found[specimen]]) if specimen in found else matches
            )
            best = max(found.values(), key=lambda other: float(other.scores.total[0]))
            if attempt == 0 and (suggested or proposals):
                best = self.merged([best, *self._followed(specimen, proposals, suggested)])
                found[specimen] = best
            if self._is_clear(best):
                return best
        assert best is not None
        return best if self.stiff else self._shaken(best)

    def starts_near(self, specimen: Specimen, proposals: Proposals) -> Tensor:
        """Return the likeliest ways for a section, whole or torn, to lie near some planes."""
        bank = bank_of(self.field, self.axis)
        normals, offsets_um = proposals
        offsets = (offsets_um - normals @ self.field.origin_um) / self.field.cell_um
        near = bank.near(normals, offsets, 4)
        guesses = whole_guesses(), torn_guesses(specimen)
        return torch.cat([bank.search(specimen, each, 30, near) for each in guesses])

    def refine(
        self,
        specimen: Specimen,
        candidates: Tensor,
        rounds: Sequence[Round],
        fitter: Fitter | None = None,
        in_plane: bool = False,
    ) -> Matches:
        """Run rounds on flat candidates, or on those of an earlier `fitter`.

        With `in_plane`, each candidate may only slide and bend within its own plane.
        """
        direction = None if self.axis is None else np.eye(3)[self.axis]
        for current in rounds:
            previous, fitter = (
                fitter,
                Fitter(self.field, specimen, current.detail, direction, in_plane),
            )
            candidates, scores = fitter.fit(fitter.adopt(candidates, previous), current.steps)
            matches = self._best_distinct(Matches(candidates, scores, fitter), current)
            candidates = matches.candidates
        return matches

    def starts(self, specimen: Specimen, planes: Sequence[Plane]) -> Tensor:
        """Return planes as flat candidates."""
        matrices = np.array([plane.array() for plane in planes]) @ np.linalg.inv(specimen.from_full)
        matrices[..., 2] -= self.field.origin_um
        return torch.tensor(matrices / self.field.cell_um).float().to(self.field.table.device)

    def planes(self, specimen: Specimen, candidates: Tensor) -> list[Plane]:
        """Return candidates as planes."""
        return _planes(self.field, specimen, candidates)

    def around(self, specimen: Specimen, start: Tensor) -> Matches:
        """Fit from one flat candidate and from many near it, and stay near it."""
        starts = torch.cat([start, _jittered(start.repeat(150, 1, 1), 0.09)])
        matches = self.refine(specimen, starts, self.rounds)
        strayed = self.separations(torch.cat([start, matches.candidates[..., :3]]), False)[0, 1:]
        return matches.of([int((matches.scores.total - 60 * strayed.square()).argmax())])

    def merged(self, groups: Sequence[Matches]) -> Matches:
        """Pool finished matches of one specimen, without duplicates."""
        fitter = groups[0].fitter
        candidates, scores = fitter.fit(torch.cat([group.candidates for group in groups]), 0)
        everything = Round(fitter.detail, 0, len(candidates), self.rounds[-1].apart)
        return self._best_distinct(Matches(candidates, scores, fitter), everything)

    def separations(self, candidates: Tensor, mirrors_count: bool = True) -> Tensor:
        """Return how far each candidate puts the tissue from where each other does, in radii.

        In a symmetric atlas, a plane and its mirror image count as one, if `mirrors_count`.
        """
        flat = candidates[..., :3] * candidates.new_tensor([0.5**0.5, 0.5**0.5, 1])
        flat[..., 2] -= flat.new_tensor(self.field.middle)
        distances = torch.cdist(flat.flatten(1), flat.flatten(1))
        if mirrors_count and self.field.mirror_axis is not None:
            mirrored = flat.clone()
            mirrored[:, self.field.mirror_axis] *= -1
            distances = distances.minimum(torch.cdist(flat.flatten(1), mirrored.flatten(1)))
        return distances / radius_of(candidates)[:, None]

    def _followed(
        self, specimen: Specimen, proposals: Sequence[Proposals], suggested: Sequence[Plane]
    ) -> Iterator[Matches]:
        """Fit other models' ideas apart from the bank's, so that they reach the final ranking."""
        if suggested:
            rounds = [replace(each, keep=len(suggested), rivals=0) for each in self.rounds[1:]]
            yield self.refine(specimen, self.starts(specimen, suggested), rounds)
        for planes in proposals:
            rounds = [replace(each, keep=max(each.keep // 8, 2), rivals=2) for each in self.rounds]
            yield self.refine(specimen, self.starts_near(specimen, planes), rounds)

    def _attempts(self, tissue: Tissue, progress: Progress) -> Iterator[tuple[Specimen, Tensor]]:
        """Yield starting candidates, under ever less likely ideas of what the section is."""
        bank = bank_of(self.field, self.axis, progress)
        breadth = 1 if self.axis is not None else 3
        specimens = [Specimen(tissue)]
        yield specimens[0], bank.search(specimens[0], whole_guesses(), 400 * breadth)
        # A brain's outline includes its pale fibre tracts, so its mask must stay generous.
        if not self.stiff and (strong := without_haze(tissue)) is not None:
            specimens.insert(0, Specimen(strong))
            yield specimens[0], bank.search(specimens[0], whole_guesses(), 400 * breadth)
        for specimen in specimens:
            yield specimen, bank.search(specimen, torn_guesses(specimen), 700 * breadth)

    def _is_clear(self, matches: Matches) -> bool:
        rivals = matches.scores.total[self.separations(matches.candidates)[0] > RIVAL_RADII]
        lead = matches.scores.total[0] - rivals.max() if len(rivals) else torch.inf
        return bool(matches.scores.grain[0] > _CLEAR_GRAIN and lead > _CLEAR_LEAD)

    def _shaken(self, matches: Matches) -> Matches:
        """Restart from around the best few. A fit to a bent section often stops half right."""
        leaders = _jittered(matches.candidates[:4].repeat(50, 1, 1), 0.13)
        fitter = matches.fitter
        rounds = [self.rounds[1], *self.rounds[1:]]
        return self.merged([self.refine(fitter.specimen, leaders, rounds, fitter), matches])

    def _best_distinct(self, matches: Matches, current: Round) -> Matches:
        totals = matches.scores.total.nan_to_num(-1e9)
        order = totals.argsort(descending=True, stable=True)[:700]
        gaps = self.separations(matches.candidates[order]).cpu().numpy()
        kept = distinct(gaps, current.apart)[: current.keep]
        kept += distinct(gaps, RIVAL_RADII)[: current.rivals]
        return matches.of(order[sorted(set(kept))].tolist())


def _jittered(candidates: Tensor, radii: float) -> Tensor:
    shake = torch.randn(candidates.shape, generator=torch.Generator().manual_seed(0))
    return candidates + radii * radius_of(candidates)[:, None, None] * shake.to(candidates.device)


def _planes(field: Field, specimen: Specimen, candidates: Tensor) -> list[Plane]:
    matrices = candidates[..., :3].double().cpu().numpy() * field.cell_um
    matrices[..., 2] += field.origin_um
    return [Plane.of(matrix @ specimen.from_full) for matrix in matrices]


def distinct(separations: Array, apart: float) -> list[int]:
    """Return, in order, the candidates that lie `apart` from all those returned before them."""
    covered = np.zeros(len(separations), bool)
    kept = []
    for rank, row in enumerate(separations):
        if not covered[rank]:
            kept.append(rank)
            covered |= row < apart
    return kept
