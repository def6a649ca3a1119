"""A specimen: one animal or block of tissue, whose sections are counted together."""

import unicodedata
from collections.abc import Iterable

from pydantic import Field

from ..base.types import Frozen
from ..data.placement import Orientation

DEFAULT_SPECIMEN = "specimen"


class Specimen(Frozen):
    """What a specimen's sections share. Each section names its specimen.

    Attributes
    ----------
    name
        Unique in the project. It is the `specimen` column of tables.
    named_by_user
        False if Registra made the name up, such as from a folder's.
    group
        The experimental group, such as `control`.
    orientation
        The planes to search. None tries a brain as coronal first, and any other atlas in any plane.
    series
        Whether the sections were cut at one angle, in the order of their numbers.
    """

    name: str = Field(min_length=1)
    named_by_user: bool = False
    group: str = ""
    orientation: Orientation | None = None
    series: bool = False


def name_key(name: str) -> str:
    """Return what two spellings of a name share, if they differ only in case or spacing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def known_spelling(name: str, known: Iterable[str]) -> str:
    """Return the known name that this one is another spelling of, or else this one."""
    key = name_key(name)
    return next((each for each in known if name_key(each) == key), name.strip())
