"""Zeiss Cirrus .img files: bare bytes with no header, known by their length and their name."""

import re
from pathlib import Path

import numpy as np

from ...base.progress import Progress
from ...data.pictures.limits import Unreadable
from ...data.scan import Pattern, Scan, parse_side
from ...data.source import Source
from .intensity import axis_variation, check_volume

_Shape = tuple[int, int, int]

_DEPTHS = (1024, 1536, 2048, 3072)
_CUBES = ((512, 128), (200, 200), (245, 245), (300, 300), (350, 350), (500, 500), (1024, 1024))
_HIDEF = "the two crossing B-scans that Zeiss saves beside a cube (hidef)"
_LINE_SCANS: dict[_Shape, tuple[Pattern, str]] = {
    (2, 1024, 1024): ("radial", _HIDEF),
    (2, 1024, 1000): ("radial", _HIDEF),
    (1, 1024, 1024): ("line", "Zeiss's HD 1 Line scan"),
    (5, 1024, 1024): ("line", "Zeiss's HD 5 Line Raster"),
    (5, 1024, 4096): ("line", "Zeiss's 5 Line Raster"),
    (10, 1024, 1024): ("radial", "Zeiss's HD Cross scan"),
    (12, 1024, 1024): ("radial", "Zeiss's HD Radial scan"),
    (21, 1024, 1024): ("line", "Zeiss's HD 21 Line scan"),
}
_USE_THE_CUBE = "Use the cube of that eye, whose name ends in cube_z.img or cube_raw.img."


def series_names(path: Path) -> list[str]:
    """Return the one series that a file holds."""
    return [""]


def read(source: Source, progress: Progress) -> Scan:
    """Read a cube or a few lines. The file has no spacing, so the scan has none."""
    stem = source.path.stem
    if re.search(r"flow_?cube", stem, re.IGNORECASE):
        raise Unreadable(f"it is a flow volume, not a structural OCT scan. {_USE_THE_CUBE}")
    count, depth, ascans = shape = _shape(source.path)
    check_volume(*shape)
    voxels = np.fromfile(source.path, np.uint8)
    # The device writes rows, deepest first. Converters write whole A-scans, from the top.
    by_rows = voxels.reshape(shape)[:, ::-1]
    by_ascans = voxels.reshape(count, ascans, depth).swapaxes(1, 2)
    volume = max((by_rows, by_ascans), key=lambda candidate: axis_variation(candidate, 1))
    eyes = set(re.findall(r"(?<![A-Za-z])O[DS](?![A-Za-z])", stem))
    is_cube = not re.search(r"radial|cross|\bline\b", stem, re.IGNORECASE)
    pattern, kind = _LINE_SCANS.get(shape, ("raster" if is_cube else "line", ""))
    note = f"Its length is that of {kind}, with no positions. {_USE_THE_CUBE}"
    return Scan(
        volume=np.ascontiguousarray(volume),
        pattern=pattern,
        side=parse_side(eyes.pop()) if len(eyes) == 1 else None,
        notes=(note,) if kind else (),
    )


def _shape(path: Path) -> _Shape:
    """Return the numbers of B-scans, rows and A-scans."""
    size = path.stat().st_size
    named = [(int(a), int(b)) for a, b in re.findall(r"(\d{3,4}) ?x ?(\d{1,4})(?!\d)", path.stem)]
    cubes = [(count, depth, ascans) for ascans, count in (*named, *_CUBES) for depth in _DEPTHS]
    shape = next((each for each in (*cubes, *_LINE_SCANS) if np.prod(each) == size), None)
    # Every file of an export has the cube's size in its name. Only the last word tells them apart.
    is_named_cube = bool(named and re.search(r"cube[_ ](z|raw)", path.stem, re.IGNORECASE))
    if shape and (shape in cubes or not is_named_cube):
        return shape
    if named and not re.search(r"_(hidef|noise|iris|lslo|mocor)", path.stem, re.IGNORECASE):
        ascans, count = named[0]
        promise = f"its name promises a {ascans} × {count} cube, but its {size:,} bytes are"
        if shape:
            raise Unreadable(f"{promise} the length of {_LINE_SCANS[shape][1]}. Export it again.")
        if size < ascans * count * min(_DEPTHS):
            raise Unreadable(f"{promise} too few: it is cut off.")
        raise Unreadable(f"{promise} not the length of one.")
    raise Unreadable(
        f"{size:,} bytes are not the length of any Zeiss scan that Registra knows. It is"
        " incomplete, another file of the export, or a cube whose name has lost its size, such as"
        f" 512x128. {_USE_THE_CUBE}"
    )
