"""Splits a slide that carries several sections."""

from itertools import combinations
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ...base.types import Array, Mask
from ...data.source import Source
from .opening import open_image

_SIDE = 768
# Areas are shares of the largest piece's, and lengths are shares of its root.
_DIRT_AREA, _FRAGMENT_AREA = 0.02, 0.2
_CRACK, _FRAGMENT_REACH = 0.08, 0.12
_SLIVER = 25
"""Area over half-width squared, above which a fragment is a seam or the edge of a coverslip."""
_CRACKED_SHARE = 0.18
"""Of a piece's outline. Parts of one section face each other along more; neighbours, along less."""
_NECK, _THICK = 0.4, 0.62
"""Of a piece's greatest depth. Sections are thicker than the second, and touch below the first."""
_CROWD = 3


def split_slide(source: Source | Path) -> list[Source]:
    """Return a cropped source for each section, row by row. A single section is left as it is."""
    if not isinstance(source, Source):
        source = Source(path=source)
    picture = open_image(source)
    mask = _foreground(picture.read(_SIDE))
    boxes = _section_boxes(mask)
    if len(boxes) < 2:
        return [source]
    scale = np.tile(np.divide(picture.size, mask.shape[::-1]), 2)
    corner = np.array((source.crop or (0, 0))[:2])
    sources = []
    for box in _in_reading_order([_with_margin(box, boxes) for box in boxes]):
        left_top, right_bottom = np.clip((box * scale).round().reshape(2, 2), 0, picture.size)
        crop = np.r_[left_top + corner, right_bottom - left_top].astype(int)
        sources.append(source.replace(crop=crop.tolist()))
    return sources


def _foreground(pixels: Array) -> Mask:
    """Mark what differs from the glass, whose colour is that of the slide's edge."""
    from skimage.filters import threshold_otsu  # slow to import, and seldom needed

    pixels = ndimage.gaussian_filter(pixels, (1, 1, 0))
    edge = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    # The root keeps a pale section from being lost beside a strongly stained one.
    difference = np.sqrt(np.abs(pixels - np.median(edge, axis=0)).max(axis=2))
    mask = ndimage.binary_opening(difference > threshold_otsu(difference), iterations=2)
    return np.asarray(ndimage.binary_fill_holes(mask))


def _section_boxes(mask: Mask) -> list[Array]:
    """Return left, top, right and bottom of each section, if there are several."""
    if not mask.any():
        return []
    depth = ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1]
    labels = _split_at_necks(mask, depth)
    areas = np.bincount(labels.ravel(), mask.ravel())
    length = np.sqrt(areas.max())
    sections: list[Array] = []
    fragments, pieces = [], 0
    for number in np.argsort(-areas)[: np.count_nonzero(areas > _DIRT_AREA * areas.max())]:
        piece = labels == number
        rim = np.argwhere(piece & ~ndimage.binary_erosion(piece))[:, ::-1]
        at_edge = (rim == 0).any() or (rim == np.subtract(mask.shape[::-1], 1)).any()
        if at_edge and _is_band(rim, areas[number], mask.shape):
            continue
        if areas[number] >= _FRAGMENT_AREA * areas.max():
            pieces += 1
            _join(sections, rim, length, 0)
        elif not at_edge and areas[number] <= _SLIVER * depth[piece].max() ** 2:
            fragments.append(rim)
    if len(sections) < 2 or (len(sections) <= _CROWD <= pieces and _is_cluster(sections, length)):
        return []
    if len(sections) == 2:
        gaps = KDTree(sections[0]).query(sections[1])[0] / length
        if np.mean(gaps < 2.5 * _CRACK) > 1.5 * _CRACKED_SHARE:  # two hemispheres, drifted apart
            return []
    if len(sections) >= _CROWD:
        # Everything is near something here, and a group of fragments is often the olfactory bulbs.
        groups: list[Array] = []
        for rim in fragments:
            _join(groups, rim, length, _FRAGMENT_REACH)
        for group in groups:
            is_lone = any(group is rim for rim in fragments)
            _join(sections, group, length, _FRAGMENT_REACH if is_lone else 0)
    else:
        for rim in fragments:
            _join(sections, rim, length, _FRAGMENT_REACH)
    return [np.r_[rim.min(axis=0), rim.max(axis=0) + 1].astype(float) for rim in sections]


def _is_band(rim: Array, area: float, shape: tuple[int, ...]) -> bool:
    """Tell whether a piece is a rectangle that spans the picture, as the edge of a slide is."""
    sides = np.ptp(rim, axis=0) + 1
    return bool((sides == shape[::-1]).any() and area > 0.9 * sides.prod())


def _is_cluster(rims: list[Array], length: float) -> bool:
    """Tell whether a few pieces huddle in a square, as the parts of a frontal section do."""
    sides = np.ptp(np.vstack(rims), axis=0)
    gaps = [KDTree(first).query(second)[0].min() for first, second in combinations(rims, 2)]
    return bool(sides.max() < 1.25 * sides.min() and sorted(gaps)[len(rims) - 2] < 0.4 * length)


def _join(sections: list[Array], rim: Array, length: float, reach: float) -> None:
    """Add a rim to the section that it faces across a crack or lies within `reach` of, if any."""
    gaps = [KDTree(section).query(rim)[0] / length for section in sections]
    owners = [
        index
        for index, gap in enumerate(gaps)
        if np.mean(gap < _CRACK) > _CRACKED_SHARE or gap.min() < reach
    ]
    if owners:
        owner = min(owners, key=lambda index: gaps[index].min())
        sections[owner] = np.vstack([sections[owner], rim])
    else:
        sections.append(rim)


def _split_at_necks(mask: Mask, depth: Array) -> Array:
    """Label the pieces of a mask, with those that only touch at a narrow neck told apart."""
    from skimage.segmentation import watershed  # slow to import, and seldom needed

    labels, count = ndimage.label(mask)
    for number, box in enumerate(ndimage.find_objects(labels), 1):
        piece = labels[box] == number
        own = depth[box] * piece
        cores, found = ndimage.label(own > _NECK * own.max())
        is_thick = ndimage.maximum(own, cores, range(found + 1)) > _THICK * own.max()
        if np.sum(is_thick[1:]) > 1:
            parts = watershed(-own, cores * is_thick[cores], mask=piece)
            labels[box][piece] = parts[piece] + count
            count += found
    return np.asarray(labels)


def _gap(first: Array, second: Array) -> float:
    return float(np.maximum(first[:2] - second[2:], second[:2] - first[2:]).max())


def _with_margin(box: Array, boxes: list[Array]) -> Array:
    """Leave glass around a section, by which its tissue is found, but stop short of the next."""
    room = min(_gap(box, other) for other in boxes if other is not box)
    margin = np.clip(0.8 * room, 2, max(0.1 * (box[2:] - box[:2]).max(), 2))
    return np.asarray(box + margin * np.array([-1, -1, 1, 1]))


def _in_reading_order(boxes: list[Array]) -> list[Array]:
    rows: list[list[Array]] = []
    for box in sorted(boxes, key=lambda box: box[1] + box[3]):
        if rows and (box[1] + box[3]) / 2 < rows[-1][0][3]:
            rows[-1].append(box)
        else:
            rows.append([box])
    return [box for row in rows for box in sorted(row, key=lambda box: box[0])]
