"""From the files and folders that a user names to the pictures in them."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..base.errors import InputError, RegistraError
from ..base.paths import absolute
from ..base.progress import Progress, silent
from ..base.types import XY, Region
from ..data.source import Source
from ..project.eye import Eye
from .pairs import Pair


def image_paths(paths: Iterable[str | Path]) -> list[Path]:
    """List the images in these files and folders, each once.

    Among other inputs, a folder with no images stays in the list, to fail as a bad file does.
    """
    from ..io.images import list_images

    given = [absolute(path) for path in paths]
    images = []
    for path in given:
        try:
            images += list_images([path])
        except InputError:
            if len(given) == 1:
                raise
            images.append(path)
    return list(dict.fromkeys(images))


def section_sources(
    paths: Iterable[str | Path],
    scenes: Sequence[int] = (),
    split_slides: bool = False,
    group_channels: bool = False,
    progress: Progress = silent,
) -> list[Source]:
    """List the sections: the chosen `scenes` of each image, counted from 1, or else all of them."""
    from ..io import images

    files = image_paths(paths)
    grouped = (
        images.group_channel_files(files) if group_channels else [Source(path=f) for f in files]
    )
    sources = []
    for index, file in enumerate(grouped):
        progress(0, f"Listing images: {index} of {len(grouped)}")
        chosen = [number - 1 for number in dict.fromkeys(scenes)]
        with suppress(RegistraError):
            chosen = chosen or list(range(len(images.scenes(file.path))))
        for scene in chosen or [0]:
            parts = [file.replace(scene=scene)]
            with suppress(RegistraError):
                parts = images.split_slide(parts[0]) if split_slides else parts
            sources += parts
    return sources


def listed_images(
    rows: Sequence[Pair],
    scan_mm: XY | None,
    crop: Region | None,
    progress: Progress = silent,
    **settings: Any,
) -> list[Eye]:
    """Make the images of a table's rows. `scan_mm` and `crop` are for its volumes alone."""
    from ..io.oct import is_volume

    images = []
    for index, row in enumerate(rows):
        progress(0, f"Listing images: {index} of {len(rows)}")
        is_scan = bool(scan_mm or crop) and is_volume(row.oct)
        sized = replace(row, scan_mm=row.scan_mm or (scan_mm if is_scan else None))
        images += listed_eyes([sized], crop if is_scan else None, **settings)
    return images


def listed_eyes(
    pairs: Sequence[Pair],
    crop: Region | None,
    progress: Progress = silent,
    **settings: Any,
) -> list[Eye]:
    """Make an eye, with no id, of each pair, or of each series in its file if none is chosen."""
    from ..io.oct import list_series

    eyes = []
    for index, pair in enumerate(pairs):
        progress(0, f"Listing scans: {index} of {len(pairs)}")
        chosen = [pair.series - 1] if pair.series else []
        with suppress(RegistraError):
            chosen = chosen or _series_of(pair, list_series(pair.oct))
        fundus = Source(path=pair.fundus) if pair.fundus else None
        given = {"fundus": fundus, "scan_mm": pair.scan_mm, "side": pair.side, **settings}
        given |= {name: getattr(pair, name) for name in ("subject", "visit", "date", "modality")}
        sources = [Source(path=pair.oct, scene=scene, crop=crop) for scene in chosen or [0]]
        eyes += [
            Eye(
                id="",
                source=source,
                joins=pair.joins,
                is_reference=pair.is_reference and source is sources[0],
                **given,
            )
            for source in sources
        ]
    return eyes


def _series_of(row: Pair, descriptions: Sequence[str]) -> list[int]:
    """Return every series, but for an eye's images not those that the file gives to the other."""
    other = "left eye," if row.side == "right" else "right eye,"
    own = [at for at, text in enumerate(descriptions) if not (row.joins and other in text)]
    return own or list(range(len(descriptions)))
