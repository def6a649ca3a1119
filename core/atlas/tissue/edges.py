"""Telling tissue from bare glass finely enough to measure it.

The mask that placing uses is a rough shape: it spills over the tissue's edge, and drops pale fibre
tracts. Here it only says where to look, and which pixels are surely tissue or surely glass.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from ...base.types import Array, Mask, Size
from ...geometry.resampling import resize_image

# These lengths are shares of the tissue's width, which is the root of its area.
_THINNEST_PIECE = 0.03
_REACH = 0.08
"""How far pale tissue may lie from the rough mask."""
_SMALLEST_HOLE = 0.014
"""A smaller gap is a vessel, or the space between cells."""

# These amounts of stain are shares of the tissue's lower quartile.
_PALEST = 0.07
_PALEST_ON_DARK_FIELD = 0.18
"""It is higher because the tissue's light scatters into the gaps beside it."""
_SURELY_TISSUE = 0.45

_BLURS = (0.7, 2, 5, 10)
_EDGE_PIXELS = 3
_LONGEST_OUTLINE = 16
"""In widths. A disc's is 3.5, and a section's with its ventricles and tears is under 10."""
_ROUGHEST_GLASS = 0.1
"""The texture that glass may have, as a share of the tissue's stain."""


@dataclass(frozen=True)
class _Zones:
    """What the rough mask tells of the picture.

    Attributes
    ----------
    body, core
        The rough mask's solid pieces, and those without their edges.
    enclosed
        The body with its holes and narrow bays.
    near, glass
        All within reach of the body, and the part of that which lies clear of it.
    """

    body: Mask
    core: Mask
    enclosed: Mask
    near: Mask
    glass: Mask


def outline_tissue(pixels: Array, rough: Mask) -> Mask | None:
    """Return the tissue in an (H, W, C) picture, given a rough mask of it at any resolution.

    Return None if the picture does not show tissue against glass: it may be blank, lie wholly
    within the tissue, or show only segmented cells.
    """
    zones = _zones(rough, (pixels.shape[1], pixels.shape[0]))
    if zones is None:
        return None
    stain, is_dark_field = _stain(pixels, zones)
    if _is_within_tissue(stain, zones):
        return None
    # Where single cells show against a blank ground, it takes more blur to join them into tissue.
    for blur in _BLURS:
        mask = _threshold_stain(stain, zones, is_dark_field, blur)
        outline = np.sum(mask & ~ndimage.binary_erosion(mask, border_value=1))
        if outline < _LONGEST_OUTLINE * np.sqrt(mask.sum()):
            return mask
    return None


def _threshold_stain(stain: Array, zones: _Zones, is_dark_field: bool, blur: float) -> Mask:
    """Return what stands out from the glass, once the stain is blurred by this many pixels."""
    smooth = ndimage.gaussian_filter(stain, blur)
    pale, typical = np.percentile(smooth[zones.core], [25, 50])
    glass, upper = np.percentile(smooth[zones.glass], [50, 84])
    palest = (_PALEST_ON_DARK_FIELD if is_dark_field else _PALEST) * pale
    sure = _SURELY_TISSUE * pale
    # Within the section, a faint stain is likelier to be tissue than a mark on the glass.
    inner, outer = (max(glass + spreads * (upper - glass), palest) for spreads in (1.5, 3))
    level = np.minimum(np.where(zones.enclosed & (not is_dark_field), inner, outer), sure)
    # Glass that is as uneven as pale tissue gives no ground to go beyond the rough mask.
    mask = (smooth > level) & (zones.near if outer < sure else zones.body)
    sharp = stain if blur == _BLURS[0] else smooth
    return _without_specks(_without_blur(mask, sharp, typical), sharp > sure)


def _is_within_tissue(stain: Array, zones: _Zones) -> bool:
    """Whether the rough mask took some tissue for glass, as where tissue fills the frame."""
    fine, coarse = (
        ndimage.gaussian_filter(stain * zones.glass, blur)[zones.glass]
        / ndimage.gaussian_filter(zones.glass, blur, output=np.float32)[zones.glass]
        for blur in (1.2, 4)
    )
    frame = np.concatenate([*zones.body[[0, -1]], *zones.body.T[[0, -1]]])
    # A mask that touches the frame is in doubt, and the more so the less of the picture it takes.
    limit = _ROUGHEST_GLASS * (0.4 * zones.body.mean() if frame.mean() > 0.01 else 1)
    return bool(np.median(np.abs(fine - coarse)) > limit * np.median(stain[zones.core]))


def _zones(rough: Mask, size: Size) -> _Zones | None:
    """Return the zones at the picture's size, or None if it lacks a section or glass around it."""
    pieces = ndimage.label(rough)[0]
    areas = np.bincount(pieces.ravel(), rough.ravel())
    width = np.sqrt(areas.sum())
    solid = ndimage.distance_transform_edt(rough) > _THINNEST_PIECE / 2 * width
    if not solid.any() or _is_scattered(rough, areas):
        return None
    body = np.isin(pieces, pieces[solid])
    distance = ndimage.distance_transform_edt(~ndimage.binary_fill_holes(body))
    reach = 2 + _REACH * width
    near = distance <= reach
    enclosed = ndimage.distance_transform_edt(np.pad(near, 1))[1:-1, 1:-1] > reach + 2
    core = ndimage.binary_erosion(body, iterations=2)
    glass = near & (distance > 2) & ~rough
    zones = _Zones(
        *(resize_image(zone, size) > 0.5 for zone in (body, core, enclosed, near, glass))
    )
    return zones if zones.core.any() and zones.glass.any() else None


def _is_scattered(rough: Mask, areas: Array) -> bool:
    """Whether a mask, whose pieces have these areas, is clumps of cells far apart."""
    if areas.max() > 0.5 * areas.sum():
        return False
    return bool(areas.sum() < 0.25 * ConvexHull(np.argwhere(rough), qhull_options="QJ").volume)


def _stain(pixels: Array, zones: _Zones) -> tuple[Array, bool]:
    """Return how far each pixel is from glass to tissue, and whether tissue is the brighter."""
    difference = pixels - np.median(pixels[zones.glass], axis=0)
    colour = difference[zones.core].mean(axis=0)
    stain = np.einsum("ijc,c->ij", difference, colour) / max(float(colour @ colour), 1e-12)
    return stain, bool(colour.sum() > 0)


def _without_blur(mask: Mask, stain: Array, typical: float) -> Mask:
    """Peel off the blur around the tissue, whose true edge is halfway up the step from glass."""
    blurred = stain < np.minimum(ndimage.maximum_filter(stain, 3) / 2, typical)
    glass = ndimage.binary_dilation(~mask, iterations=_EDGE_PIXELS, mask=blurred)
    return np.asarray(ndimage.gaussian_filter(glass, 0.8, output=np.float32) < 0.5)


def _without_specks(mask: Mask, stained: Mask) -> Mask:
    """Keep the pieces that are solid somewhere, unlike dust or Visium's frame. Fill small holes."""
    width = np.sqrt(mask.sum())
    pieces = ndimage.label(mask)[0]
    solid = ndimage.minimum_filter(stained & mask, max(round(_THINNEST_PIECE * width), 3))
    mask = np.isin(pieces, np.unique(pieces[solid]))
    gaps = ndimage.label(~mask)[0]
    small = np.bincount(gaps.ravel()) < max((_SMALLEST_HOLE * width) ** 2, 4)
    return np.asarray(mask | small[gaps])
