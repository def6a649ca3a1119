"""The points of one file, in that file's own terms."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from ...base.types import Array, Mask


@dataclass(frozen=True, eq=False)
class Planes:
    """Each point's place in a stack or list of images, which tells them apart but names none.

    Attributes
    ----------
    name
        What the file calls it, such as `Slice`.
    kind
        `stack`: serial sections, or depths in one section. `images`: never one section.
        `numbered`: planes of a whole brain, whose values are sections' numbers.
    """

    name: str
    values: Array
    kind: Literal["stack", "images", "numbered"] = "stack"

    @classmethod
    def of(cls, name: str, values: Array) -> Self | None:
        """Return the planes, or None if all the points share one."""
        return cls(name, values) if len(np.unique(values[np.isfinite(values)])) > 1 else None


@dataclass(frozen=True, eq=False)
class PointSet:
    """Points, with the rows that they came in. Each list has one entry a point, or is None.

    Attributes
    ----------
    xy
        (n, 2) as the file has them, with NaN for empty cells.
    item_ids, specimens, files, numbers
        What the file says about each point's image.
    other_files
        Further columns like `files`, one for each channel.
    labels
        Columns of texts that may be images' names, or may be something else.
    name_row
        Gives the words by which a message names the row with an index.
    unit_um
        The length of the coordinates' unit, or 0 for pixels.
    is_mapped
        Whether the file is a table of mapped points, as Registra writes them.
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
    specimens: list[str] | None = None
    other_files: Sequence[list[str]] = ()
    labels: Sequence[list[str]] = ()
    planes: Planes | None = None
    sheet: str = ""
    name_row: Callable[[int], str] = lambda index: f"point {index + 1}"
    is_mapped: bool = False
    unit_um: float = 0
    from_corner: bool = False
    in_whole_file: bool = False
    scales: dict[str, float] = field(default_factory=dict)
    off_tissue: Mask | None = None

    @property
    def in_micrometres(self) -> bool:
        """Whether the file gives lengths, which need a pixel size, in place of pixels."""
        return self.unit_um > 0

    @property
    def title(self) -> str:
        """The name by which messages know it."""
        return f"{self.path.name} ({self.sheet})" if self.sheet else self.path.name
