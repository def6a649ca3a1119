"""One fovea for an eye, from its OCT's pit, its photograph, its localizer and its scan's aim."""

import math
from dataclasses import dataclass
from typing import Literal

from ...base.types import XY
from ...data.registration import SPAN_UM, Anatomy
from ...data.verdict import Status

FoveaSource = Literal[
    "a person", "the pit in the layers", "the photograph", "the scan's picture", "the scan's aim"
]

_CONFIRMING_UM = 300
"""Two witnesses this near to each other put the fovea well inside the central subfield."""
_DISPUTING_UM: dict[Status, float] = {"ok": 600, "check": SPAN_UM / 2}
"""How far off a picture's fovea can be, by its status."""
_PIT_TO_DISC_UM = (3000, 7000)


@dataclass(frozen=True)
class Fovea:
    """An eye's fovea, and how far it can be trusted.

    Attributes
    ----------
    place
        As x, y in the photograph's pixels.
    status, message
        `ok` if it may be measured from, `check` if it is unconfirmed or disputed, or `failed`.
    sources
        The one that gave the place, then those that confirm it.
    """

    place: XY | None = None
    status: Status = "failed"
    message: str = "No pit and no picture shows the fovea."
    sources: tuple[FoveaSource, ...] = ()

    @property
    def confirmed(self) -> XY | None:
        """The place, if thicknesses and distances may be measured from it."""
        return self.place if self.status == "ok" else None

    @property
    def source(self) -> FoveaSource | None:
        """Who or what gave the place."""
        return self.sources[0] if self.sources else None

    @property
    def evidence(self) -> str:
        """A sentence or two on what the place rests on, and what speaks against it."""
        if not self.sources:
            return self.message
        first, *others = self.sources
        confirmed = f", confirmed by {' and '.join(others)}" if others else ""
        return f"Set by {first}{confirmed}. {self.message}".strip()


def combine_evidence(
    pit: XY | None = None,
    photograph: Anatomy | None = None,
    scan_picture: Anatomy | None = None,
    aim: XY | None = None,
    pixel_um: float | None = None,
) -> Fovea:
    """Choose an eye's fovea, and say whether its witnesses agree.

    The pit is `ok` unless a picture disputes it. A picture's own `ok` allows for 600 µm, which is
    too far for the central subfield, so it needs a second witness.

    Parameters
    ----------
    pit
        The foveal pit in the OCT's layers, as x, y in the photograph's pixels.
    photograph, scan_picture
        What the photograph shows, and the scan's localizer or en face picture, in the same pixels.
    aim
        The middle of an OCT scan, where the eye was asked to look. It only ever supports a
        picture.
    pixel_um
        The side of a pixel. It is used only if no picture tells the span.

    Examples
    --------
    >>> seen = Anatomy(fovea=(300, 250), disc=(535, 230), status="ok", message="", span_px=235)
    >>> combine_evidence(pit=(303, 252), photograph=seen).evidence
    'Set by the pit in the layers, confirmed by the photograph.'
    >>> combine_evidence(pit=(360, 250), photograph=seen).message
    'The photograph puts it 1.2 mm away.'
    """
    given: dict[FoveaSource, Anatomy | None] = {
        "the photograph": photograph,
        "the scan's picture": scan_picture,
    }
    pictures = {name: each for name, each in given.items() if each}
    # The span comes first, since a scan's stated size may be wrong. NaN never agrees or disputes.
    span_px = next((each.span_px for each in pictures.values() if each.span_px), None)
    scale = SPAN_UM / span_px if span_px else pixel_um or math.nan
    claims = [
        (name, each.fovea, each)
        for status in _DISPUTING_UM
        for name, each in pictures.items()
        if each.fovea and each.status == status
    ]
    if pit and not _is_outside_macula(pit, list(pictures.values()), scale):
        claims.insert(0, ("the pit in the layers", pit, Anatomy(status="ok", message="")))
    if not claims:
        return Fovea()
    (first, place, best), *others = claims
    sources, doubts = [first], [] if best.status == "ok" else [best.message]
    for name, other, picture in others:
        apart = math.dist(place, other) * scale
        if apart <= _CONFIRMING_UM:
            sources.append(name)
        elif apart > _DISPUTING_UM[picture.status] or (
            # Thinning beside the fovea pulls the pit aside, and two witnesses then outvote it.
            picture.status == "ok" and aim and math.dist(other, aim) < math.dist(place, aim) / 2
        ):
            doubts.append(f"{name.capitalize()} puts it {apart / 1000:.1f} mm away.")
    if first != "the pit in the layers":
        if aim and math.dist(place, aim) * scale <= _CONFIRMING_UM:
            sources.append("the scan's aim")
        if len(sources) == 1 and not doubts:
            doubts.append("No pit or second picture confirms it.")
    return Fovea(place, "check" if doubts else "ok", " ".join(doubts), (*sources,))


def _is_outside_macula(hollow: XY, pictures: list[Anatomy], pixel_um: float) -> bool:
    """Say whether a hollow is the disc's cup or a scar, by the first picture that is sure."""
    least, most = _PIT_TO_DISC_UM
    for each in pictures:
        if each.fovea and each.status == "ok":
            return math.dist(hollow, each.fovea) * pixel_um > SPAN_UM / 2
        if each.disc:
            to_disc = math.dist(hollow, each.disc) * pixel_um
            return to_disc < least or to_disc > most
    return False
