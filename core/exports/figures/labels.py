"""Names a cut's structures: inside each where the name fits, and else in the margin."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.measure import label, regionprops

from ...atlas.structures import Structure, StructureTree
from ...base.types import Array, Size
from ...base.words import shorten_to
from ...geometry.pixels import rescale_points
from .panel import FONT_POINTS, Panel, printable, text_size

_LONGEST_NAME = 28
_FEW = 12
_LEAST_COVER = 0.75
_SMALLEST_SHARE = 2e-4
_ROW_POINTS = 1.7 * FONT_POINTS
_LEADER_POINTS = 10


@dataclass(frozen=True, eq=False)
class Patch:
    """One connected part of a structure, with the point deepest inside it, in section pixels."""

    index: int
    structure: Structure
    area: int
    anchor: Array

    @property
    def text(self) -> str:
        """The acronym, or the name if that is all there is."""
        text = printable(self.structure.acronym or self.structure.name)
        return shorten_to(text, _LONGEST_NAME)


def find_patches(labels: Array, tree: StructureTree, size: Size) -> list[Patch]:
    """Return a label image's patches, largest first. Each part of a structure is its own."""
    return sorted(_patches(labels, tree, size), key=lambda patch: -patch.area)


def margin_for(found: list[Patch]) -> float:
    """Return the points to leave at each side for names."""
    longest = sorted({patch.text for patch in found}, key=len)[-8:]
    return max((text_size(text)[0] + _LEADER_POINTS for text in longest), default=0)


def largest_structures(found: list[Patch], tree: StructureTree) -> list[Patch]:
    """Keep the patches of the few largest structures. A root's own tissue is only the remainder."""
    parts = [p for p in found if p.structure.parent or not tree.children(p.structure.id)]
    largest = [*dict.fromkeys(patch.index for patch in parts)][:_FEW]
    return [patch for patch in parts if patch.index in largest]


def name_structures(
    panel: Panel, labels: Array, found: list[Patch], first: Collection[int], on_tissue: bool = True
) -> None:
    """Label the patches. If the margins fill, the label indices in `first` go before the rest."""
    scale = np.divide(labels.shape[::-1], panel.size)
    named = set()
    outside: dict[int, list[Patch]] = {}
    for patch in found:
        box = panel.box_of(patch.text, patch.anchor)
        (left, top), (right, bottom) = np.maximum((box + 0.5) * scale, 0).astype(int)
        cover = np.mean(labels[top : bottom + 1, left : right + 1] == patch.index)
        if on_tissue and cover >= _LEAST_COVER and panel.has_room(box):
            panel.label(patch.text, patch.anchor)
            named.add(patch.index)
        else:
            outside.setdefault(patch.index, []).append(patch)
    rows = int(panel.size[1] / panel.pixels_a_point / _ROW_POINTS * 0.6)
    sides: tuple[list[Patch], list[Patch]] = ([], [])
    for index in sorted((i for i in outside if i not in named), key=lambda i: i not in first):
        # A structure on both sides goes to the emptier margin.
        large = [patch for patch in outside[index] if patch.area > outside[index][0].area / 2]
        choices = [(sides[int(patch.anchor[0] > panel.size[0] / 2)], patch) for patch in large]
        side, patch = min(choices, key=lambda choice: len(choice[0]))
        if len(side) < rows:
            side.append(patch)
    for direction, side in zip((-1, 1), sides, strict=True):
        _name_in_margin(panel, side, direction)


def _patches(labels: Array, tree: StructureTree, size: Size) -> Iterator[Patch]:
    for region in regionprops(label(labels, connectivity=1)):
        if region.area < _SMALLEST_SHARE * labels.size:
            continue
        depth = ndimage.distance_transform_edt(np.pad(region.image, 1))
        # Text is wide, so of the deep points take one with room to its left and right.
        room = ndimage.uniform_filter1d(depth, 9, axis=1, mode="constant") * (depth > 0)
        row, column = np.add(np.unravel_index(room.argmax(), room.shape), region.bbox[:2]) - 1
        if structure := tree.at(index := int(labels[row, column])):
            anchor = rescale_points((column, row), labels.shape[::-1], size)
            yield Patch(index, structure, int(region.area), anchor)


def _name_in_margin(panel: Panel, side: list[Patch], direction: int) -> None:
    """Stack the names as near their patches' heights as they fit, with no two lines crossing."""
    from scipy.optimize import isotonic_regression, linear_sum_assignment

    if not side:
        return
    step = _ROW_POINTS * panel.pixels_a_point
    anchors = np.array([patch.anchor for patch in side])
    stacked = step * np.arange(len(side))
    starts = isotonic_regression(np.sort(anchors[:, 1]) - stacked).x
    heights = np.clip(starts, step / 2, panel.size[1] - step / 2 - stacked[-1]) + stacked
    edge = panel.size[0] * (direction > 0) + direction * 0.6 * _LEADER_POINTS * panel.pixels_a_point
    ends = np.column_stack([np.full(len(side), edge), heights])
    # The shortest set of lines has no crossing.
    order = linear_sum_assignment(np.linalg.norm(anchors[:, None] - ends, axis=2))[1]
    for patch, end in zip(side, ends[order], strict=True):
        line = np.array([patch.anchor, end]).T
        # A dark line with a pale edge shows on any stain.
        for colour, width in (("#ffffff80", 0.9), ("0.15", 0.3)):
            panel.axes.plot(*line, color=colour, linewidth=width, clip_on=False)
        align = {"ha": "left" if direction > 0 else "right", "va": "center"}
        at = (end[0] + direction * 1.5 * panel.pixels_a_point, end[1])
        panel.axes.text(*at, patch.text, size=FONT_POINTS, parse_math=False, **align)
    panel.dots(anchors, "white", 2.8)
    panel.dots(anchors, "black", 1.6)
