"""The points of one file, in that file's own terms."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...types import Array, Mask


@dataclass(frozen=True, eq=False)
class PointSet:
    """Points, with the rows that they came in. Each list has one entry a point, or is None.

    Attributes
    ----------
    xy
        (n, 2) as the file has them, with NaN for empty cells.
    item_ids, files, numbers
        What the file says about each point's image.
    image_sizes
        (n, 2) width and height of the copy of the image on which the points were found.
    from_corner
        Whether a pixel's centre is at 0.5, as in QuPath and in ImageJ's outlines.
    in_whole_file
        Whether they count from the corner of the image file, even where an item is a crop of it.
    scales
        For images with these names, what the coordinates must be multiplied by.
    off_tissue
        True where the file itself says that a point is off the tissue, as Visium's does.
    """

    path: Path
    xy: Array
    columns: tuple[str, ...]
    rows: Callable[[], Iterable[Sequence[Any]]]
    item_ids: list[str] | None = None
    files: list[str] | None = None
    numbers: Array | None = None
    classes: list[str] | None = None
    image_sizes: Array | None = None
    in_micrometres: bool = False
    from_corner: bool = False
    in_whole_file: bool = False
    scales: dict[str, float] = field(default_factory=dict)
    off_tissue: Mask | None = None
