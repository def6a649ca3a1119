"""Finding the items that a name in a file of points may mean."""

import re
from collections import defaultdict
from collections.abc import Sequence

from ...project.item import Item
from ...project.section import Section
from ..file_names import name_parts, serial_number, stem_of

# ImageJ adds a selection's name to a title, and QuPath a scene's.
_AFTER_THE_FILE = re.compile(r"(\.[a-z][a-z0-9]{1,5})(:| - | \().*")


class ItemFinder:
    """Looks up items, as indices into the sequence that it was given."""

    def __init__(self, items: Sequence[Item]) -> None:
        self._items = items
        self._paths = [name_parts(item.source.path) for item in items]
        self._by_id = {item.id.casefold(): index for index, item in enumerate(items)}
        self._by_name, self._by_stem = defaultdict(list), defaultdict(list)
        self._by_number = defaultdict(list)
        for index, item in enumerate(items):
            for file in (item.source.path, *item.source.channel_files):
                name = name_parts(file)[-1]
                self._by_name[name].append(index)
                self._by_stem[stem_of(name)].append(index)
            number = item.number if isinstance(item, Section) else None
            self._by_number[
                serial_number(item.source.path.name) if number is None else number
            ].append(index)

    def by_id(self, item_id: str) -> list[int]:
        """Return the item with this id, or none."""
        return [self._by_id[key]] if (key := item_id.casefold()) in self._by_id else []

    def by_number(self, number: float) -> list[int]:
        """Return the sections with this place in the cutting order."""
        return self._by_number.get(number, [])

    def by_file(self, file: str) -> list[int]:
        """Return the items of an image, named with or without its folders and extension."""
        *folders, title = name_parts(file)
        name = _AFTER_THE_FILE.sub(r"\1", title)
        found = (
            self._by_name.get(title)
            or self._by_name.get(name)
            or self._by_stem.get(name)
            or self._by_stem.get(stem_of(name))
            or self.by_id(name)
        )
        for depth, folder in enumerate(reversed(folders), 2):
            found = [i for i in found if self._paths[i][-depth:][0] == folder] or found
        if scene := re.search(r"scene ?#?(\d{1,6})", title[len(name) :]):
            found = [i for i in found if self._items[i].source.scene == int(scene[1]) - 1] or found
        return found

    def by_companion(self, file: object) -> list[int]:
        """Return the items that a file such as `s012_cells.csv` is named after."""
        name = name_parts(file)[-1]
        within = [
            stem
            for stem in (*self._by_stem, *self._by_id)
            if stem in name and re.search(rf"(?<![^\W_]){re.escape(stem)}(?![^\W_]|\.\d)", name)
        ]
        if within:
            longest = max(within, key=len)
            found = self._by_stem.get(longest) or self.by_id(longest)
            folder = name_parts(file)[-2:-1]
            return [i for i in found if self._paths[i][-2:-1] == folder] or found
        number = serial_number(name)
        return [] if number is None else self.by_number(number)
