"""How far a placement can be trusted, and why not."""

from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp

from ...base.types import Array
from ...data.placement import Hints
from ...data.verdict import Status, Verdict
from ..matcher.search import RIVAL_RADII, distinct
from ..volume import Atlas
from .doubts import DOUBTFUL, hint_doubts
from .warp import Fitted

TRUSTED = 0.8
"""The confidence from which a placement with no other doubt is `ok`."""

_MOST_MISFIT = 0.12
LEAST_OUTLINE = 0.33
"""Another organ's texture can pass for some corner of an atlas, but seldom its outline too."""


def chance_of_first(odds: Array, separations: Array) -> float:
    """Return the probability that the first candidate is right, and neither a rival nor none."""
    rivals = distinct(separations, RIVAL_RADII)
    return float(np.exp(odds[0] - logsumexp([0, *odds[rivals]])))


def doubts_about(fitted: Fitted, hints: Hints, atlas: Atlas) -> list[str]:
    """Return the reasons, apart from the match itself, to look at a placement."""
    doubts = []
    if fitted.misfit_share > _MOST_MISFIT:
        doubts.append(f"{fitted.misfit_share:.0%} of the stain is unlike this plane's.")
    elif fitted.outline_share < LEAST_OUTLINE:
        doubts.append("Little of its outline follows the atlas's. Is it torn, or another organ?")
    return doubts + hint_doubts(hints, atlas, fitted.transform, fitted.size)


def verdict(confidence: float, doubts: Sequence[str], notes: Sequence[str] = ()) -> Verdict:
    """Combine a match's confidence with doubts, which forbid `ok`, and notes, which do not."""
    if doubts:
        confidence = min(confidence, DOUBTFUL)
    elif confidence < TRUSTED:
        doubts = ["No plane matches clearly. Compare the candidates, or tick what you can see."]
    status: Status = "check" if doubts else "ok"
    return Verdict(
        status=status, confidence=round(confidence, 3), message=" ".join([*doubts, *notes])
    )
