"""Points that are saved in a project, such as cells, in the pixels of their image."""

import base64
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, GetCoreSchemaHandler, model_validator
from pydantic_core import CoreSchema, core_schema

from ..base.types import Array, Frozen
from ..data.source import Source
from ..data.stains import CellSettings, Stain
from .point_edits import PointEdit, apply_edits

Kind = Literal["cells", "track"]
POINT = np.dtype([("xy", "<f8", 2), ("class_index", "<u2"), ("off_tissue", "u1")])
"""A saved point: 19 bytes, in this order, with no padding."""


class PointArray:
    """An immutable array of `POINT`, which undo steps share. It is saved as base64 text."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self.values: Array = np.frombuffer(content, POINT)
        self._last_edited: tuple[object, Array] | None = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PointArray) and self._content == other._content

    def __hash__(self) -> int:
        return hash(self._content)

    def __reduce__(self) -> tuple[type[Self], tuple[bytes]]:
        return type(self), (self._content,)

    @property
    def text(self) -> str:
        """The array as it is saved."""
        return base64.b64encode(self._content).decode()

    @cached_property
    def _by_x(self) -> Array:
        return np.argsort(self.values["xy"][:, 0])

    def edited(self, edits: tuple[PointEdit, ...], classes: tuple[str, ...], reach: float) -> Array:
        """Return the values after some edits. The last answer is kept, since it is asked often."""
        question, last = (edits, classes, reach), self._last_edited
        if last is None or last[0] != question:
            last = question, apply_edits(self.values, self._by_x, edits, classes, reach)
            self._last_edited = last
        return last[1]

    @classmethod
    def _from_text(cls, text: str) -> Self:
        array = cls(base64.b64decode(text, validate=True))
        if not np.isfinite(array.values["xy"]).all():
            raise ValueError("a point is not finite")
        return array

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        parsed = core_schema.no_info_after_validator_function(
            cls._from_text, core_schema.str_schema()
        )
        return core_schema.json_or_python_schema(
            json_schema=parsed,
            python_schema=core_schema.union_schema([core_schema.is_instance_schema(cls), parsed]),
            serialization=core_schema.plain_serializer_function_ser_schema(lambda each: each.text),
        )


class Detection(Frozen):
    """How points were found: the user's settings, the diameter that they gave, and the network."""

    settings: CellSettings
    diameter_px: float = Field(gt=0)
    model: str


class Marker(Frozen):
    """A further channel, by name, in which each cell is positive or not."""

    channel: str
    stain: Stain
    diameter_px: float = Field(gt=0)


class SavedPoints(Frozen):
    """The part of a named point set that lies on one image. An empty one means "none found".

    Attributes
    ----------
    kind
        Cells are counted. The marks along an electrode's or fibre's track are not.
    classes
        The names that the points' `class_index` refers to, with "" for no class.
    image
        Identifies the pixels on which they were found, or is "" if the image had not been read.
    points
        As they were found or imported. `values` and `xy` have a person's edits applied.
    edits
        A person's corrections, in order. They go by position, so they apply to a new detection too.
    detection
        None if the points were imported.
    markers
        The channels whose verdicts end each class's name, as in `PV+ GFP-`.
    """

    name: str = Field(min_length=1)
    kind: Kind = "cells"
    classes: tuple[str, ...] = ("",)
    image: str = ""
    points: PointArray
    edits: tuple[PointEdit, ...] = ()
    detection: Detection | None = None
    markers: tuple[Marker, ...] = ()

    @model_validator(mode="after")
    def _classes_exist(self) -> Self:
        used = self.points.values["class_index"]
        is_listed = all(edit.class_given in self.classes for edit in self.edits if edit.has_class)
        if not is_listed or (len(used) and used.max() >= len(self.classes)):
            raise ValueError("a point has a class that is not listed")
        return self

    def __len__(self) -> int:
        return len(self.values)

    @classmethod
    def of(
        cls,
        name: str,
        xy: ArrayLike,
        class_index: ArrayLike = 0,
        off_tissue: ArrayLike = False,
        **fields: Any,
    ) -> Self:
        """Pack (n, 2) pixels, each with its index into `classes` and its file's tissue flag."""
        pixels = np.reshape(xy, (-1, 2))
        values = np.empty(len(pixels), POINT)
        values["xy"], values["class_index"], values["off_tissue"] = pixels, class_index, off_tissue
        return cls(name=name, points=PointArray(values.tobytes()), **fields)

    def is_of(self, source: Source) -> bool:
        """Whether they were found on these pixels, and not on an image that was since replaced."""
        return not (self.image and source.digest) or self.image == image_key(source)

    def with_edits(self, edits: Iterable[PointEdit]) -> Self:
        """Return the points with these edits in place of their own."""
        edits = tuple(edits)
        named = (edit.class_given for edit in edits if edit.has_class)
        return self.replace(edits=edits, classes=list(dict.fromkeys([*self.classes, *named])))

    @property
    def reach(self) -> float:
        """How far a point may lie from an edit's position and be the same cell, in pixels."""
        return self.detection.diameter_px / 2 if self.detection else 1.0

    @property
    def values(self) -> Array:
        """The array of `POINT` that counts, read-only."""
        if not self.edits:
            return self.points.values
        return self.points.edited(self.edits, self.classes, self.reach)

    @property
    def xy(self) -> Array:
        """The (n, 2) pixels that count, read-only."""
        return self.values["xy"]


def image_key(source: Source) -> str:
    """Return what identifies a source's pixels wherever its files lie, or "" if that is unknown."""
    return f"{source.digest} {source.scene} {source.crop}" if source.digest else ""
