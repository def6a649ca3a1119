"""The part that each field of an item plays. A field declares it in its type, as `Setting[int]`."""

from enum import Flag, auto
from functools import cache
from typing import Annotated, TypeVar

from pydantic import BaseModel


class Role(Flag):
    """What the rules for reruns, locks and manual work need to know about a field."""

    INPUT = auto()
    """It decides the automatic result."""
    FILE = auto()
    """It names a picture that a command was given."""
    OPTION = auto()
    """A command sets it, and returns it to its default when the option is left out."""
    LABEL = auto()
    """A command sets it only when asked to, and then even on an accepted item."""
    IMPORTED = auto()
    """An imported alignment sets it."""
    WORK = auto()
    """A person can set it, so losing it would lose their work."""
    UNLOCKED = auto()
    """It may change while the item is locked."""
    LASTING = auto()
    """It stays when the item is started afresh."""


_T = TypeVar("_T")

Derived = Annotated[_T, Role(0)]
Identity = Annotated[_T, Role.LASTING | Role.UNLOCKED]
File = Annotated[_T, Role.INPUT | Role.FILE]
Setting = Annotated[_T, Role.INPUT | Role.OPTION | Role.WORK]
Fact = Annotated[_T, Role.OPTION | Role.WORK]
Label = Annotated[_T, Role.LABEL | Role.LASTING | Role.UNLOCKED]
Edit = Annotated[_T, Role.INPUT | Role.WORK]
Finding = Annotated[_T, Role.WORK]
Alignment = Annotated[_T, Role.INPUT | Role.IMPORTED | Role.WORK]
Review = Annotated[_T, Role.WORK | Role.UNLOCKED]
Display = Annotated[_T, Role.WORK | Role.UNLOCKED]
Tracing = Annotated[_T, Role.WORK | Role.LASTING]
Marks = Annotated[_T, Role.WORK | Role.LASTING | Role.UNLOCKED]


@cache
def fields_with(model: type[BaseModel], roles: Role) -> frozenset[str]:
    """Return the names of a model's fields that have any of these roles."""
    found = set()
    for name, field in model.model_fields.items():
        declared = [each for each in field.metadata if isinstance(each, Role)]
        if not declared:
            raise TypeError(f"{model.__name__}.{name} declares no role.")
        if declared[0] & roles:
            found.add(name)
    return frozenset(found)
