"""What every reader of outlines returns."""

from dataclasses import dataclass

from shapely.geometry.base import BaseGeometry

from ...base.types import Size

MOST_FOCI = 5000


@dataclass(frozen=True)
class Region:
    """An area, in pixels whose centres are at whole numbers.

    Attributes
    ----------
    label
        A mask's value, as `2` or `#ff0000`, or the class that a file of shapes gives it.
    name
        The shape's own name, if a person gave it one.
    """

    area: BaseGeometry
    label: str = ""
    name: str = ""


@dataclass(frozen=True)
class Regions:
    """A file's regions. Only a mask has a `size`."""

    regions: list[Region]
    size: Size | None = None
