"""A subject of a retinal study."""

from pydantic import Field

from ..base.types import Frozen


class Subject(Frozen):
    """A person or animal whose eyes are studied. Each image names its subject.

    Attributes
    ----------
    id
        The user's own, and exported as typed. It never comes from a file's name or header.
    """

    id: str = Field(min_length=1)
    group: str = ""
