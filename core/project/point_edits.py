"""A person's corrections to a set of cells. They name places, so they outlast a new detection."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ..base.types import XY, Array, Frozen

Action = Literal["add", "delete", "classify"]


class PointEdit(Frozen):
    """One click or one lasso.

    Attributes
    ----------
    place
        One position, which means the cell there, or an outline, which means all within it.
    class_name
        The class that the person gave, or "".
    marked
        For an added cell, the class that the set's markers gave it.
    """

    action: Action
    place: tuple[XY, ...] = Field(min_length=1)
    class_name: str = ""
    marked: str = ""

    @model_validator(mode="after")
    def _check_place(self) -> Self:
        if len(self.place) == 2 or (self.action == "add" and len(self.place) > 1):
            raise ValueError("an edit needs one position or, unless it adds, an outline")
        return self

    @property
    def has_class(self) -> bool:
        """Whether it sets a class."""
        return self.action != "delete"

    @property
    def class_given(self) -> str:
        """The class that it sets."""
        return self.class_name or self.marked


def apply_edits(
    found: Array, by_x: Array, edits: Sequence[PointEdit], classes: Sequence[str], reach: float
) -> Array:
    """Return points after their edits, read-only. `by_x` sorts `found` from left to right.

    An added cell takes the place of a found one within `reach`, so that a more sensitive detection
    does not count it twice.
    """
    additions = [edit.place[0] for edit in edits if edit.action == "add"]
    # Bytes are copied many times more quickly than records are.
    raw = f"V{found.itemsize}"
    points = np.concatenate([found.view(raw), np.zeros(len(additions), raw)]).view(found.dtype)
    points["xy"][len(found) :] = np.reshape(additions, (-1, 2))
    is_present = np.arange(len(points)) < len(found)
    sorted_x, next_added = found["xy"][by_x, 0], len(found)
    for edit in edits:
        place = np.array(edit.place)
        first, last = np.searchsorted(
            sorted_x, [place[:, 0].min() - reach, place[:, 0].max() + reach]
        )
        near = by_x[first:last]
        if edit.action != "add":
            near = np.concatenate([near, np.arange(len(found), next_added)])
        near = near[is_present[near]]
        chosen = near[points_at(points["xy"][near], place, reach)]
        is_present[chosen] = edit.action == "classify"
        if edit.action == "add":
            chosen, next_added = np.array([next_added]), next_added + 1
            is_present[chosen] = True
        if edit.has_class:
            points["class_index"][chosen] = classes.index(edit.class_given)
    result: Array = points.view(raw)[is_present].view(found.dtype)
    result.flags.writeable = False
    return result


def points_at(xy: Array, place: Array, reach: float) -> Array:
    """Return the indices of the points within an outline, or of the nearest to one position."""
    if len(place) == 1:
        distances = np.hypot(*(xy - place).T)
        is_near = distances.min(initial=np.inf) <= reach
        return np.array([distances.argmin()] if is_near else [], np.intp)
    from skimage.measure import points_in_poly

    boxed = np.flatnonzero(((xy >= place.min(axis=0)) & (xy <= place.max(axis=0))).all(axis=1))
    return np.asarray(boxed[points_in_poly(xy[boxed], place)])
