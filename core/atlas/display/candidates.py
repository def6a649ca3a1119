"""The planes to offer a person, each with the one chance that is quoted for it everywhere."""

from dataclasses import dataclass

from ...data.placement import Placement
from ...geometry.stages import Plane

_LEAST_SHARE = 0.01
"""A plane with less than this share of the best one's chance has, in effect, none."""


@dataclass(frozen=True)
class Offer:
    """A plane that a person can take.

    Attributes
    ----------
    index
        Into the placement's candidates. None for a series' plane that is not among them.
    has_chance
        Whether it is worth a look.
    """

    index: int | None
    plane: Plane
    chance: float
    has_chance: bool
    opinions: dict[str, float]


def list_offers(placement: Placement, chosen: int | None) -> list[Offer]:
    """Return a placement's candidates, of which it took `chosen`, or None if it took another plane.

    Candidates' probabilities only compare them with each other, on the picture alone. So the plane
    that was taken is given as it was finally fitted, with the verdict's confidence. The others
    keep their proportion to it, and share no more than the chance that it is wrong.
    """
    if placement.transform is None or not placement.candidates:
        return []
    candidates, confidence = placement.candidates, placement.verdict.confidence
    own = 0.0 if chosen is None else candidates[chosen].probability
    scale = (1 - confidence) / max(1 - own, 1e-12)
    scale = min(scale, confidence / own) if own else scale
    chances = [scale * candidate.probability for candidate in candidates]
    least = _LEAST_SHARE * max(confidence, *chances)
    # Where the picture and the ticks disagree, the second candidate is the other one's answer.
    is_disputed = placement.verdict.status != "ok" and "ticks" in candidates[0].opinions
    offers = [
        Offer(i, each.plane, chance, chance >= least or (is_disputed and i < 2), each.opinions)
        for i, (each, chance) in enumerate(zip(candidates, chances, strict=True))
    ]
    if chosen is None:
        return [Offer(None, placement.transform.plane, confidence, True, {}), *offers]
    opinions = candidates[chosen].opinions
    offers[chosen] = Offer(chosen, placement.transform.plane, confidence, True, opinions)
    return offers
