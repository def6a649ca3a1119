"""One fovea, disc and side for an eye, from its OCT's pit, its localizer and its photograph."""

import math
from dataclasses import dataclass
from statistics import fmean

from ...project.eye import Side
from ...project.item import Status
from ...types import XY
from .anatomy import SPAN_UM, Anatomy

PIT, PHOTOGRAPH, LOCALIZER = "the pit in the layers", "the photograph", "the localizer"

_AGREEING_UM: dict[Status, float] = {"ok": 600, "check": 1500}
"""How far a picture's fovea may lie from a better one, by the picture's own status."""
_AGREEING_DISCS_UM = 900  # about a disc's radius
_CUP_UM = 1500
_PIT_TO_DISC_UM = (3000, 7000)


@dataclass(frozen=True)
class EyeAnatomy:
    """An eye's fovea, disc and side. What no source gives is None.

    Attributes
    ----------
    status, message
        The fovea's. Any disagreement gives `check`, since it also puts the fovea in doubt.
    fovea_sources, disc_sources, side_sources
        The sources that agree with each value. The value is the first one's.
    """

    fovea: XY | None
    disc: XY | None
    side: Side | None
    status: Status
    message: str
    fovea_sources: tuple[str, ...]
    disc_sources: tuple[str, ...]
    side_sources: tuple[str, ...]


def combine_evidence(
    pit: XY | None = None,
    localizer: Anatomy | None = None,
    photograph: Anatomy | None = None,
    pixel_um: float | None = None,
) -> EyeAnatomy:
    """Choose an eye's fovea, disc and side, and say whether the sources agree.

    The pit is trusted most, then a picture whose fovea is `ok`, the photograph first.

    Parameters
    ----------
    pit
        The foveal pit in the OCT's layers, as x, y in pixels.
    localizer, photograph
        What each shows, in the same frame as the pit. `Anatomy.carry` changes the frame.
    pixel_um
        The side of that frame's pixel. Without it, the disc is taken to be 4.7 mm from the fovea.

    Examples
    --------
    >>> seen = Anatomy((300, 250), (535, 230), "right", "ok", "", span_px=235)
    >>> eye = combine_evidence(pit=(303, 252), photograph=seen)
    >>> eye.fovea, eye.status, eye.fovea_sources
    ((303, 252), 'ok', ('the pit in the layers', 'the photograph'))
    >>> combine_evidence(pit=(360, 250), photograph=seen).message
    'The photograph puts the fovea 1.2 mm from where the pit in the layers does.'
    """
    pictures = {name: each for name, each in ((PHOTOGRAPH, photograph), (LOCALIZER, localizer)) if each}
    spans = [each.span_px for each in pictures.values() if each.span_px]
    # Where the scale is unknown, distances are NaN, and NaN never counts as agreement.
    scale = pixel_um or (SPAN_UM / fmean(spans) if spans else math.nan)

    discs = [(name, each.disc, _AGREEING_DISCS_UM) for name, each in pictures.items() if each.disc]
    disc, disc_sources, disc_doubts = _choose_place("disc", discs, scale)
    foveas = [
        (name, each.fovea, _AGREEING_UM[status])
        for status in _AGREEING_UM
        for name, each in pictures.items()
        if each.fovea and each.status == status
    ]
    to_disc = math.dist(pit, disc) * scale if pit and disc else math.nan
    is_cup = to_disc < _CUP_UM  # the disc's cup is a hollow too
    if pit and not is_cup:
        foveas.insert(0, (PIT, pit, 0))
    fovea, fovea_sources, doubts = _choose_place("fovea", foveas, scale)
    if PIT in fovea_sources:
        if to_disc < _PIT_TO_DISC_UM[0] or to_disc > _PIT_TO_DISC_UM[1]:
            doubts.append(f"The pit is {to_disc / 1000:.1f} mm from the disc, where 4.7 is usual.")
    elif fovea and (best := pictures[fovea_sources[0]]).status != "ok":
        doubts.append(best.message)
    doubts += disc_doubts

    sides = {name: each.side for name, each in pictures.items() if each.side}
    if len({*sides.values()}) > 1:
        doubts.append(
            f"The photograph shows a {sides[PHOTOGRAPH]} eye, "
            f"but the localizer a {sides[LOCALIZER]} one."
        )
        sides = {}
    status: Status = "failed" if fovea is None else "check" if doubts else "ok"
    message = " ".join(doubts if fovea else ["The fovea was not found.", *doubts])
    side = next(iter(sides.values()), None)
    return EyeAnatomy(fovea, disc, side, status, message, fovea_sources, disc_sources, (*sides,))


def _choose_place(
    what: str, claims: list[tuple[str, XY, float]], pixel_um: float
) -> tuple[XY | None, tuple[str, ...], list[str]]:
    """Return the first claim's place, the sources that agree, and a sentence on each other one.

    A claim is a source, its place, and how many micrometres away it still agrees.
    """
    if not claims:
        return None, (), []
    (first, place, _), *others = claims
    sources, doubts = [first], []
    for source, other, tolerance in others:
        apart = math.dist(place, other) * pixel_um
        if apart <= tolerance:
            sources.append(source)
        else:
            distance = f"{apart / 1000:.1f} mm" if math.isfinite(apart) else "an unknown distance"
            doubts.append(f"{source.capitalize()} puts the {what} {distance} from where {first} does.")
    return place, (*sources,), doubts
