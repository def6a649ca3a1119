"""What the tab shows but the project does not hold: the atlas's voxels and a section's pixels."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PySide6.QtCore import QObject, Signal

from ...core.analysis.tissue import tissue_pixels, with_tissue
from ...core.atlas.volume import Atlas
from ...core.base.progress import Progress
from ...core.base.types import XY, Array, Mask, Points
from ...core.data.atlas_link import AtlasLink
from ...core.data.pictures.looks import ChannelLook
from ...core.data.strokes import painted
from ...core.geometry.pixels import bounds
from ...core.project.history import pixels_of
from ...core.project.section import Section
from ...core.project.sources import file_stamp
from ...core.project.tissue_mask import TissueMask
from .document import Document
from .reading_ahead import ReadAhead
from .worker import Worker

if TYPE_CHECKING:
    from ...core.atlas.display.similarity import Comparison
    from ...core.atlas.tissue.segmentation import Tissue
    from ...core.io.images import Picture

_OVERVIEW_SIDE = 1100
_MOST_PIXELS_AHEAD = 100_000_000
_Look = tuple[int | None, XY | None, tuple[ChannelLook, ...]]
"""The channel to find the tissue in, and how to show the picture."""


class _Read(NamedTuple):
    picture: "Picture"
    pixels: Array
    tissue: "Tissue"
    mask: TissueMask | None
    stamp: str


class AtlasLoader(QObject):
    """Keeps the project's atlas open.

    Attributes
    ----------
    problem
        Why the project's atlas could not be opened.
    """

    changed = Signal()

    def __init__(self, document: Document, worker: Worker, parent: QObject) -> None:
        super().__init__(parent)
        self._document, self._worker = document, worker
        self._link: AtlasLink | None = None
        self._atlas: Atlas | None = None
        self.problem = ""
        document.replaced.connect(self._forget)
        document.changed.connect(self._follow)
        self._follow()

    @property
    def atlas(self) -> Atlas | None:
        """The project's atlas, once it is open."""
        atlas, link = self._atlas, self._document.project.atlas
        return atlas if atlas and link and atlas.identity == link.identity else None

    def adopt(self, link: AtlasLink, atlas: Atlas) -> None:
        """Take an atlas that is already open, just before the project links to it."""
        self._worker.forget(id(self))
        self._link, self._atlas, self.problem = link, atlas, ""

    def _forget(self) -> None:
        self._link, self._atlas, self.problem = None, None, ""

    def _follow(self) -> None:
        link = self._document.project.atlas
        if link == self._link:
            return
        self._forget()
        self._link = link
        self._worker.forget(id(self))
        if link is not None:
            self._worker.latest(
                id(self), lambda p: open_project_atlas(link, p), self._arrive, self._fail
            )

    def _arrive(self, atlas: Atlas) -> None:
        self._atlas = atlas
        self.changed.emit()

    def _fail(self, error: Exception) -> None:
        self.problem = self._worker.reason(error)
        self.changed.emit()


class SectionLoader(QObject):
    """Reads the section on show, and then its neighbours, and finds their tissue.

    Attributes
    ----------
    pixels
        An RGB overview in the section's shown channel and contrast. None until it has been read.
    problem
        Why the section could not be read.
    """

    changed = Signal()

    def __init__(self, document: Document, worker: Worker, parent: QObject) -> None:
        super().__init__(parent)
        self._document, self._worker = document, worker
        self._ahead: ReadAhead[_Read] = ReadAhead(worker, self._arrived_ahead)
        self._forget()
        document.replaced.connect(self._forget)
        document.replaced.connect(lambda: self._ahead.clear())

    def _forget(self) -> None:
        self._worker.forget(id(self))
        self._shown: _Read | None = None
        self.picture: Picture | None = None
        self.pixels: Array | None = None
        self.problem = ""
        self._tissue: Tissue | None = None
        self._comparison: Comparison | None = None
        self._source: Hashable = None
        self._look: _Look | None = None
        self._compared: Hashable = None
        self._reading = False

    def follow(self, section: Section | None, neighbours: Sequence[Section] = ()) -> None:
        """Start to load whatever differs from the last section, and then its neighbours."""
        source = section and (section.id, pixels_of(section), section.source.digest)
        if source != self._source:
            self._forget()
            self._source = source
        if section is None or self.problem:
            return
        if self._look != _look_of(section) and not self._reading:
            self._start(section)
        if self._shown and not self._reading and self._look == _look_of(section):
            # Three of the largest pictures might not fit in memory.
            if self._shown.picture.coarsest_pixels > _MOST_PIXELS_AHEAD:
                neighbours = ()
            wanted = (section, *neighbours)
            self._ahead.want({_key_of(each): partial(_read, each, None, False) for each in wanted})

    @property
    def tissue_bounds(self) -> Points | None:
        """The corners of the tissue that was found automatically."""
        return bounds(self._tissue.mask, self._tissue.size) if self._tissue else None

    def masks(self, section: Section) -> tuple[Mask, Mask] | None:
        """Return the tissue that is measured and the damage, as the strokes leave them."""
        if section.tissue is None or section.size is None:
            return None
        mask = tissue_pixels(section)
        damage = painted(np.zeros_like(mask), section.damage_strokes, section.size)
        return mask & ~damage, damage

    def comparison(self, section: Section) -> "Comparison | None":
        """Return the section as SSIM sees it."""
        if self._tissue is None:
            return None
        from ...core.atlas.display.similarity import Comparison

        key = section.tissue_strokes, section.damage_strokes
        if key != self._compared:
            self._compared = key
            rough, size = self._tissue.mask, self._tissue.size
            damage = painted(np.zeros_like(rough), section.damage_strokes, size)
            mask = painted(rough, section.tissue_strokes, size) & ~damage
            self._comparison = Comparison(self._tissue.grey, mask, size, damage)
        return self._comparison

    def _start(self, section: Section) -> None:
        key = _key_of(section)
        if (ready := self._ahead.get(key)) and ready.stamp == file_stamp(section.source):
            self._look = _look_of(section)
            self._take(section, ready)
        elif self._ahead.running != key:
            same_stain = self._look is not None and self._look[0] == section.channel
            job = partial(_read, section, self._shown, same_stain)
            # One read at a time, or dragging the contrast would cancel each before it arrived.
            self._look, self._reading = _look_of(section), True
            self._worker.latest(id(self), job, partial(self._arrive, section), self._fail)

    def _arrive(self, section: Section, read: _Read) -> None:
        self._take(section, read)
        self.changed.emit()

    def _take(self, section: Section, read: _Read) -> None:
        if read.tissue is not self._tissue:
            self._compared = None
        self.picture, self.pixels, self._tissue = read.picture, read.pixels, read.tissue
        self._shown, self._reading = read, False
        self._ahead.put(_key_of(section), read)
        # A pixel size bears on a result's status and areas, so a look must not give it one.
        pixel_um = None if section.base else read.picture.pixel_um
        size = read.picture.size
        self._document.fill_in(section.id, tissue=read.mask, size=size, pixel_um=pixel_um)

    def _arrived_ahead(self, key: Hashable) -> None:
        if self.pixels is None:
            self.changed.emit()

    def _fail(self, error: Exception) -> None:
        self.problem, self._reading = self._worker.reason(error), False
        self.changed.emit()


def _read(section: Section, known: _Read | None, same_stain: bool, progress: Progress) -> _Read:
    from ...core.analysis.section_tissue import section_tissue
    from ...core.io.images import open_image

    stamp = known.stamp if known else file_stamp(section.source)
    picture = known.picture if known else open_image(section.source)
    pixels = picture.rgb(_OVERVIEW_SIDE, None, *section.look)
    progress(0.5, "")
    # A channel that this section lacks is shown as all of them. Placing it says why not.
    channel = section.channel if (section.channel or 0) < len(picture.channel_names) else None
    bare = Section(id=section.id, source=section.source, channel=channel)
    tissue = known.tissue if known and same_stain else section_tissue(bare)
    return _Read(picture, pixels, tissue, with_tissue(section).tissue, stamp)


def _key_of(section: Section) -> Hashable:
    return section.id, pixels_of(section), section.source.digest, _look_of(section)


def _look_of(section: Section) -> _Look:
    return section.look


def open_project_atlas(link: AtlasLink, progress: Progress) -> Atlas:
    """Open a project's atlas in a job."""
    from ...core.io.atlases import open_linked

    return open_linked(link, progress)
