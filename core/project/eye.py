"""One of an eye's images in a project: its registration on a photograph, and its edits."""

import datetime
import math
from dataclasses import fields
from typing import Literal, Protocol, Self

from numpy.typing import ArrayLike
from pydantic import Field

from ..base.types import XY, Frozen, Points, StoredSize
from ..data.corrections import Correction
from ..data.registration import (
    Method,
    Projection,
    Registration,
    RetinaSettings,
    Side,
    fundus_pixel_um,
    side_of,
)
from ..data.source import Source
from ..data.strokes import Stroke
from ..data.verdict import Verdict
from ..retina.fovea.evidence import Fovea, combine_evidence
from .item import Item, Origin
from .roles import Derived, Edit, Fact, File, Finding, Label, Marks, Setting, Tracing

ScaleSource = Literal["typed", "scan", "file", "disc"]

AXIAL_LENGTH_MM = (14, 40)
"""From a premature infant's eye to the most short-sighted."""
DISC_TO_FOVEA_MM = (3.4, 6.5)
_DISC_TO_ROUGH_FOVEA_MM = (3.0, 7.0)
"""Eyes have about 4.7 mm. These limits are wider, for a fovea that is not confirmed."""
WIDEFIELD_UM = 24_000
"""A 60 degree photograph spans about 18 mm, and one of 130 degrees over 30 mm."""
_SIZE_TOLERANCE = 1.15
"""A size that is rounded, or corrected for the eye's length, stays this near to the file's."""


class CrossCheck(Frozen):
    """Where a second registration put some of an image's pixels on another of the eye's pictures.

    `onto` is that picture's key, and `width_px` its shorter side.
    """

    onto: str
    width_px: float = Field(gt=0)
    sources: tuple[XY, ...] = Field(min_length=1)
    targets: tuple[XY, ...] = Field(min_length=1)


class SharedFacts(Protocol):
    """What all of an eye's images tell, in the pixels of one image's photograph."""

    @property
    def fovea(self) -> Fovea: ...
    @property
    def disc(self) -> XY | None: ...
    @property
    def pixel_um(self) -> float | None: ...
    @property
    def doubts(self) -> list[str]: ...
    @property
    def is_upright(self) -> bool: ...
    def to_reference(self, points: ArrayLike) -> Points: ...
    def to_um(self, points: ArrayLike, key: str) -> tuple[Points, ScaleSource] | None: ...


class Eye(Item):
    """An OCT scan or a picture (the item's `source`) to register to a photograph.

    By itself it knows only those two. One from `Project.with_shared_facts` answers for the whole
    eye, until it is changed.

    Attributes
    ----------
    subject, visit, modality
        As the user typed them, or "". The subject is the id of one of the project's.
    fundus
        None if the OCT file holds the picture.
    scan_mm
        The length along a B-scan, then across them.
    depth_um
        A person's height of a voxel, in place of the file's.
    vessel_weights
        A user's own vessel network, in place of the shipped one.
    window, en_face_strokes, fundus_strokes, rejected
        A person's edits, as `RetinaSettings` describes them.
    side, fovea, disc
        A person's corrections to the automatic ones.
    layer_corrections
        A person's changes to the retina's boundaries, in the order in which they were made.
    joins
        Whether Registra chooses its photograph among the eye's other images. A pair names its own.
    is_picture, own_file_um, fundus_file_um
        Whether the source is flat, and the pixel spacing that each file states.
    mismatches
        Hashes of the tries to join it that failed, so that they are not made again.
    is_reference, scale_source, typed_um, axial_length_mm
        A person's choices for the whole eye. `core/project/frame/edits.py` sets them.
    revised
        Which of `side`, `scan_mm` and `depth_um` a person set after the eye had a result.
    """

    kind = "eye"
    is_clinical = True

    automatic: Derived[Registration | None] = None
    subject: Label[str] = ""
    visit: Label[str] = ""
    date: Label[datetime.date | None] = None
    modality: Label[str] = ""
    fundus: File[Source | None] = None
    fundus_size: Derived[StoredSize | None] = None
    scan_mm: Setting[XY | None] = None
    depth_um: Fact[float | None] = Field(default=None, gt=0)
    projection: Setting[Projection] = "auto"
    method: Setting[Method] = "fuzzy"
    vessel_weights: Setting[Source | None] = None
    window: Edit[tuple[XY, XY, XY, XY] | None] = None
    en_face_strokes: Edit[tuple[Stroke, ...]] = ()
    fundus_strokes: Edit[tuple[Stroke, ...]] = ()
    rejected: Edit[tuple[tuple[XY, ...], ...]] = ()
    side: Setting[Side | None] = None
    fovea: Finding[XY | None] = None
    disc: Finding[XY | None] = None
    layer_corrections: Tracing[tuple[Correction, ...]] = ()
    revised: Edit[tuple[str, ...]] = ()
    joins: Derived[bool] = False
    is_picture: Derived[bool] = False
    own_file_um: Derived[float | None] = Field(default=None, gt=0)
    fundus_file_um: Derived[float | None] = Field(default=None, gt=0)
    cross_checks: Derived[tuple[CrossCheck, ...]] = ()
    mismatches: Derived[tuple[str, ...]] = ()
    is_reference: Label[bool] = False
    scale_source: Marks[ScaleSource | None] = None
    typed_um: Marks[float | None] = Field(default=None, gt=0)
    axial_length_mm: Marks[float | None] = Field(
        default=None, ge=AXIAL_LENGTH_MM[0], le=AXIAL_LENGTH_MM[1]
    )

    @property
    def _shared(self) -> SharedFacts | None:
        """They are no field, so they are not saved or compared, and an edit drops them."""
        facts: SharedFacts | None = self.__dict__.get("_facts")
        return facts

    def sharing(self, facts: SharedFacts | None) -> Self:
        """Return a copy that answers with these facts."""
        copy = self.model_copy()
        copy.__dict__["_facts"] = facts
        return copy

    def alone(self) -> Self:
        """Return the image as it is stored, knowing nothing of the eye's others."""
        return self.sharing(None) if self._shared else self

    @property
    def own_key(self) -> str:
        """A name for the source's pixels. Images are joined where they name the same ones."""
        return _key("picture" if self.is_picture else "scan", self.source)

    @property
    def photograph_key(self) -> str:
        """A name for the photograph's pixels."""
        return _key("picture", self.fundus or self.source)

    @property
    def picture_key(self) -> str:
        """The key of what stands for it as a picture: itself if flat, else its photograph."""
        return self.own_key if self.is_picture else self.photograph_key

    @property
    def typed_key(self) -> str:
        """The key of the picture that a user means by it, which for a pair is the photograph."""
        return self.picture_key if self.joins else self.photograph_key

    @property
    def is_root(self) -> bool:
        """Whether it was joined to no other image, but lies on its own picture."""
        return self.is_on_itself and self.base is not None

    @property
    def is_anchor(self) -> bool:
        """Whether others can be registered on its own picture: it is flat, or the root."""
        return self.joins and (self.is_picture or self.is_root)

    @property
    def is_on_itself(self) -> bool:
        """Whether it is to be joined, and names no photograph but its own picture."""
        return self.joins and self.photograph_key == _key("picture", self.source)

    @property
    def rests_on_projection(self) -> bool:
        """Whether it is a volume that lies on its own en face image, for want of a photograph."""
        return self.is_root and not self.is_picture and self.fundus is not None

    @property
    def is_upright(self) -> bool:
        """Whether the top of its photograph is known to be the top of the eye."""
        return self._shared.is_upright if self._shared else not self.rests_on_projection

    def to_um(self, points: ArrayLike, key: str) -> tuple[Points, ScaleSource] | None:
        """Return pixels in µm by the whole eye's scale, and its source, if that holds at all."""
        return self._shared.to_um(points, key) if self._shared else None

    def map_to_reference(self, points: ArrayLike) -> Points:
        """Map its pixels to those of the eye's reference, which for a pair is its photograph."""
        shared = self._shared
        return shared.to_reference(points) if shared and self.joins else self.map(points)

    @property
    def study_labels(self) -> dict[str, str]:
        side = self.known_side[0] or ""
        return {
            "subject": self.subject,
            "eye": side,
            "visit": self.visit,
            "modality": self.modality,
        }

    @property
    def target_dimensions(self) -> int:
        return 2

    @property
    def settings(self) -> RetinaSettings:
        """The fields that the engine needs."""
        return RetinaSettings(*(getattr(self, field.name) for field in fields(RetinaSettings)))

    @property
    def edited(self) -> bool:
        guided = self.window or self.en_face_strokes or self.fundus_strokes or self.rejected
        return super().edited or bool(guided)

    @property
    def origin(self) -> Origin:
        # `edited` leaves these out, because registering again keeps them.
        is_revised = self.fovea or self.disc or self.revised or self.layer_corrections
        origin = super().origin
        return "edited" if origin == "automatic" and is_revised else origin

    @property
    def known_fovea(self) -> Fovea:
        """The fovea on the photograph, with its own status and what it rests on."""
        if self._shared:
            return self._shared.fovea
        result = self.automatic
        if self.fovea:
            return Fovea(self.fovea, "ok", "", ("a person",))
        if result is None or not (result.in_photograph or result.pit):
            return Fovea(message="Register the eye to look for it.")
        middle = ((self.size[0] - 1) / 2, (self.size[1] - 1) / 2) if self.size else None
        return combine_evidence(
            self._on_photograph(result.pit),
            result.in_photograph,
            result.in_scan_picture,
            self._on_photograph(middle) if result.is_aimed else None,
            self.fundus_um,
        )

    @property
    def fovea_px(self) -> XY | None:
        """The fovea on the photograph, confirmed or not. Measure from `known_fovea.confirmed`."""
        return self.known_fovea.place

    @property
    def disc_px(self) -> XY | None:
        """The optic disc on the photograph: a person's, else the photograph's own."""
        if self._shared:
            return self._shared.disc
        seen = self.automatic.in_photograph if self.automatic else None
        return self.disc or (seen.disc if seen else None)

    @property
    def error_px(self) -> float | None:
        """The error of the transform in force. None if it has not been measured."""
        measured = self.current_judgement if self.is_corrected else self.automatic
        return measured.error_px if measured else None

    @property
    def error_um(self) -> float | None:
        """The same in micrometres, if the scale is known."""
        error = self.error_px
        pixel_um = None if error is None else self.fundus_um
        return None if error is None or pixel_um is None else error * pixel_um

    @property
    def known_scan_mm(self) -> XY | None:
        """The scan's size: a person's, else the file's."""
        return self.scan_mm or (self.automatic.scan_mm if self.automatic else None)

    @property
    def fundus_um(self) -> float | None:
        """The mean size of a fundus pixel under the scan, if anything gives a scale."""
        if self._shared:
            return self._shared.pixel_um
        transform, scan_mm = self.transform(), self.known_scan_mm
        if scan_mm is None or transform is None or self.size is None:
            return self.automatic.fundus_um if self.automatic else None
        return fundus_pixel_um(transform, self.size, scan_mm)

    @property
    def uniform_fundus_um(self) -> float | None:
        """That size if it holds all over the photograph. On an ultra-widefield one it does not."""
        pixel_um = self.fundus_um
        is_wide = pixel_um and self.fundus_size and min(self.fundus_size) * pixel_um > WIDEFIELD_UM
        return None if is_wide else pixel_um

    @property
    def known_side(self) -> tuple[Side | None, str]:
        """Which eye it is, and how that is known."""
        sides = self._sides()
        if not sides:
            return None, "neither the file nor the disc tells"
        side = next(iter(sides.values()))
        if dispute := _dispute(sides):
            return side, dispute
        return side, "set by a person" if self.side else " and ".join(sides)

    @property
    def doubts(self) -> list[str]:
        """What speaks against the eye's side or scale, whoever gave them."""
        dispute = _dispute(self._sides())
        side = dispute and f"Which eye is it? {dispute[0].upper()}{dispute[1:]}."
        return [doubt for doubt in (side, self.size_doubt or self._distance_doubt()) if doubt]

    def fit_verdict(self) -> Verdict:
        """Return the status of its registration alone, whatever the eye's side and scale."""
        return super().verdict()

    def verdict(self) -> Verdict:
        verdict = self.fit_verdict()
        if verdict.status == "failed":
            return verdict
        own = [] if self.accepted else self.doubts
        shared = self._shared.doubts if self._shared else []
        if not (doubts := own + [each for each in shared if each not in " ".join(own)]):
            return verdict
        message = " ".join((*doubts, verdict.message)).strip()
        return Verdict(status="check", confidence=min(verdict.confidence, 0.5), message=message)

    def _sides(self) -> dict[str, Side]:
        """Return the side by each source that tells one, the most trusted first."""
        result = self.automatic
        sides = {
            "a person": self.side,
            "the file": result.file_side if result else None,
            "the photograph's file": result.photograph_side if result else None,
            "the disc's side": self._pictured_side(),
        }
        return {source: side for source, side in sides.items() if side}

    def _pictured_side(self) -> Side | None:
        """Tell the side by the disc and a confirmed fovea, else as the photograph alone does."""
        fovea, disc = self.known_fovea, self.disc_px
        seen = self.automatic.in_photograph if self.automatic else None
        is_disc_sure = self.disc or (seen and seen.span_px)  # Format version 1's has no span.
        if disc and is_disc_sure and fovea.place and (fovea.confirmed or (seen and seen.side)):
            return side_of(fovea.place, disc)
        return seen.side if seen and not self.disc else None

    def _on_photograph(self, point: XY | None) -> XY | None:
        if point is None:
            return None
        x, y = self.map([point])[0].tolist()
        return (x, y) if math.isfinite(x + y) else None

    @property
    def size_doubt(self) -> str:
        """What the file says against the scan's size that a person gave, or ""."""
        stated, in_file = self.scan_mm, self.automatic.scan_mm if self.automatic else None
        if not stated or not in_file:
            return ""
        if all(
            max(pair) <= _SIZE_TOLERANCE * min(pair) for pair in zip(stated, in_file, strict=True)
        ):
            return ""
        given, recorded = (f"{width:.3g} x {height:.3g} mm" for width, height in (stated, in_file))
        return f"The scan's size is given as {given}, but its file says {recorded}."

    def _distance_doubt(self) -> str:
        fovea, disc = self.known_fovea, self.disc_px
        seen = self.automatic.in_photograph if self.automatic else None
        if seen and seen.fovea and not fovea.confirmed:
            fovea = Fovea(seen.fovea, "check")  # A disputed pit says nothing about the scale.
        if fovea.place is None or disc is None or (pixel_um := self.fundus_um) is None:
            return ""
        if not fovea.confirmed and not self.scan_mm:
            return ""  # The file's own scale is surer than the fovea's rough place.
        distance = math.dist(fovea.place, disc) * pixel_um / 1000
        least, most = DISC_TO_FOVEA_MM if fovea.confirmed else _DISC_TO_ROUGH_FOVEA_MM
        if least <= distance <= most:
            return ""
        return (
            f"At this scale the disc is {distance:.1f} mm from the fovea, where about 4.7 mm is "
            "usual. Check the scan's size, and both marks."
        )


def _key(kind: str, source: Source) -> str:
    return f"{kind} {source.digest or source.path} {source.scene} {source.crop}"


def _dispute(sides: dict[str, Side]) -> str:
    """Say how the sources differ about the side, or return "" if they agree."""
    claims = [f"{source} says {side}" for source, side in sides.items()]
    first = next(iter(sides.values()), None)
    against = [claim for claim, side in zip(claims, sides.values(), strict=True) if side != first]
    return f"{claims[0]}, but {' and '.join(against)}" if against else ""
