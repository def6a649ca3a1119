"""What a 3D scene is made of. Every position is in atlas µm."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeVar

import numpy as np

from ...atlas.volume import Atlas
from ...base.types import Array, Points
from .meshes import Mesh

Colour = tuple[int, int, int]
_Part = TypeVar("_Part", bound="Part")


@dataclass(frozen=True, eq=False)
class Part:
    """Something in a scene.

    Attributes
    ----------
    title
        Its line in the legend, which parts may share. "" gives it none.
    is_doubtful
        Whether it rests on a doubtful section or too few marks. The legend then says so.
    """

    kind: Literal["atlas", "structure", "section", "cells", "track", "site", "domain"]
    name: str
    specimen: str
    title: str
    colour: Colour
    is_doubtful: bool


@dataclass(frozen=True, eq=False)
class Surface(Part):
    """A see-through solid."""

    mesh: Mesh


@dataclass(frozen=True, eq=False)
class Cloud(Part):
    """The (n, 3) cells of one set in one specimen."""

    points: Points


@dataclass(frozen=True, eq=False)
class Rod(Part):
    """A track's two ends, if it has a line, and its marks."""

    ends: Points
    marks: Points


@dataclass(frozen=True, eq=False)
class Sheet(Part):
    """A section's picture as it lies in the atlas.

    Attributes
    ----------
    picture
        uint8 RGBA, which is clear off the tissue.
    places
        Each vertex's x and y in the picture, from 0 to 1.
    """

    mesh: Mesh
    picture: Array
    places: Points

    @cached_property
    def texels(self) -> Array:
        """The picture's pixels in one row, each as 0xRRGGBB, or as a huge number if it is clear."""
        colours = self.picture[..., :3].astype(np.int64) @ (1 << 16, 1 << 8, 1)
        return np.where(self.picture[..., 3], colours, 1 << 62).ravel()


@dataclass(frozen=True, eq=False)
class Scene:
    """Parts in one atlas, and what the viewer should know about those that are missing."""

    atlas: Atlas
    parts: tuple[Part, ...]
    warnings: tuple[str, ...] = ()

    def parts_of(self, kind: type[_Part]) -> list[_Part]:
        """Return the parts of one class."""
        return [part for part in self.parts if isinstance(part, kind)]

    def legend(self) -> list[tuple[str, Colour]]:
        """Return each title once, with its colour. It is flagged if any of its parts is."""
        doubtful = {part.title for part in self.parts if part.is_doubtful}
        colours = {part.title: part.colour for part in self.parts if part.title}
        return [(title + " (check)" * (title in doubtful), rgb) for title, rgb in colours.items()]
