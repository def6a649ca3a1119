"""Who or what made each part of an item: so that a rerun redoes stale results, and only those."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any, TypeVar

from ..project.item import Item
from ..version import engine_hash

_Item = TypeVar("_Item", bound=Item)

SETTINGS = (
    *("ticks", "pixel_um", "channel", "number"),
    *("scan_mm", "depth_um", "method", "projection", "vessel_weights", "side"),
)
"""The fields that a command's options set, and that a person can also set in the window."""

_BY_COMMAND = (*SETTINGS, "manual", "landmarks")  # the last two by `import`
_READ_OR_COMPUTED = {"id", "size", "fundus_size", "automatic", "scripted", "judgement", "tissue"}
_KEPT_WHEN_OVERWRITTEN = {"id", "annotations"}
_NO_PART_IN_A_RESULT = {
    "specimen",
    *("annotations", "accepted", "locked", "excluded"),
    *("number", "contrast", "shown_channel", "depth_um"),
}


def is_settled(item: Item) -> bool:
    """Whether a person has made or vouched for the item's result, or has set the item aside."""
    return item.excluded or (item.base is not None and item.is_held)


def has_manual_work(item: Item) -> bool:
    """Whether dropping the item would lose anything that a person did."""
    fields = set(type(item).model_fields) - _READ_OR_COMPUTED - {"source", "fundus", "specimen"}
    return is_settled(item) or bool(set_by_a_person(item, fields))


def set_by_a_person(item: Item, fields: Iterable[str] = _BY_COMMAND) -> set[str]:
    """Return those of the fields that hold neither their default nor what a command gave."""
    return {name for name in _set_fields(item, fields) if _mark(item, name) not in item.scripted}


def contested(earlier: Item, requested: Item) -> set[str]:
    """Return the settings for which a person and a command give different values."""
    both = set_by_a_person(earlier) & _set_fields(requested, SETTINGS)
    return {name for name in both if _mark(earlier, name) != _mark(requested, name)}


def mark_as_scripted(item: _Item, but: Iterable[str] = ()) -> _Item:
    """Record that a command gave the item's settings, so that a later one may replace them."""
    given = sorted(_set_fields(item, _BY_COMMAND) - set(but))
    return item.replace(scripted=[_mark(item, name) for name in given])


def input_hash(item: Item, context: object) -> str:
    """Hash all that decides an item's automatic result. Where its files lie is no part of it."""
    settings = item.model_dump(exclude=_READ_OR_COMPUTED | _NO_PART_IN_A_RESULT)
    return fingerprint([engine_hash(), context, settings])


def stamp(item: _Item, context: object) -> _Item:
    """Record the hash of its inputs in the item's new automatic result."""
    assert item.automatic is not None
    return item.replace(automatic=item.automatic.replace(input_hash=input_hash(item, context)))


def start_afresh(earlier: _Item, requested: _Item) -> _Item:
    """Return the requested item, with those of the earlier one's fields that no result affects."""
    kept = {name: value for name, value in earlier if name in _KEPT_WHEN_OVERWRITTEN}
    return requested.replace(**kept)


def fingerprint(value: Any) -> str:
    """Hash a value that JSON can hold, but for its paths."""
    text = json.dumps(value, default=lambda path: None, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _set_fields(item: Item, fields: Iterable[str]) -> set[str]:
    known = type(item).model_fields
    return {name for name in fields if name in known and getattr(item, name) != known[name].default}


def _mark(item: Item, name: str) -> str:
    return f"{name}={fingerprint(item.model_dump(include={name}))}"
