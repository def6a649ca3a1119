"""The built-in examples: synthetic, made in code, and needing no download."""

from pathlib import Path

from filelock import FileLock

from ..base.app_folders import data_folder
from ..base.paths import absolute
from ..base.progress import Progress, portion, silent
from ..base.version import engine_hash, program_version
from ..project.item import Item
from ..project.project import Project
from ..project.sources import is_missing, sources_of
from ..project.storage import load_project, save_project
from .batch import jobs
from .eyes import new_eye
from .sections import new_sections

_KEPT_PREFIX = "engine-"


def example_project(progress: Progress = silent) -> Project:
    """Return a project with one section and one eye, and any results that `solve_example` kept.

    Its files are written once, to the user's data folder, where saved projects can find them.
    """
    folder = _folder()
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "writing.lock"):
        if _kept_project().exists() and _is_whole(project := load_project(_kept_project())):
            return project
        project = write_examples(folder, progress)
        _keep(project, _kept_project())
        return project


def solve_example(project: Project, item: Item, progress: Progress = silent) -> Item:
    """Place or register one of the examples, and keep the result for the next start."""
    item, _ = jobs.solve((item, jobs.Settings(project.atlas, draw=False)), progress)
    if item.transform():
        with FileLock(_folder() / "writing.lock"):
            save_project(load_project(_kept_project()).with_items([item]), _kept_project())
    return item


def example_visits_project(progress: Progress = silent, outlined: bool = True) -> Project:
    """Return the synthetic eye with three visits, joined, and by default with its true outlines.

    It is made once, in the user's data folder.
    """
    from . import example_visits

    folder = _folder() / "synthetic-visits"
    folder.mkdir(parents=True, exist_ok=True)
    kept = folder / _kept_project().name
    with FileLock(folder / "writing.lock"):
        if not (kept.exists() and _has_files(project := load_project(kept))):
            progress(0, "Making the synthetic visits")
            example_visits.write_example_visits(folder)
            project = example_visits.join_example_visits(folder, portion(progress, 0.15, 1))
            _keep(project, kept)
    return example_visits.with_true_outlines(project) if outlined else project


def write_examples(folder: Path, progress: Progress = silent) -> Project:
    """Write both examples' files into a folder, and return their project."""
    from ..io.atlases import link_to, open_atlas
    from ..retina.synthetic import example
    from . import example_atlas

    folder = absolute(folder)
    folder.mkdir(parents=True, exist_ok=True)
    progress(0, "Making the synthetic embryo")
    atlas, section = example_atlas.write_example(folder)
    progress(0.6, "Making the synthetic eye")
    scan, photograph = example.write_example(folder)
    project = Project(atlas=link_to(open_atlas(atlas)))
    eye = new_eye(project, scan, photograph, scan_mm=example.EXAMPLE_SCAN_MM)
    return project.with_items([*new_sections(project, [section]), eye])


def _kept_project() -> Path:
    """Results are kept under the engine's hash, so that none outlives the engine that found it."""
    return _folder() / f"{_KEPT_PREFIX}{engine_hash()}.registra"


def _folder() -> Path:
    return data_folder() / "examples" / program_version()


def _keep(project: Project, path: Path) -> None:
    for outdated in path.parent.glob(f"{_KEPT_PREFIX}*.registra"):
        outdated.unlink()
    save_project(project, path)


def _is_whole(project: Project) -> bool:
    return bool(project.atlas and project.atlas.path.exists()) and _has_files(project)


def _has_files(project: Project) -> bool:
    return not any(is_missing(each) for item in project.items for each in sources_of(item).values())
