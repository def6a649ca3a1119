"""The files that make up an atlas."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import Field

from ...base.types import Frozen

_Length = Annotated[float, Field(gt=0)]


class AtlasFiles(Frozen):
    """The files that make up an atlas, and what their folder says about it.

    Attributes
    ----------
    grey, labels
        If there is only one volume, its voxels decide which of the two it is.
    domains
        Woolz files that each hold one structure, or a compound of them.
    """

    name: str
    grey: Path | None = None
    labels: Path | None = None
    domains: tuple[Path, ...] = ()
    table: Path | None = None
    ontology: Path | None = None
    hemispheres: Path | None = None
    voxel_um: tuple[_Length, _Length, _Length] | None = None
    axes: str | None = Field(default=None, pattern="^[apsilr]{3}$")
    symmetric: bool = False
    is_brain: bool = False
    version: str = ""
    stage: str = ""

    @property
    def paths(self) -> list[Path]:
        """Every file."""
        single = (self.grey, self.labels, self.table, self.ontology, self.hemispheres)
        return [*filter(None, single), *self.domains]


def stage_in(name: str) -> str:
    """Return the Theiler stage or the age that an atlas's name holds, if any."""
    if theiler := re.search(r"(?<![a-z])ts[ _]?(\d\d?)(?!\d)", name, re.IGNORECASE):
        return f"TS{int(theiler[1])}"
    if age := re.search(r"(?<![a-z\d])([ep]\d+)(?:[._-](5))?(?![a-z\d])", name, re.IGNORECASE):
        return age[1].upper() + (".5" if age[2] else "")
    return "adult" if re.match(r"allen_mouse|kim_mouse|osten_mouse|whs_sd_rat", name) else ""
