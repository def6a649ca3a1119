"""An eye's one scale: where it comes from, and the flat plane on which it holds."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...base.types import XY, Array, Points
from ...data.registration import SPAN_UM
from ...data.verdict import Verdict
from ...geometry.pixels import corners
from ...geometry.stages import Affine
from ..eye import DISC_TO_FOVEA_MM, WIDEFIELD_UM, Eye, ScaleSource
from .anatomy import Mark
from .links import Links, weakest, zoom_between

USUAL_AXIAL_LENGTH_MM = 24.46
"""The eye that devices assume. Theirs range from 23.95 to 24.46 mm."""

_NODAL_OFFSET_MM = 1.82  # Bennett, Rudnicka and Edgar, Graefes Arch Clin Exp Ophthalmol 1994.
_PLAUSIBLE_PIXEL_UM = (1, 40)  # A printer's resolution in a picture's header gives more.
_FLAT_ON_WIDEFIELD_UM = 3500
_SQUARE_PIXELS = 1.05
_SQUARE = np.array([(-1.0, -1.0), (1.0, -1.0), (1.0, 1.0), (-1.0, 1.0)])
_SURE = Verdict(status="ok", confidence=1)
_ROUGH = Verdict(
    status="check",
    confidence=0.5,
    message="The scale is estimated from the disc and the fovea, so an area can be 15% off. "
    "Choose that scale yourself to accept it, or give another.",
)


@dataclass(frozen=True, eq=False)
class Ruler:
    """Four corners in one image's pixels, with the same in µm."""

    source: ScaleSource
    text: str
    key: str
    pixels: Points
    micrometres: Points
    verdict: Verdict = _SURE

    @property
    def pixel_um(self) -> float:
        """The mean size of its pixels."""
        return math.sqrt(
            np.ptp(self.micrometres, axis=0).prod() / np.ptp(self.pixels, axis=0).prod()
        )


@dataclass(frozen=True, eq=False)
class Scale:
    """How an eye's pixels become µm.

    Attributes
    ----------
    text
        Where it comes from, as a sentence.
    verdict
        Whether lengths and areas that rest on it can be trusted.
    is_chosen
        Whether a person typed or chose it.
    key, matrix
        The pixels that are measured on, and the 2 x 2 map from them to µm.
    extent
        The least and greatest x and y of those pixels at which the scale holds.
    """

    source: ScaleSource
    text: str
    verdict: Verdict
    key: str
    matrix: Array
    extent: Points
    ruler: Ruler
    magnification: float
    is_chosen: bool

    @property
    def is_in_force(self) -> bool:
        """Whether every image is measured by it. If not, each use must be flagged."""
        return self.is_chosen or self.verdict.status == "ok"

    def pixel_um(self, links: Links, key: str) -> float | None:
        """Return the mean size of an image's pixels, where the scale was taken."""
        zoom = zoom_between(links, self.ruler.pixels, self.ruler.key, key)
        return self.magnification * self.ruler.pixel_um / zoom if zoom else None

    def holds_at(self, points: Points) -> Array:
        """Say at which of (..., 2) points in `key`'s pixels the scale holds."""
        return np.asarray(((points >= self.extent[0]) & (points <= self.extent[1])).all(axis=-1))


def choose_scale(
    links: Links, reference: str, fovea: Mark | None, disc: Mark | None
) -> Scale | None:
    """Return the scale that a person chose, or else the best that the eye has.

    `fovea` is given only if it is confirmed.
    """
    wanted = next((image.scale_source for image in links.images if image.scale_source), None)
    length = next((image.axial_length_mm for image in links.images if image.axial_length_mm), None)
    magnification, corrected = 1.0, ""
    if length:
        magnification = (length - _NODAL_OFFSET_MM) / (USUAL_AXIAL_LENGTH_MM - _NODAL_OFFSET_MM)
        corrected = f", for an axial length of {length:g} mm"
    scales = []
    for ruler in _rulers(links, reference, fovea, disc, is_disc_wanted=wanted == "disc"):
        if wanted not in (None, ruler.source):
            continue
        if (plane := _plane(links, reference, ruler, fovea)) is None:
            continue
        key, matrix, extent = plane
        joined = links.verdict(ruler.key, key)
        if joined.status != "ok":
            message = "The image that gives the scale is not surely registered."
            joined = Verdict(status="check", confidence=joined.confidence, message=message)
        verdict = weakest([ruler.verdict, _span_verdict(links, key, matrix, fovea, disc), joined])
        text = f"Scale from {ruler.text}{corrected}."
        is_chosen = wanted is not None or ruler.source == "typed"
        matrix = magnification * matrix
        scale = Scale(
            ruler.source, text, verdict, key, matrix, extent, ruler, magnification, is_chosen
        )
        if verdict.status == "ok" or ruler.source == "typed":
            return scale
        scales.append(scale)
    return scales[0] if scales else None


def is_widefield(links: Links, key: str, pixel_um: float) -> bool:
    """Whether a picture is so wide that its scale varies across it."""
    return key in links.sizes and min(links.sizes[key]) * pixel_um > WIDEFIELD_UM


def _rulers(
    links: Links, reference: str, fovea: Mark | None, disc: Mark | None, is_disc_wanted: bool
) -> Iterator[Ruler]:
    """Yield all that gives a scale, the most trusted first: then the chosen, then the earliest."""

    def of_picture(source: ScaleSource, text: str, key: str, pixel_um: float) -> Ruler:
        size = np.array(links.sizes[key])
        centre, half = (size - 1) / 2, size.min() / 4
        if is_widefield(links, key, pixel_um):
            centre = np.array((fovea and fovea.on(links, key)) or centre)
            half = _FLAT_ON_WIDEFIELD_UM / pixel_um
        verdict = _ROUGH if source == "disc" and not is_disc_wanted else _SURE
        return Ruler(source, text, key, centre + half * _SQUARE, half * pixel_um * _SQUARE, verdict)

    for image in links.images:
        if image.typed_um and image.typed_key in links.sizes:
            text = f"a typed {image.typed_um:g} µm a pixel on {image.id}"
            yield of_picture("typed", text, image.typed_key, image.typed_um)
    for image in sorted(links.included, key=lambda each: each.scale_source != "scan"):
        if ruler := _scan_ruler(image):
            yield ruler
        elif image.base and image.fundus_um and image.photograph_key in links.sizes:
            yield of_picture("scan", f"the scan {image.id}", image.photograph_key, image.fundus_um)
    least, most = _PLAUSIBLE_PIXEL_UM
    for image in links.included:
        for key, pixel_um in (
            (image.own_key, image.own_file_um),
            (image.photograph_key, image.fundus_file_um),
        ):
            if pixel_um and least <= pixel_um <= most and key in links.sizes:
                yield of_picture("file", "the pixel spacing in the picture's file", key, pixel_um)
    key = fovea.key if fovea else reference
    if (span := _span_px(links, key, fovea, disc)) and key in links.sizes:
        text = f"the disc and the fovea, taken as {SPAN_UM / 1000:g} mm apart"
        yield of_picture("disc", text, key, SPAN_UM / math.hypot(*span))


def _scan_ruler(image: Eye) -> Ruler | None:
    scan_mm = image.known_scan_mm
    if not (scan_mm and image.size and image.base and min(image.size) > 1):
        return None
    doubt = "" if image.accepted else image.size_doubt
    verdict = Verdict(status="check", confidence=0.5, message=doubt) if doubt else _SURE
    text, sides = f"the scan {image.id}", 500 * np.array(scan_mm) * _SQUARE
    return Ruler("scan", text, image.own_key, corners(image.size), sides, verdict)


def _plane(
    links: Links, reference: str, ruler: Ruler, fovea: Mark | None
) -> tuple[str, Array, Points] | None:
    """Return the pixels to measure on, their map to µm, and where that holds.

    That is an ordinary picture if the eye has one. A widefield is measured only under the ruler.
    """
    photographs = [image.photograph_key for image in links.images]
    joined = [image.picture_key for image in links.images if image.joins]
    keys = dict.fromkeys([reference] * (reference in photographs + joined) + photographs + joined)
    upright = None
    for key in keys:
        there = links.carry(ruler.pixels, ruler.key, key)
        zoom = zoom_between(links, ruler.pixels, ruler.key, key)
        if not zoom or key not in links.sizes or not np.isfinite(there).all():
            continue
        pixel_um = ruler.pixel_um / zoom
        left, stretch, right = np.linalg.svd(
            Affine.through(there, ruler.micrometres).array()[:2, :2]
        )
        if upright is None:
            upright = (left @ right).T
        elif links.verdict(reference, key).status != "ok":
            continue
        if is_widefield(links, key, pixel_um):
            continue
        # Eye motion shears a scan a little, which says nothing about the picture's pixels.
        is_oblong = stretch[0] > _SQUARE_PIXELS * stretch[1] and not _is_photograph(links, key)
        matrix = right.T @ np.diag(stretch) @ right if is_oblong else pixel_um * np.eye(2)
        centre, reach = np.subtract(links.sizes[key], 1) / 2, WIDEFIELD_UM / 2 / pixel_um
        return key, matrix, np.array([centre - reach, centre + reach])
    if upright is None or (ruler.source != "scan" and fovea is None):
        return None
    steps = np.ptp(ruler.micrometres, axis=0) / np.ptp(ruler.pixels, axis=0)
    return ruler.key, upright @ np.diag(steps), ruler.pixels[[0, 2]]


def _is_photograph(links: Links, key: str) -> bool:
    """Whether a picture's pixels are square, as those of an en face image need not be."""
    scans = (image for image in links.images if image.known_scan_mm)
    return not any(
        image.picture_key == key and (image.is_picture or image.rests_on_projection)
        for image in scans
    )


def _span_px(links: Links, key: str, fovea: Mark | None, disc: Mark | None) -> XY | None:
    start, end = (mark.on(links, key) if mark else None for mark in (fovea, disc))
    return (end[0] - start[0], end[1] - start[1]) if start and end and start != end else None


def _span_verdict(
    links: Links, key: str, matrix: Array, fovea: Mark | None, disc: Mark | None
) -> Verdict:
    """Doubt a scale at which the disc lies where no eye has it, unless a person accepted it."""
    span = _span_px(links, key, fovea, disc)
    if span is None or all(image.accepted for image in links.images):
        return _SURE
    distance = float(np.linalg.norm(matrix @ span)) / 1000
    if DISC_TO_FOVEA_MM[0] <= distance <= DISC_TO_FOVEA_MM[1]:
        return _SURE
    message = (
        f"At this scale the disc is {distance:.1f} mm from the fovea, where about 4.7 mm is usual."
    )
    return Verdict(status="check", confidence=0.5, message=message)
