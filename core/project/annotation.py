"""Shapes that a person draws on an image, or brings from another program."""

import datetime
import re
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, Field, model_validator

from ..base.types import XY, Frozen

Shape = Literal["point", "line", "polygon", "extent"]
Surface = Literal["section", "en_face", "bscan", "fundus"]
DEFAULT_COLOUR = "#ffd400"
_AUTOMATIC_NAME = re.compile(r"(Polygon|Outline|Extent) \d+")


def now() -> datetime.datetime:
    """Return the local time to the second, with its zone."""
    return datetime.datetime.now().astimezone().replace(microsecond=0)


class Annotation(Frozen):
    """A named shape, in the pixels of the image on which it was drawn.

    Attributes
    ----------
    shape
        An `extent` is the stretch of a B-scan from one point's A-scan to the other's.
    bscan
        For a shape on a B-scan, which one. Its points are then A-scan and depth.
    is_site
        Whether it outlines an injection site or a lesion, with the specimen's others of its name.
    lesion_class
        What kind of lesion it outlines, in the user's words. Classes are measured apart.
    lesion
        The lesion of which it is one focus. Outlines that name none are matched by overlap.
    grader
        Who drew it, as they typed their name.
    origin
        `imported` or `copied` until a person changes or confirms it.
    came_from
        The id of the item that it was copied from, or hashes of the mask's name and content.
    """

    name: str
    shape: Shape
    image: Surface
    points: tuple[XY, ...] = Field(min_length=1)
    holes: tuple[Annotated[tuple[XY, ...], Field(min_length=3)], ...] = ()
    bscan: int | None = None
    colour: str = Field(default=DEFAULT_COLOUR, pattern=r"^#[0-9a-fA-F]{6}$")
    note: str = ""
    is_site: bool = False
    lesion_class: str = ""
    lesion: str = ""
    grader: str = ""
    drawn_at: AwareDatetime | None = None
    origin: Literal["drawn", "imported", "copied"] = "drawn"
    came_from: str = ""

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        if self.holes and self.shape != "polygon":
            raise ValueError("only a polygon has holes")
        is_on_bscan = self.image == "bscan" and self.bscan is not None
        if self.shape == "extent" and not (is_on_bscan and len(self.points) == 2):
            raise ValueError("an extent is two points on a B-scan")
        return self

    @property
    def is_outline(self) -> bool:
        """Whether it encloses a part of the retina, seen from the front."""
        is_flat = self.image in ("en_face", "fundus")
        return self.shape == "polygon" and is_flat and len(self.points) >= 3

    @property
    def is_copy(self) -> bool:
        """Whether it is another visit's outline, which nobody has yet changed or confirmed."""
        return self.origin == "copied"

    @property
    def lesion_name(self) -> str:
        """The lesion that it belongs to: `lesion`, else a name that a person gave it, else ""."""
        typed = "" if _AUTOMATIC_NAME.fullmatch(self.name) else self.name
        return self.lesion.strip() or typed.strip()

    def shift(self, dx: float, dy: float) -> Self:
        """Return the shape moved across its image, with its holes."""
        outer, *holes = ([(x + dx, y + dy) for x, y in ring] for ring in (self.points, *self.holes))
        return self.replace(points=outer, holes=holes)

    def sign(self, grader: str = "") -> Self:
        """Return the shape as drawn, changed or confirmed just now. No name keeps its grader's."""
        return self.replace(grader=grader.strip() or self.grader, drawn_at=now(), origin="drawn")
