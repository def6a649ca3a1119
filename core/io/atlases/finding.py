"""Finding the files of an atlas, given its folder or any one of its volumes."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from natsort import natsorted

from ...base.errors import InputError
from ...data.pictures.refusals import reading
from ..text import read_text
from .files import AtlasFiles, stage_in
from .formats import open_volume, volume_stem, volume_suffix
from .layouts import read_folder_layout
from .names import TABLE_SUFFIXES, read_structures
from .woolz import WoolzContent, woolz_content

_LABEL_WORDS = r"annot\w*|anatomy|labell?(s|ed)?|seg(mentations?)?|parcellation|painted|regions"
_GREY_WORDS = r"template|reference|ref|average|avg|gr[ae]y|nissl|mri|image|intensity"
_TABLE_WORDS = r"structures?|graph|tree|ontology|names|table|lookup|lut|descriptions?|itk|snap"


def find_atlas_files(path: Path, labels: Path | None = None) -> AtlasFiles:
    """Return the atlas that a folder holds, or that a volume is part of."""
    with reading(path, "an atlas"):
        folder = path if path.is_dir() else path.parent
        files = read_folder_layout(folder)
        if files is None or not (path.is_dir() or path in files.paths or path.suffix == ".json"):
            files = _loose_files(folder, path if path.is_file() else None, labels)
        elif labels and labels != files.labels:
            table = _table_for(labels, _listing(labels.parent)) or files.table
            files = files.replace(labels=labels, domains=(), table=table)
        return files


def may_join_atlas(path: Path) -> bool:
    """Whether a new file beside an atlas's loose volume could be taken for a part of the atlas."""
    is_named = bool(_with_words(_words(path), f"{_LABEL_WORDS}|{_TABLE_WORDS}"))
    return bool(volume_suffix(path)) or (is_named and path.suffix.lower() in TABLE_SUFFIXES)


def _loose_files(folder: Path, given: Path | None, labels: Path | None) -> AtlasFiles:
    listing = _listing(folder)
    volumes = [path for path in listing if volume_suffix(path) and _content(path) == "image"]
    label_volumes = [path for path in volumes if _named_as_labels(path)]
    greys = [path for path in volumes if path not in label_volumes and path != labels]
    domains = _domains(folder, listing)
    grey = None
    if given is None:
        grey = _only_volume(folder, greys)
        labels = labels or (None if grey or domains else _only_volume(folder, label_volumes))
        if not (grey or labels or domains):
            raise InputError(folder, "it holds no atlas: no TIFF, NIfTI, NRRD or Woolz volume.")
    elif _content(given) == "domain":
        grey = _only_volume(folder, [path for path in greys if _is_woolz(path)])
    elif labels is None and given in label_volumes:
        labels, grey = given, _partner(given, greys, alone=len(label_volumes) == 1)
    else:
        grey = given
    if grey and labels is None:
        labels = _partner(grey, label_volumes, alone=len(greys) == 1)
    if labels and _content(labels) == "domain":
        domains = [labels]
        labels = None
    elif labels or (grey and not _is_woolz(grey)):
        domains = []
    main = grey or labels or domains[0]
    naming = labels or (domains[0] if len(domains) == 1 else main)
    info = read_text(folder / "model_info.txt") if (folder / "model_info.txt").is_file() else ""
    model = re.search(r"EMA\d+", f"{main.name} {info}")
    nearby = _listing(naming.parent)
    return AtlasFiles(
        name=volume_stem(main) if grey or labels else folder.name,
        grey=grey,
        labels=labels,
        domains=tuple(domains),
        table=_table_for(naming, nearby),
        ontology=next((path for path in (*nearby, *listing) if path.suffix == ".obo"), None),
        version=model[0] if model else "",
        stage=stage_in(main.name) or stage_in(info.partition("\n")[0]) or stage_in(folder.name),
    )


def _listing(folder: Path) -> list[Path]:
    files = (path for path in folder.glob("*") if not path.name.startswith("."))
    return natsorted(path for path in files if path.is_file())


def _is_woolz(path: Path) -> bool:
    return volume_suffix(path).startswith(".wlz")


def _content(path: Path) -> WoolzContent:
    return woolz_content(path) if _is_woolz(path) else "image"


def _domains(folder: Path, listing: list[Path]) -> list[Path]:
    """Return the Woolz domains beside a model and in its anatomy folders."""
    below = [
        path
        for inner in folder.glob("*/")
        if re.search("anatomy|domain", inner.name, re.IGNORECASE)
        for path in natsorted(inner.rglob("[!.]*"))
    ]
    return [path for path in (*listing, *below) if _is_woolz(path) and _content(path) == "domain"]


def _words(path: Path) -> set[str]:
    return set(re.findall(r"[^\W\d_]+|\d+", volume_stem(path).lower()))


def _with_words(words: Iterable[str], pattern: str) -> set[str]:
    return {word for word in words if re.fullmatch(pattern, word)}


def _subject(path: Path) -> set[str]:
    """Return the words of a name that say which atlas it is, not which of the atlas's files."""
    words = _words(path)
    return words - _with_words(words, f"{_LABEL_WORDS}|{_GREY_WORDS}|{_TABLE_WORDS}|um|atlas")


def _named_as_labels(path: Path) -> bool:
    words = _words(path)
    # Waxholm's labels are called "atlas", and are known by the label file of the same name.
    has_table = path.with_name(f"{volume_stem(path)}.label").exists()
    return bool(has_table or _with_words(words, _LABEL_WORDS)) and not _with_words(
        words, "template|reference|gr[ae]y"
    )


def _only_volume(folder: Path, paths: list[Path]) -> Path | None:
    if len(paths) > 1:
        paths = [path for path in paths if _with_words(_words(path), _GREY_WORDS)] or paths
    if len(paths) > 1:
        names = ", ".join(path.name for path in paths[:4])
        raise InputError(folder, f"it holds several volumes ({names}). Give the one to use.")
    return paths[0] if paths else None


def _partner(path: Path, candidates: list[Path], alone: bool) -> Path | None:
    """Return the grey volume that goes with some labels, or the reverse.

    Names that differ only in their role are a pair. Otherwise `path` must be `alone` of its kind,
    and the partner the only volume on its grid.
    """
    namesakes = [other for other in candidates if _subject(other) == _subject(path)]
    namesakes = [
        other for other in namesakes if volume_suffix(other) == volume_suffix(path)
    ] or namesakes
    if len(namesakes) == 1 and _subject(path):
        return namesakes[0]
    shape = open_volume(path).shape
    on_grid = []
    for other in namesakes or (candidates if alone else []):
        with suppress(InputError):
            on_grid += [other] * (len(namesakes) == 1 or open_volume(other).shape == shape)
    return on_grid[0] if len(on_grid) == 1 or (on_grid and namesakes) else None


def _table_for(labels: Path, listing: list[Path]) -> Path | None:
    """Return the table with the volume's name, or else the one that is clearly meant for it."""
    tables = [path for path in listing if path.suffix.lower() in TABLE_SUFFIXES]
    readable = []
    for table in tables:
        if table.stem.lower() == volume_stem(labels).lower() and table.suffix.lower() != ".json":
            return table
        named = (
            _with_words(_words(table), f"{_LABEL_WORDS}|{_TABLE_WORDS}") or "label" in table.suffix
        )
        if named or table.stem == volume_stem(labels):
            with suppress(InputError):
                read_structures(table)
                readable.append(table)
    related = [table for table in readable if _subject(table) <= _subject(labels)]
    if related:
        return max(related, key=lambda table: (len(_subject(table)), table.suffix == ".json"))
    return readable[0] if len(readable) == 1 else None
