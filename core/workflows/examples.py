"""The built-in examples: synthetic, made in code, and needing no download."""

from pathlib import Path

from filelock import FileLock

from ..folders import data_folder
from ..paths import absolute
from ..progress import Progress, silent
from ..project.item import Item
from ..project.project import Project
from ..project.sources import is_missing, sources_of
from ..project.storage import PROJECT_NAME, load_project, save_project
from ..version import program_version
from . import jobs
from .items import new_eye, new_sections


def example_project(progress: Progress = silent) -> Project:
    """Return a project with one section and one eye, and any results that `solve_example` kept.

    Its files are written once, to the user's data folder, where saved projects can find them.
    """
    folder = _folder()
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "writing.lock"):
        if (folder / PROJECT_NAME).exists() and _is_whole(project := load_project(folder)):
            return project.with_items(
                _without_stale_result(project, item) for item in project.items
            )
        project = write_examples(folder, progress)
        save_project(project, folder / PROJECT_NAME)
        return project


def solve_example(project: Project, item: Item, progress: Progress = silent) -> Item:
    """Place or register one of the examples, and keep the result for the next start."""
    item, _ = jobs.solve((item, jobs.Settings(project.atlas, draw=False)), progress)
    if item.transform():
        with FileLock(_folder() / "writing.lock"):
            save_project(load_project(_folder()).with_items([item]), _folder() / PROJECT_NAME)
    return item


def write_examples(folder: Path, progress: Progress = silent) -> Project:
    """Write both examples' files into a folder, and return their project."""
    from ..atlas import phantom
    from ..io.atlases import link_to, open_atlas
    from ..retina import example

    folder = absolute(folder)
    folder.mkdir(parents=True, exist_ok=True)
    progress(0, "Making the synthetic embryo")
    atlas, section = phantom.write_example(folder)
    progress(0.6, "Making the synthetic eye")
    scan, photograph = example.write_example(folder)
    project = Project(atlas=link_to(open_atlas(atlas)))
    eye = new_eye(project, scan, photograph, scan_mm=example.EXAMPLE_SCAN_MM)
    return project.with_items([*new_sections(project, [section]), eye])


def _without_stale_result(project: Project, item: Item) -> Item:
    """Drop a kept result that another engine found."""
    is_stale = item.automatic and not jobs.is_up_to_date(item, jobs.Settings(project.atlas))
    return item.replace(automatic=None) if is_stale else item


def _folder() -> Path:
    return data_folder() / "examples" / program_version()


def _is_whole(project: Project) -> bool:
    sources = [source for item in project.items for source in sources_of(item).values()]
    return bool(project.atlas and project.atlas.path.exists()) and not any(map(is_missing, sources))
