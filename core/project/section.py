"""A section in a project: its settings, its automatic placement and its edits."""

from numpy.typing import ArrayLike
from pydantic import Field, ValidationInfo, field_validator

from ..base.types import XY, Points
from ..data.pictures.looks import ChannelLook
from ..data.placement import Hints, Piece, Placement, Ticks, map_pixels
from ..data.strokes import Stroke
from ..geometry.trust import LocalTrust
from .item import Item
from .roles import Derived, Display, Edit, Fact, Identity, Setting
from .specimen import DEFAULT_SPECIMEN
from .tissue_mask import TissueMask


class Section(Item):
    """A section to place in the project's atlas.

    Attributes
    ----------
    specimen
        The name of the specimen that it was cut from.
    scripted_specimen
        The name that a command last gave. If `specimen` differs, a person has changed it.
    number
        Its place in the cutting order, with gaps, if it belongs to a series.
    channel
        The channel to place by. None combines them all.
    contrast
        The displayed range, as fractions of the image's own. None chooses it automatically.
    looks
        Each channel's own colour, contrast and switch. With none, `channel` is on show.
    flipped
        Whether a person swapped the left and right that a symmetric atlas has to assume.
    tissue
        The automatic mask of what is measured. It is dropped when the image or `channel` changes.
    tissue_strokes
        Corrections to the automatic tissue mask.
    damage_strokes
        Areas to leave out of the fit and of all counts.
    """

    kind = "section"
    is_clinical = False

    automatic: Derived[Placement | None] = None
    specimen: Identity[str] = Field(default=DEFAULT_SPECIMEN, min_length=1)
    scripted_specimen: Identity[str] = ""
    number: Fact[float | None] = None
    pixel_um: Setting[float | None] = Field(default=None, gt=0)
    channel: Setting[int | None] = Field(default=None, ge=0)
    contrast: Display[XY | None] = None
    looks: Display[tuple[ChannelLook, ...]] = ()
    flipped: Edit[bool] = False
    ticks: Setting[Ticks] = Ticks()
    tissue: Derived[TissueMask | None] = None
    tissue_strokes: Edit[tuple[Stroke, ...]] = ()
    damage_strokes: Edit[tuple[Stroke, ...]] = ()
    pieces: Edit[tuple[Piece, ...]] = ()

    @field_validator("tissue")
    @classmethod
    def _drop_outdated(cls, mask: TissueMask | None, info: ValidationInfo) -> TissueMask | None:
        source, channel = info.data.get("source"), info.data.get("channel")
        return mask if mask and source and mask.is_of(source, channel) else None

    @property
    def target_dimensions(self) -> int:
        return 3

    @property
    def study_labels(self) -> dict[str, str]:
        return {"specimen": self.specimen}

    @property
    def source_pixel_um(self) -> float | None:
        return self.pixel_um

    @property
    def edited(self) -> bool:
        return super().edited or bool(self.pieces)

    @property
    def is_corrected(self) -> bool:
        return super().is_corrected or bool(self.pieces)

    @property
    def trust(self) -> LocalTrust | None:
        """Where the transform in force fits. A correction has none until it has been judged."""
        result = self.current_judgement if self.is_corrected else self.automatic
        return result.trust if result else None

    @property
    def hints(self) -> Hints:
        """What the atlas engine is told about the section."""
        return Hints(self.ticks, self.pixel_um, self.flipped, self.pieces, self.landmarks)

    @property
    def look(self) -> tuple[int | None, XY | None, tuple[ChannelLook, ...]]:
        """How it is shown: the last three arguments of `Picture.rgb`."""
        return self.channel, self.contrast, self.looks

    def map(self, points: ArrayLike) -> Points:
        """Map section pixels to atlas micrometres, each piece through its own transform."""
        return map_pixels(self.transform(), self.pieces, points)
