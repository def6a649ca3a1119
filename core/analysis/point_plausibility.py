"""Noticing points whose units are wrong: most miss the tissue, or they crowd one corner."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..atlas.display.cut import cut_through
from ..atlas.volume import Atlas
from ..base.types import Array, Size
from ..project.item import Item
from ..project.locating.locate import Located, Units
from ..project.section import Section

_FEWEST_TO_CROWD = 10
_FEWEST_TO_MISS = 3


@dataclass(frozen=True)
class PointWarning:
    """Why some items' points look wrong, and the `units` or `scale` that may put them right."""

    item_ids: tuple[str, ...]
    message: str
    units: Units = "auto"
    scale: float | None = None


def point_warnings(located: Located, atlas: Atlas | None) -> list[PointWarning]:
    """Return one warning for each kind of fault that the points show. No image is read."""
    faults: dict[str, list[tuple[Item, Array]]] = {}
    for item, members in located.by_item():
        xy = located.xy[members]
        xy = xy[np.isfinite(xy).all(axis=1)][:: len(xy) // 5000 + 1]
        if len(xy) and item.size and (fault := _fault(item, item.size, xy, atlas)):
            faults.setdefault(fault, []).append((item, xy))
    return [_warning(fault, cases, atlas) for fault, cases in faults.items()]


def _fault(item: Item, size: Size, xy: Array, atlas: Atlas | None) -> str:
    shares = (xy + 0.5) / size
    inside = ((shares >= 0) & (shares < 1)).all(axis=1)
    if inside.mean() < 0.5:
        return "lie outside the image"
    near, far = np.percentile(shares, [2, 98], axis=0)
    # A cluster of cells may lie anywhere. A shrunken copy of a section reaches towards the origin.
    if len(xy) >= _FEWEST_TO_CROWD and ((far < 0.25) | ((far < 0.52) & (near < 0.3 * far))).all():
        return "crowd the top left corner"
    if (
        atlas
        and len(xy) >= _FEWEST_TO_MISS
        and isinstance(item, Section)
        and (transform := item.transform())
    ):
        cut = cut_through(atlas, transform, size, (128, 128), item.pieces)
        tissue = ndimage.binary_fill_holes(ndimage.binary_dilation(cut.tissue))
        column, row = (shares[inside] * 128).astype(int).T
        # Points that cover the whole image, as Visium's do, meet the tissue as often as chance.
        if tissue[row, column].sum() / len(xy) < min(0.5, 0.8 * tissue.mean()):
            return "miss the tissue"
    return ""


def _warning(fault: str, cases: list[tuple[Item, Array]], atlas: Atlas | None) -> PointWarning:
    item, xy = max(cases, key=lambda case: len(case[1]))
    assert item.size is not None
    others = f" and {len(cases) - 1} more" if len(cases) > 1 else ""
    start = f"Most points of {item.source.path.name}{others} {fault}."
    ids = tuple(case.id for case, _ in cases)
    pixel_um = item.source_pixel_um
    if pixel_um and not _fault(item, item.size, xy / pixel_um, atlas):
        return PointWarning(ids, f"{start} They would fit if their units were µm.", units="um")
    reach = float((np.percentile(xy, 99, axis=0) / item.size).max())
    question = "Are their units µm, or the pixels of another copy of the image?"
    return PointWarning(ids, f"{start} {question}", scale=reach if reach > 0 else None)
