"""Splits a slide that carries several sections."""

from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_otsu

from ...project.item import Source
from ...types import Array, Mask
from .opening import open_image

_SIDE = 768
_SMALLEST_SHARE = 0.12
"""Of the largest section's area. Anything smaller is a fragment of a section, or dirt."""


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
    pixels = ndimage.gaussian_filter(pixels, (1, 1, 0))
    edge = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    # The root keeps a pale section from being lost beside a strongly stained one.
    difference = np.sqrt(np.abs(pixels - np.median(edge, axis=0)).max(axis=2))
    mask = ndimage.binary_opening(difference > threshold_otsu(difference), iterations=2)
    return np.asarray(ndimage.binary_fill_holes(mask))


def _section_boxes(mask: Mask) -> list[Array]:
    """Return left, top, right and bottom of each section, with the fragments that lie close by."""
    labels, count = ndimage.label(mask)
    if not count:
        return []
    areas = np.bincount(labels.ravel())[1:]
    reach = 0.03 * np.sqrt(areas.max())
    labels = ndimage.label(ndimage.distance_transform_edt(~mask) <= reach)[0] * mask
    areas = np.bincount(labels.ravel())[1:]
    boxes = [
        np.array([columns.start, rows.start, columns.stop, rows.stop], float)
        for rows, columns in ndimage.find_objects(labels)
    ]
    large = areas >= _SMALLEST_SHARE * areas.max()
    sections = [box for box, is_large in zip(boxes, large, strict=True) if is_large]
    for index in np.flatnonzero(~large & (areas > 0.01 * areas.max())):
        nearest = min(sections, key=lambda section: _gap(section, boxes[index]))
        if _gap(nearest, boxes[index]) < 5 * reach:
            nearest[:2] = np.minimum(nearest[:2], boxes[index][:2])
            nearest[2:] = np.maximum(nearest[2:], boxes[index][2:])
    return sections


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
