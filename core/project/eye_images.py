"""Reading an eye's files for the retina engine, which the window and the exports both show."""

from functools import lru_cache

from ..base.progress import Progress, portion, silent
from ..data.pictures.picture import Picture
from ..data.source import Source
from ..io.oct import open_photograph, open_scan
from ..io.vessel_weights import open_vessel_network
from ..retina.images.maps import EyeMaps, prepare_maps
from .eye import Eye


def eye_maps(eye: Eye, progress: Progress = silent) -> EyeMaps:
    """Read an eye's files and find their vessels. The work is kept for the next call."""
    scan = open_scan(eye.source, portion(progress, 0, 0.5))
    network = open_vessel_network(eye.vessel_weights.path if eye.vessel_weights else None)
    progress(0.5, "Finding the vessels")
    if eye.fundus:
        modified = eye.fundus.path.stat().st_mtime_ns if eye.fundus.path.exists() else 0
        picture = _open_cached(eye.fundus, modified)
    else:
        picture = open_photograph(eye.source)
    used = eye.automatic.projection if eye.automatic else None
    return prepare_maps(scan, picture, eye.settings, network, used, portion(progress, 0.5, 1))


@lru_cache(maxsize=2)
def _open_cached(fundus: Source, modified: int) -> Picture:
    return open_photograph(fundus, fundus)
