"""Finding the items that a name in a file of points, or the file's own name, may mean."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...base.errors import RegistraError
from ...io.file_names import name_parts, serial_number, stem_of
from ..item import Item
from ..section import Section
from ..specimen import name_key

# QuPath adds a scene's name to a file's, and ImageJ a channel's.
_AFTER_THE_FILE = re.compile(r"(.*?\.[a-z][a-z0-9]{1,5})( - .*| \(.*)")
# ImageJ's titles for a channel, a projection, a mask or a copy of an image.
_DERIVED = re.compile(
    r"^(c\d-|(max|min|avg|sum|std|med|dup)_|(mask|result) of |counter window - )+"
)
_SCENE_COUNTS_FROM = {r"scene[ #_-]*": 1, r"scanregion": 0, r"\(series ": 1}


@dataclass(frozen=True)
class Match:
    """The items that a name may mean, as indices.

    Attributes
    ----------
    closeness
        How many of the name's folders are the items' own, or -1 if only a serial number is.
    unconfirmed
        What the name says and the items do not: another folder, or an unknown scene. Two names
        that differ in this may be two images.
    is_elsewhere
        Whether the name is surely that of an image which the project lacks, such as another scene.
    """

    items: tuple[int, ...] = ()
    closeness: int = 0
    unconfirmed: tuple[str, ...] = ()
    is_elsewhere: bool = False


class ItemFinder:
    """Looks up items, as indices into the sequence that it was given."""

    def __init__(self, items: Sequence[Item]) -> None:
        self._items = items
        self._paths = [name_parts(item.source.path) for item in items]
        self._by_id = {item.id.casefold(): index for index, item in enumerate(items)}
        self._by_name, self._by_stem = defaultdict(list), defaultdict(list)
        self._by_number = defaultdict(list)
        self._by_specimen: dict[str, set[int]] = defaultdict(set)
        self._scene_names: dict[Path, list[str]] = {}
        for index, item in enumerate(items):
            for file in (item.source.path, *item.source.channel_files):
                name = name_parts(file)[-1]
                self._by_name[name].append(index)
                self._by_stem[stem_of(name)].append(index)
            if isinstance(item, Section):
                number = item.number
                number = serial_number(item.source.path.name) if number is None else number
                self._by_number[number].append(index)
                self._by_specimen[name_key(item.specimen)].add(index)

    def by_id(self, item_id: str) -> tuple[int, ...]:
        """Return the item with this id, or none."""
        return (self._by_id[key],) if (key := item_id.casefold()) in self._by_id else ()

    def by_specimen(self, name: str) -> set[int]:
        """Return the sections of the specimen with this name, or none."""
        return self._by_specimen.get(name_key(name), set())

    def by_number(self, number: float) -> tuple[int, ...]:
        """Return the sections with this place in the cutting order."""
        return tuple(self._by_number.get(number, ()))

    def is_series_of(self, count: float) -> bool:
        """Whether the sections are numbered from 1 to `count`, each number once."""
        numbers = self._by_number
        are_single = all(len(found) == 1 for found in numbers.values())
        return (
            are_single
            and len(numbers) == count
            and all(n + 1 in numbers for n in range(len(numbers)))
        )

    def by_file(self, file: str) -> Match:
        """Return the items of an image, named with or without its folders and extension."""
        *folders, title = name_parts(file)
        if found := self._look_up(title, exactly=True):
            return self._narrow(found, folders, "")
        # ImageJ's labels are the title, the selection's name and the slice's label.
        first, *others = title.split(":")
        for part in (*(part for part in others[:-3:-1] if not part.isdecimal()), first):
            split = _AFTER_THE_FILE.fullmatch(part)
            name, rest = split.groups() if split else (part, "")
            if found := self._look_up(part, exactly=True):
                return self._narrow(found, folders, "")
            if found := self._look_up(name) or self._look_up(_DERIVED.sub("", name)):
                return self._narrow(found, folders, rest, is_scene=rest.startswith(" - "))
        return Match()

    def by_companion(self, file: Path) -> Match:
        """Return the items that `s012_cells.csv` or `s012/cells.csv`, say, is named after."""
        *folders, name = name_parts(file)
        if within := [stem for stem in (*self._by_stem, *self._by_id) if holds_name(name, stem)]:
            longest = max(within, key=len)
            named = self._by_stem.get(longest) or self.by_id(longest)
            return self._narrow(named, folders, stem_of(name).partition(longest)[2])
        if (number := serial_number(name)) is not None:
            numbered = [
                i for i in self.by_number(number) if not _differ_in_digits(name, self._paths[i][-1])
            ]
            has_numbers = any(number is not None for number in self._by_number)
            return Match(tuple(numbered), -1, (name,), is_elsewhere=has_numbers and not numbered)
        if name.startswith("tissue_positions"):
            beside = (i for i, path in enumerate(self._paths) if list(path[-3:-1]) == folders[-2:])
            return Match(tuple(i for i in beside if self._paths[i][-1].startswith("tissue_")))
        found = self._look_up(folders[-1], exactly=True) if folders else ()
        return self._narrow(found, folders[:-1], "")

    def _look_up(self, name: str, exactly: bool = False) -> Sequence[int]:
        found = self._by_name.get(name) or self._by_stem.get(name) or self.by_id(name)
        return found if found or exactly else self._by_stem.get(stem_of(name), ())

    def _narrow(
        self, found: Sequence[int], folders: list[str], rest: str, is_scene: bool = False
    ) -> Match:
        """Keep the items in the named folders, of the scene that the `rest` of the name gives."""
        if not found:
            return Match()
        closeness = 0
        for depth, folder in enumerate(reversed(folders), 2):
            if not (closer := [i for i in found if self._paths[i][-depth:][0] == folder]):
                break
            found, closeness = closer, closeness + 1
        unconfirmed = tuple(folders) if closeness < len(folders) else ()
        scenes = {index: self._scene(index, rest) for index in found}
        if is_scene and all(scene is None for scene in scenes.values()):
            unconfirmed += (rest,)
        kept = [i for i, scene in scenes.items() if scene in (None, self._items[i].source.scene)]
        return Match(tuple(kept), closeness, unconfirmed, is_elsewhere=not kept)

    def _scene(self, index: int, text: str) -> int | None:
        """Return the scene of an item's file that a text names, by its own name or its number."""
        if " - " in text:
            names = self._names_of_scenes(self._items[index].source.path)
            named = [scene for scene, name in enumerate(names) if name and holds_name(text, name)]
            if named and len(set(names)) == len(names):
                return max(named, key=lambda scene: len(names[scene]))
        for start, first in _SCENE_COUNTS_FROM.items():
            if number := re.search(rf"{start}(\d{{1,6}})", text):
                return int(number[1]) - first
        return None

    def _names_of_scenes(self, path: Path) -> list[str]:
        if path not in self._scene_names:
            from ...io.images import scenes

            self._scene_names[path] = []
            with suppress(RegistraError):  # Points are mapped even when the images are away.
                self._scene_names[path] = [name.casefold() for name in scenes(path)]
        return self._scene_names[path]


def holds_name(text: str, name: str) -> bool:
    """Whether a name stands in a text as whole words, so that `b_1` is not found in `b_10`."""
    return name in text and bool(re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W_]|\.\d)", text))


def _differ_in_digits(first: str, second: str) -> bool:
    """Whether two names are of two specimens, as `mouse1_s003` and `mouse2_s003` are."""
    starts = {re.split(r"_s\d", name)[0] for name in (first, second)}
    return len(starts) == 2 and len({re.sub(r"\d+", "", start) for start in starts}) == 1
