"""`registra name-structures`: from a table of names and regions to a saved project."""

from contextlib import suppress
from pathlib import Path

from ...atlas.volume import Atlas
from ...base.errors import InputError, RegistraError
from ...io.atlases import open_linked
from ...io.tables.reading import read_table
from ...project.naming import Naming, Relabelling
from ...project.project import Project
from ...project.specimen import known_spelling
from ...project.storage import ProjectFile

MAX_ROWS = 20_000
_COLUMNS = {
    "structure": ("(structure |label )?id", "structure|label"),
    "name": ("new name", "name"),
    "acronym": ("acronym|abbreviation",),
    "parent": ("parent( id)?|part of",),
    "region": ("regions?",),
}


def name_from_table(path: Path, table: Path, afresh: bool) -> Project:
    """Apply a table to the project at `path`, and save it."""
    file = ProjectFile(path)
    project = file.load()
    if project.atlas is None:
        raise RegistraError("The project has no atlas.")
    naming = read_naming(table, open_linked(project.atlas), Naming() if afresh else project.naming)
    file.save(project := project.replace(naming=naming))
    return project


def read_naming(path: Path, atlas: Atlas, naming: Naming) -> Naming:
    """Return the naming with a table's changes. A region that it names gets its members anew."""
    table = read_table(path, "|".join(_COLUMNS["structure"]), described="structure")
    columns = {field: table.find(*patterns) for field, patterns in _COLUMNS.items()}
    if sum(index is not None for index in columns.values()) < 2:
        raise InputError(path, "it has none of the columns name, acronym, parent and region.")
    if table.content.count(b"\n") > MAX_ROWS:
        raise InputError(path, f"it has more rows than the limit of {MAX_ROWS:,}.")
    named = naming.apply(atlas)

    def find(text: str) -> int:
        if not text.isdecimal():
            with suppress(RegistraError):  # The atlas's own name still counts after a renaming.
                return named.structures.find(text).id
        return atlas.structures.find(text).id

    changes = {each.id: each for each in naming.of(atlas).structures}
    regions: dict[str, list[int]] = {}
    for line, row in table.records(columns):
        try:
            structure = find(row["structure"])
            given = {key: row[key] for key in ("name", "acronym") if row[key]}
            parent = {"parent": find(row["parent"])} if row["parent"] else {}
        except RegistraError as error:
            raise InputError(path, f"{table.name_line(line)}: {error}") from error
        earlier = changes.get(structure, Relabelling(id=structure))
        changes[structure] = earlier.replace(**given, **parent)
        if row["region"]:
            regions.setdefault(known_spelling(row["region"], regions), []).append(structure)
    try:
        naming = naming.relabel(atlas, changes.values())
    except RegistraError as error:
        raise InputError(path, str(error)) from error
    for name, members in regions.items():
        naming = naming.with_region(atlas, name, members)
    return naming
