"""Reading an eye's files for the retina engine, which the window and the exports both show."""

from functools import lru_cache
from typing import TYPE_CHECKING

from ..base.progress import Progress, portion, silent
from ..data.pictures.picture import Picture
from ..data.source import Source
from ..io.oct import open_photograph, open_scan
from .eye import Eye

if TYPE_CHECKING:
    from ..retina.images.maps import EyeMaps


def open_target(eye: Eye) -> Picture:
    """Return the photograph that an image is registered on. The last few stay open."""
    return _open_kept(eye.fundus) if eye.fundus else open_photograph(eye.source)


def open_picture(eye: Eye) -> Picture:
    """Return the picture that `Eye.picture_key` names."""
    return _open_kept(eye.source) if eye.is_picture else open_target(eye)


def eye_maps(eye: Eye, progress: Progress = silent) -> "EyeMaps":
    """Read an eye's files and find their vessels. The work is kept for the next call."""
    from ..io.vessel_weights import open_vessel_network  # Opening a picture needs no torch.
    from ..retina.images.maps import prepare_maps

    # Only the last scan stays open, and the photograph may come out of another.
    picture = open_target(eye) if eye.fundus and eye.fundus.picture_size else None
    scan = open_scan(eye.source, portion(progress, 0, 0.5))
    network = open_vessel_network(eye.vessel_weights.path if eye.vessel_weights else None)
    progress(0.5, "Finding the vessels")
    picture = picture or open_target(eye)
    used = eye.automatic.projection if eye.automatic else None
    return prepare_maps(scan, picture, eye.settings, network, used, portion(progress, 0.5, 1))


def _open_kept(source: Source) -> Picture:
    return _open_cached(source, source.path.stat().st_mtime_ns if source.path.exists() else 0)


@lru_cache(maxsize=3)
def _open_cached(fundus: Source, modified: int) -> Picture:
    return open_photograph(fundus, fundus)
