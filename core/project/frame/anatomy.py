"""One fovea and one optic disc for all the images of an eye."""

import math
from dataclasses import dataclass, replace

from ...base.types import XY
from ...data.registration import SPAN_UM
from ...retina.fovea.evidence import Fovea
from ..eye import Eye
from .links import Links

_DISPUTING_UM = 600


@dataclass(frozen=True)
class Mark:
    """A place in the pixels of one of the eye's pictures."""

    key: str
    place: XY

    def on(self, links: Links, key: str) -> XY | None:
        """Return the same place in another picture's pixels."""
        x, y = links.carry([self.place], self.key, key)[0].tolist()
        return (x, y) if math.isfinite(x + y) else None


def choose_fovea(links: Links, reference: str) -> tuple[str, Fovea]:
    """Return the best evidence of the fovea, and the key of the pixels that its place is in.

    A person's mark comes first, then a pit, then the pictures. Among equals the earliest visit
    wins, so that a new visit does not move the grid of the old ones.
    """
    witnesses = [(image, image.known_fovea) for image in _trusted(links, reference)]
    witnesses += [(image, image.known_fovea) for image in links.images if image.fovea]
    placed = [(image, fovea) for image, fovea in witnesses if fovea.place]
    if not placed:
        return reference, witnesses[0][1] if witnesses else Fovea()
    image, best = min(placed, key=lambda witness: _rank(witness[1]))
    key, others = image.photograph_key, [each for each in placed if each[0] is not image]
    if links.verdict(key, reference).status != "ok" and best.confirmed:
        message = "The picture that it is marked on is not surely joined to the others."
        return key, replace(best, status="check", message=message)
    if image.fovea or not best.confirmed or not (pixel_um := _rough_pixel_um(image)):
        return key, best
    distances = [
        math.dist(place, best.confirmed) * pixel_um
        for other, fovea in others
        if fovea.confirmed and (place := Mark(other.photograph_key, fovea.confirmed).on(links, key))
    ]
    disputing = [distance for distance in distances if distance > _DISPUTING_UM]
    if 2 * len(disputing) > len(distances):
        message = f"Other images of this eye put it {min(disputing) / 1000:.1f} mm away."
        return key, replace(best, status="check", message=message)
    return key, best


def choose_disc(links: Links, reference: str) -> Mark | None:
    """Return a person's mark of the disc, or else the first picture's that shows it."""
    marked = [image for image in links.images if image.disc]
    trusted = _trusted(links, reference)
    for image in (*marked, *trusted):
        if disc := image.disc_px:
            return Mark(image.photograph_key, disc)
    for image in trusted:
        seen = image.automatic.in_scan_picture if image.automatic else None
        if seen and seen.disc and image.joins:
            return Mark(image.photograph_key, seen.disc)
    return None


def _trusted(links: Links, reference: str) -> list[Eye]:
    """Return the images whose photograph is surely joined, those of sure registrations first."""
    images = [
        each
        for each in links.included
        if links.verdict(each.photograph_key, reference).status == "ok"
    ]
    # A doubtful registration would put its pit in a wrong place on a photograph that others share.
    sure = [each for each in images if each.fit_verdict().status == "ok"]
    return sure or images or list(links.included[:1])


def _rank(fovea: Fovea) -> tuple[bool, ...]:
    return (
        fovea.source != "a person",
        fovea.status != "ok",
        fovea.source != "the pit in the layers",
    )


def _rough_pixel_um(image: Eye) -> float | None:
    seen = image.automatic.in_photograph if image.automatic else None
    return SPAN_UM / seen.span_px if seen and seen.span_px else image.fundus_um
