"""Finding the fovea, the optic disc and the side in a picture of a retina."""

import hashlib
from functools import cache

import numpy as np

from ...base.app_folders import RESOURCES
from ...base.compute import one_thread
from ...base.types import XY, Array, Mask, Region, Size
from ...data.registration import Anatomy, Side, side_of
from ...data.verdict import Status
from ...geometry.pixels import bounds, rescale_points
from .network import DISC, FOVEA, AnatomyNetwork, decode_weights
from .votes import Sighting, Votes

SHIPPED_WEIGHTS = RESOURCES / "anatomy.safetensors"

_SURVEY_SIDES = (64, 128)
"""Sizes of the field at which scans from 3 mm to photographs of 60 degrees have a known scale."""
_WIDE_SIDE = 288
_WIDE_SPAN = 0.2
"""In an ultra-widefield picture, the span is less than this share of the field."""
_CLOSE_SPANS_PX = (54, 76)
_CLOSE_REACH = 1.15
"""In spans. It shows one of the two targets even if the look is centred on the other."""
_LEAST_SIDE = 32

_WORTH_A_LOOK = 0.2
_ALONE_IN_VIEW, _PAIRED_IN_VIEW = 0.8, 0.5
_FOVEA_SURE = 0.9
_SIDE_LOG_ODDS = 4
_SPAN_TOLERANCE = 1.35


@one_thread()
def find_anatomy(image: Array, field: Mask, vessels: Array, size: Size | None = None) -> Anatomy:
    """Find the fovea and the optic disc, and tell which eye a picture shows.

    The picture may be a colour photograph, an infrared or autofluorescence picture or an
    angiogram, from a macular crop to an ultra-widefield view. A network gives each place's chance
    of being the fovea or the disc, against that of "not in view" [1]_. It surveys the picture at
    three sizes, then looks four times at the best part, at a standard scale.

    Parameters
    ----------
    image : (H, W) array
        Brightness in any unit, with square pixels: the green channel, if it has colour.
    field : (H, W) array of bool
        Where the picture shows retina, not its border.
    vessels : (H, W) array
        The probability of a vessel at each pixel, from 0 to 1.
    size : (width, height), optional
        The picture's full size in pixels, if the arrays are a resized copy.

    Returns
    -------
    Anatomy
        Positions are x, y in full-size pixels, whose centres are at whole numbers. What is not in
        view is None. The side needs at least part of the disc in view.

    References
    ----------
    .. [1] It learnt from IDRiD: P. Porwal et al., "Indian Diabetic Retinopathy Image Dataset
       (IDRiD): a database for diabetic retinopathy screening research", Data 3(3), 25, 2018.

    Examples
    --------
    >>> from skimage import data
    >>> from registra.core.retina.images.field import field_mask
    >>> from registra.core.retina.vessels.segmentation import shipped_network, vessel_probability
    >>> pixels = data.retina()[::3, ::3] / 255
    >>> vessels = vessel_probability(pixels, shipped_network())
    >>> found = find_anatomy(pixels[..., 1], field_mask(pixels), vessels)
    >>> found.side, found.status, np.allclose(found.fovea, (233, 232), atol=5)
    ('left', 'ok', True)
    """
    own_size = image.shape[1], image.shape[0]
    (left, top), (right, bottom) = np.rint(bounds(field, own_size) + 0.5).astype(int).tolist()
    region = left, top, right - left, bottom - top
    if min(region[2:]) < _LEAST_SIDE or not field.any() or not np.ptp(image[field]) > 0:
        return Anatomy()
    layers = np.array([image / np.abs(image[field]).mean(), field, vessels], np.float32)
    fovea, disc = _survey(layers, region)
    if max(fovea.around, disc.around) < _WORTH_A_LOOK:
        return Anatomy()
    found = _judge(*_look_closely(layers, region, fovea, disc), field)
    return found.carry(lambda points: rescale_points(points, own_size, size or own_size))


def model_name() -> str:
    """Return what a project records of the network: a hash of its weights."""
    return "anatomy " + hashlib.sha256(SHIPPED_WEIGHTS.read_bytes()).hexdigest()[:12]


@cache
def _network() -> AnatomyNetwork:
    return decode_weights(SHIPPED_WEIGHTS.read_bytes())


def _survey(layers: Array, region: Region) -> tuple[Sighting, Sighting]:
    """Return the fovea and the disc from the size of picture at which they are plainest."""
    longest = max(region[2:])

    def look(side: int) -> tuple[Sighting, Sighting]:
        votes = Votes.collect(_network(), layers, region, side / longest, mirror=False)
        return votes.count(FOVEA), votes.count(DISC)

    pairs = [look(side) for side in _SURVEY_SIDES]
    fovea, disc = look(_WIDE_SIDE)
    # At this size any other picture is too much enlarged, and only a whole posterior pole counts.
    if disc.span < _WIDE_SPAN * longest and _are_a_span_apart(fovea, disc):
        pairs.append((fovea, disc))
    return max(pairs, key=lambda pair: sum(each.near + each.around for each in pair))


def _look_closely(
    layers: Array, region: Region, fovea: Sighting, disc: Sighting
) -> tuple[Sighting, Sighting]:
    """Look again around what the survey found, at two scales, plain and mirrored."""
    surer = max(fovea, disc, key=lambda each: each.around)
    centre, span = surer.place, surer.span
    if min(fovea.around, disc.around) > _WORTH_A_LOOK and _are_a_span_apart(fovea, disc):
        centre, span = (2 * fovea.place + disc.place) / 3, abs(fovea.place - disc.place)
    first, last = np.array(region[:2]), np.add(region[:2], region[2:])
    extent = np.minimum(np.ceil(2 * _CLOSE_REACH * span), region[2:])
    corner = np.clip(np.rint((centre.real, centre.imag) - extent / 2), first, last - extent)
    left, top, width, height = map(int, (*corner, *extent))
    votes = Votes.pool(
        [
            Votes.collect(_network(), layers, (left, top, width, height), span_px / span, mirror)
            for span_px in _CLOSE_SPANS_PX
            for mirror in (False, True)
        ]
    )
    return votes.count(FOVEA), votes.count(DISC)


def _judge(fovea: Sighting, disc: Sighting, field: Mask) -> Anatomy:
    # Each makes the other likelier, as when the picture's edge cuts the disc.
    is_pair = _are_a_span_apart(fovea, disc) and max(fovea.around, disc.around) > _ALONE_IN_VIEW
    least = _PAIRED_IN_VIEW if is_pair else _ALONE_IN_VIEW
    fovea_px, disc_px = (
        _in_field(each.place, field) if each.around > least else None for each in (fovea, disc)
    )
    expected_side: Side = "right" if disc.right_eye > 0 else "left"
    if fovea_px is None:
        if disc_px is None:
            return Anatomy()
        side = expected_side if abs(disc.right_eye) > _SIDE_LOG_ODDS else None
        message = "The fovea is out of view, or hidden."
        return Anatomy(disc=disc_px, side=side, message=message, span_px=disc.span)
    doubt, span, side = "", fovea.span, None
    if fovea.near < _FOVEA_SURE:
        doubt = "The fovea does not show clearly, so its place is rough."
    if disc_px and not is_pair:
        doubt = "The fovea and the disc are not the usual distance apart, so one may be wrong."
    elif disc_px:
        span, side = abs(disc.place - fovea.place), side_of(fovea_px, disc_px)
        if side not in (None, expected_side):
            doubt, side = "The vessels do not curve around this spot, so it may be a lesion.", None
    elif is_pair and disc.around > _WORTH_A_LOOK and abs(disc.right_eye) > _SIDE_LOG_ODDS:
        # Part of the disc shows at the edge, though its centre may not.
        seen_side = side_of(fovea_px, (disc.place.real, disc.place.imag))
        side = seen_side if seen_side == expected_side else None
    status: Status = "check" if doubt else "ok"
    return Anatomy(
        fovea=fovea_px, disc=disc_px, side=side, status=status, message=doubt, span_px=span
    )


def _are_a_span_apart(fovea: Sighting, disc: Sighting) -> bool:
    expected = (fovea.span + disc.span) / 2
    return 1 / _SPAN_TOLERANCE < abs(fovea.place - disc.place) / expected < _SPAN_TOLERANCE


def _in_field(place: complex, field: Mask) -> XY | None:
    row, column = round(place.imag), round(place.real)
    is_inside = 0 <= row < field.shape[0] and 0 <= column < field.shape[1] and field[row, column]
    return (place.real, place.imag) if is_inside else None
