"""Finding the picture that a mask is of."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ...base.errors import InputError
from ...base.types import Size
from ...io.file_names import name_parts, stem_of
from ...project.eye import Eye
from ...project.locating.image_names import holds_name
from ...project.project import Project

_NUMBERED_WORD = re.compile(
    r"(mask|seg[a-z]*|label|class|lesion|roi|grader|reader|rater)s?[ _-]?\d+"
)


@dataclass(frozen=True, eq=False)
class Sheet:
    """A picture that takes outlines: an image itself, or a pair's photograph."""

    eye: Eye
    image: Literal["en_face", "fundus"]

    @property
    def size(self) -> Size | None:
        """Its width and height, if it has been read."""
        return self.eye.fundus_size if self.image == "fundus" else self.eye.size

    @property
    def key(self) -> str:
        """The key of its pixels."""
        return self.eye.photograph_key if self.image == "fundus" else self.eye.own_key

    @property
    def path(self) -> Path:
        """Its file."""
        return (self.image == "fundus" and self.eye.fundus and self.eye.fundus.path) or (
            self.eye.source.path
        )


class SheetFinder:
    """Looks up a project's pictures by the names of masks."""

    def __init__(self, project: Project, item: str | None = None) -> None:
        self._is_chosen = item is not None
        self._by_name: dict[str, list[Sheet]] = {}
        self._sheets = [s for eye in project.eyes if item in (None, eye.id) for s in _sheets(eye)]
        for sheet in self._sheets:
            for name in (stem_of(name_parts(sheet.path)[-1]), sheet.eye.id.casefold()):
                self._by_name.setdefault(name, []).append(sheet)

    def find(self, mask: Path, size: Size | None) -> Sheet:
        """Return the picture that a mask, or else its folder, is named after."""
        *folders, name = name_parts(mask)
        found = self._named_in(stem_of(name)) or self._by_name.get(folders[-1] if folders else "")
        if not (found := found or (self._sheets if self._is_chosen else [])):
            raise InputError(mask, "it is named after no image of the project. Choose its --item.")
        # Each visit's picture may have the same name, in a folder of its own.
        shared = [len({*folders} & {*name_parts(sheet.path)[:-1]}) for sheet in found]
        if len({sheet.eye.id for sheet in found}) > 1:
            found = [sheet for sheet, n in zip(found, shared, strict=True) if n == max(shared)]
        if len({sheet.eye.id for sheet in found}) > 1 and len({s.key for s in found}) > 1:
            ids = list(dict.fromkeys(sheet.eye.id for sheet in found))
            raise InputError(mask, f"it may be of {ids[0]} or {ids[1]}. Choose its --item.")
        is_of_scan = holds_name(name, "en_face") or (size and size == found[0].eye.size)
        wanted = "en_face" if is_of_scan and size != found[0].eye.fundus_size else "fundus"
        return min(found, key=lambda sheet: (not sheet.eye.joins, sheet.image != wanted))

    def _named_in(self, stem: str) -> list[Sheet]:
        for name in sorted(
            (n for n in self._by_name if holds_name(stem, n)), key=len, reverse=True
        ):
            # `eye1_v2_mask` is of a picture that the project lacks, and not of `eye1`.
            if not re.search(r"\d", _NUMBERED_WORD.sub("", stem.replace(name, " ", 1))):
                return self._by_name[name]
        return []


def _sheets(eye: Eye) -> list[Sheet]:
    return [Sheet(eye, "en_face")] if eye.joins else [Sheet(eye, "fundus"), Sheet(eye, "en_face")]
