"""Points that are saved in a project, such as cells, in the pixels of their image."""

import base64
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, GetCoreSchemaHandler, model_validator
from pydantic_core import CoreSchema, core_schema

from ..base.types import Array, Frozen
from ..data.source import Source

Kind = Literal["cells", "track"]
POINT = np.dtype([("xy", "<f8", 2), ("class_index", "<u2"), ("off_tissue", "u1")])
"""A saved point: 19 bytes, in this order, with no padding."""


class PointArray:
    """An immutable array of `POINT`, which undo steps share. It is saved as base64 text."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self.values: Array = np.frombuffer(content, POINT)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PointArray) and self._content == other._content

    def __hash__(self) -> int:
        return hash(self._content)

    def __reduce__(self) -> tuple[type[Self], tuple[bytes]]:
        return type(self), (self._content,)

    @cached_property
    def text(self) -> str:
        """The array as it is saved. It is kept, so that an autosave does not encode it again."""
        return base64.b64encode(self._content).decode()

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
    """

    name: str = Field(min_length=1)
    kind: Kind = "cells"
    classes: tuple[str, ...] = ("",)
    image: str = ""
    points: PointArray

    @model_validator(mode="after")
    def _classes_exist(self) -> Self:
        if len(self) and self.points.values["class_index"].max() >= len(self.classes):
            raise ValueError("a point has a class that is not listed")
        return self

    def __len__(self) -> int:
        return len(self.points.values)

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

    @property
    def xy(self) -> Array:
        """The (n, 2) pixels, read-only."""
        return self.points.values["xy"]


def image_key(source: Source) -> str:
    """Return what identifies a source's pixels wherever its files lie, or "" if that is unknown."""
    return f"{source.digest} {source.scene} {source.crop}" if source.digest else ""
