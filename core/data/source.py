"""Where a picture's or a scan's pixels come from."""

from pathlib import Path

from pydantic import Field

from ..base.types import Frozen, Region, StoredSize


class Source(Frozen):
    """Where an item's pixels come from. Paths are absolute in memory and relative on disk.

    Attributes
    ----------
    scene
        The scene or series, for a file that holds several.
    crop
        Left, top, width and height, in the file's pixels. An item's coordinates count from it.
    channel_files
        Further files that each add channels to the first.
    picture_size
        If set, a scan's file stands for its picture: its photograph or localizer, or else its en
        face image at this size.
    digest
        A sampled hash of the content, to notice a changed file and to find a moved one.
    """

    path: Path
    scene: int = Field(default=0, ge=0)
    crop: Region | None = None
    channel_files: tuple[Path, ...] = ()
    picture_size: StoredSize | None = None
    digest: str = ""
