"""Saving a changed project, so that an output folder's summary and overlays follow."""

from ...project.project import Project
from ...project.storage import PROJECT_NAME, ProjectFile
from .commands import atlas_if_at_hand
from .output_folder import OutputFolder


def save_with_summary(file: ProjectFile, project: Project, replace_files: bool) -> None:
    """Save the project. In an output folder, also write its summary again."""
    if file.path.name != PROJECT_NAME or not file.path.with_name("overlays").is_dir():
        file.save(project)
        return
    folder = OutputFolder(file.path.parent, replace_files=replace_files)
    with folder.working_on(project, atlas_if_at_hand(project)):
        pass
