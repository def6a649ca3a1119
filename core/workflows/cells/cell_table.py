"""`registra cells`: from images to one table of their cells."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...base.destination import Consent, Destination
from ...base.errors import InputError, RegistraError
from ...base.progress import Progress
from ...base.workers import Workers
from ...data.source import Source
from ...data.stains import CellSettings
from ...io.tables.csv_writing import csv_line, write_csv_lines
from ...project.project import Project
from ...project.section import Section
from ..inputs import project_inputs
from ..listing import section_sources
from .finding import FoundCells, find_cells

_COLUMNS = ("file", "x", "y", "score")


def write_cell_table(
    images: Sequence[Path],
    out: Path,
    settings: CellSettings,
    workers: Workers,
    progress: Progress,
    replace_files: Consent = False,
) -> list[FoundCells]:
    """Write a row for each cell of each scene of each image, and return what became of each."""
    if out.is_dir():
        raise InputError(out, "it is a folder, and the table needs a file's name.")
    sources = section_sources(images)
    read = Project(sections=tuple(Section(id=str(n), source=s) for n, s in enumerate(sources)))
    destination = Destination(out.parent, lambda: project_inputs(read), replace_files)
    destination.check([out])
    by_index = dict(find_cells([(each, None) for each in sources], settings, workers, progress))
    results = [by_index[index] for index in range(len(sources))]
    if all(each.lacks_pixel_size for each in results):
        raise RegistraError(results[0].error)
    with destination.staging() as staging:
        write_csv_lines(staging / out.name, _COLUMNS, _lines(results, _titles(sources)))
        destination.publish(staging)
    return results


def _titles(sources: Sequence[Source]) -> list[str]:
    """Name each image as briefly as tells it from the others, in a way that `add-points` reads."""
    scenes = Counter(source.path for source in sources)
    names = Counter(path.name for path in scenes)
    titles = []
    for source in sources:
        title = source.path.name
        if names[title] > 1:
            namesakes = [path for path in scenes if path.name == title]
            levels = zip(*(path.parts for path in namesakes), strict=False)
            shared = next(depth for depth, level in enumerate(levels) if len(set(level)) > 1)
            title = Path(*source.path.parts[shared:]).as_posix()
        titles.append(f"{title} - Scene {source.scene + 1}" if scenes[source.path] > 1 else title)
    return titles


def _lines(results: Sequence[FoundCells], titles: Sequence[str]) -> Iterator[str]:
    for found, title in zip(results, titles, strict=True):
        cell = csv_line([title])
        yield from (f"{cell},{x:.2f},{y:.2f},{score:.3f}" for x, y, score in found.cells.tolist())
