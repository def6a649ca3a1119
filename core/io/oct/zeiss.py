"""Zeiss Cirrus .img cubes: bare bytes with no header, known by their length and their name."""

import re
from pathlib import Path

import numpy as np

from ...progress import Progress
from ...project.item import Source
from ..images.limits import Unreadable
from .intensity import check_volume, layering
from .scan import Scan, side_named

_DEPTHS = (1024, 1536, 3072)
_CUBES = ((512, 128), (200, 200), (245, 245), (300, 300), (350, 350), (500, 500), (1024, 1024))


def series_names(path: Path) -> list[str]:
    """Return the one series that a cube holds."""
    return [""]


def read(source: Source, progress: Progress) -> Scan:
    """Read a cube. The file has no spacing, so the scan has none."""
    count, depth, ascans = _shape(source.path)
    check_volume(count, depth, ascans)
    voxels = np.fromfile(source.path, np.uint8)
    # The device writes rows, deepest first. Converters write whole A-scans, from the top.
    by_rows = voxels.reshape(count, depth, ascans)[:, ::-1]
    by_ascans = voxels.reshape(count, ascans, depth).swapaxes(1, 2)
    volume = max((by_rows, by_ascans), key=lambda candidate: layering(candidate, 1))
    eyes = set(re.findall(r"(?<![A-Za-z])O[DS](?![A-Za-z])", source.path.stem))
    is_cube = not re.search(r"radial|cross|\bline\b", source.path.stem, re.IGNORECASE)
    return Scan(
        volume=np.ascontiguousarray(volume),
        pattern="raster" if is_cube else "line",
        side=side_named(eyes.pop()) if len(eyes) == 1 else None,
    )


def _shape(path: Path) -> tuple[int, int, int]:
    size = path.stat().st_size
    named = [(int(a), int(b)) for a, b in re.findall(r"(\d{3,4}) ?x ?(\d{1,4})(?!\d)", path.stem)]
    for ascans, count in named or _CUBES:
        for depth in _DEPTHS:
            if count * depth * ascans == size:
                return (count, depth, ascans)
    if named:
        ascans, count = named[0]
        raise Unreadable(f"it is cut off: {size:,} bytes are no whole {ascans} × {count} cube.")
    raise Unreadable(
        f"{size:,} bytes are not the length of a known Zeiss cube. It is cut off, or its name has"
        " lost the size that the device put there, such as 512x128."
    )
