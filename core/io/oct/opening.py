"""Opens an OCT scan by its content, whatever its extension says."""

from pathlib import Path

from ...errors import InputError
from ...progress import Progress, silent
from ...project.eye import Eye
from ...project.item import Source
from ..images import Picture, open_image
from ..images.refusals import reading
from . import frames
from .scan import Scan


def open_scan(source: Source | Path, progress: Progress = silent) -> Scan:
    """Read one series of a scan."""
    if not isinstance(source, Source):
        source = Source(path=source)
    with reading(source.path):
        return frames.read(source.path, source.scene, progress)


def list_series(path: Path) -> list[str]:
    """Describe each series, to choose by. Its index is a source's `scene`."""
    with reading(path):
        return [name or f"Series {n}" for n, name in enumerate(frames.series_names(path), 1)]


def open_photograph(eye: Eye) -> Picture:
    """Return the picture that an eye's scan is registered to."""
    if eye.fundus is not None:
        return open_image(eye.fundus)
    scan = open_scan(eye.source)
    if picture := scan.fundus or scan.localizer:
        return picture
    raise InputError(eye.source.path, "it holds no photograph, so one must be given.")
