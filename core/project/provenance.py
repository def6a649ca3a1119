"""Which of an item's settings are a person's, and what its automatic result was made from.

A command records a hash of each value that it sets, in `Item.scripted`. A value that has neither
its default nor that hash was set by a person, in the window or through the Python API.
"""

import hashlib
import json
from collections.abc import Iterable
from pathlib import PurePath
from typing import Any, TypeVar

from ..base.version import engine_hash
from .item import Item
from .roles import Role, fields_with

_Item = TypeVar("_Item", bound=Item)

_SCRIPTABLE = Role.OPTION | Role.LABEL | Role.IMPORTED


def is_settled(item: Item) -> bool:
    """Whether a person has edited, accepted or locked the result, or has excluded the item."""
    return item.excluded or (item.base is not None and item.is_held)


def has_manual_work(item: Item) -> bool:
    """Whether dropping the item would lose anything that a person did."""
    return is_settled(item) or bool(set_by_a_person(item, fields_with(type(item), Role.WORK)))


def set_by_a_person(item: Item, fields: Iterable[str] | None = None) -> set[str]:
    """Return the fields that a person set: of those given, or else of all that commands set too."""
    scriptable = fields_with(type(item), _SCRIPTABLE)
    return {
        name
        for name in _changed_fields(item, scriptable if fields is None else fields)
        if name not in scriptable or _mark(item, name) not in item.scripted
    }


def contested(earlier: Item, requested: Item) -> set[str]:
    """Return the settings for which a person and a command give different values."""
    given = _changed_fields(requested, fields_with(type(requested), Role.OPTION))
    both = set_by_a_person(earlier) & given
    return {name for name in both if getattr(earlier, name) != getattr(requested, name)}


def mark_as_scripted(item: _Item, but: Iterable[str] = ()) -> _Item:
    """Record that a command gave the item's settings, so that a later one may replace them."""
    given = _changed_fields(item, fields_with(type(item), _SCRIPTABLE)) - set(but)
    return item.replace(scripted=[_mark(item, name) for name in sorted(given)])


def apply_fields(earlier: _Item, requested: _Item, fields: Iterable[str]) -> _Item:
    """Copy these fields from a command's item, except those that a person set."""
    personal = set_by_a_person(earlier)
    changes = {name: getattr(requested, name) for name in set(fields) - personal}
    return mark_as_scripted(earlier.replace(**changes), but=personal) if changes else earlier


def apply_labels(earlier: _Item, requested: _Item) -> _Item:
    """Copy the labels that a command gives, such as a visit's name."""
    given = _changed_fields(requested, fields_with(type(requested), Role.LABEL))
    return apply_fields(earlier, requested, given)


def start_afresh(earlier: _Item, requested: _Item) -> _Item:
    """Return a command's item, with what lasts of the earlier one: its id, marks and labels."""
    kind = type(earlier)
    given = _changed_fields(requested, fields_with(kind, Role.LABEL))
    kept = fields_with(kind, Role.LASTING) - given
    fresh = requested.replace(**{name: getattr(earlier, name) for name in kept})
    return mark_as_scripted(fresh, but=set_by_a_person(earlier, kept))


def input_hash(item: Item, context: object) -> str:
    """Hash all that decides an item's automatic result. Where its files lie is no part of it."""
    inputs = item.model_dump(include=set(fields_with(type(item), Role.INPUT)))
    return fingerprint([engine_hash(), context, inputs])


def stamp(item: _Item, context: object) -> _Item:
    """Record the hash of its inputs in the item's new automatic result."""
    assert item.automatic is not None
    return item.replace(automatic=item.automatic.replace(input_hash=input_hash(item, context)))


def fingerprint(value: Any) -> str:
    """Hash a value that JSON can hold, but for its paths."""
    text = json.dumps(value, default=_without_paths, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _without_paths(value: object) -> str | None:
    return None if isinstance(value, PurePath) else str(value)


def _changed_fields(item: Item, fields: Iterable[str]) -> set[str]:
    known = type(item).model_fields
    return {name for name in fields if name in known and getattr(item, name) != known[name].default}


def _mark(item: Item, name: str) -> str:
    return f"{name}={fingerprint(item.model_dump(include={name}))}"
