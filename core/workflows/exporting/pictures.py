"""Saving one picture that the window shows."""

from pathlib import Path

from matplotlib.figure import Figure

from ...base.atomic import write_atomically
from ...base.destination import Destination
from ...exports.figures.panel import encode_figure
from ...project.project import Project
from ..inputs import project_inputs

_DPI = 300


def save_figure(figure: Figure, kind: str, path: Path, project: Project) -> None:
    """Write a `png` or an `svg` where the user has agreed to, unless that is one of the inputs."""
    save_picture(encode_figure(figure, kind, _DPI), path, project)


def save_picture(content: bytes, path: Path, project: Project) -> None:
    """Do the same with a picture that is already encoded."""
    destination = Destination(path.parent, lambda: project_inputs(project), replace_files=[path])
    with destination.staging() as staging:
        write_atomically(staging / path.name, content)
        destination.publish(staging)
