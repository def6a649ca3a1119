"""An eye in a project: an OCT scan, a photograph, their registration and its edits."""

import datetime
import math
from dataclasses import fields

from pydantic import Field

from ..base.types import XY, StoredSize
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
from .roles import Derived, Edit, Fact, File, Label, Setting, Tracing

_DISC_TO_FOVEA_MM = (3.4, 6.5)
_DISC_TO_ROUGH_FOVEA_MM = (3.0, 7.0)
"""Eyes have about 4.7 mm. These limits are wider, for a fovea that is not confirmed."""
_WIDEFIELD_UM = 24_000
"""A 60 degree photograph spans about 18 mm, and one of 130 degrees over 30 mm."""
_SIZE_TOLERANCE = 1.15
"""A size that is rounded, or corrected for the eye's length, stays this near to the file's."""


class Eye(Item):
    """An OCT scan (the item's `source`) to register to a photograph.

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
    fovea: Edit[XY | None] = None
    disc: Edit[XY | None] = None
    layer_corrections: Tracing[tuple[Correction, ...]] = ()
    revised: Edit[tuple[str, ...]] = ()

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
        """The mean size of a fundus pixel under the scan, if the scan's size is known."""
        transform, scan_mm = self.transform(), self.known_scan_mm
        if scan_mm is None or transform is None or self.size is None:
            return self.automatic.fundus_um if self.automatic else None
        return fundus_pixel_um(transform, self.size, scan_mm)

    @property
    def uniform_fundus_um(self) -> float | None:
        """That size if it holds all over the photograph. On an ultra-widefield one it does not."""
        pixel_um = self.fundus_um
        is_wide = pixel_um and self.fundus_size and min(self.fundus_size) * pixel_um > _WIDEFIELD_UM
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
        return [doubt for doubt in (side, self._size_doubt() or self._distance_doubt()) if doubt]

    def verdict(self) -> Verdict:
        verdict = super().verdict()
        if verdict.status == "failed" or self.accepted or not (doubts := self.doubts):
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

    def _size_doubt(self) -> str:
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
        least, most = _DISC_TO_FOVEA_MM if fovea.confirmed else _DISC_TO_ROUGH_FOVEA_MM
        if least <= distance <= most:
            return ""
        return (
            f"At this scale the disc is {distance:.1f} mm from the fovea, where about 4.7 mm is "
            "usual. Check the scan's size, and both marks."
        )


def _dispute(sides: dict[str, Side]) -> str:
    """Say how the sources differ about the side, or return "" if they agree."""
    claims = [f"{source} says {side}" for source, side in sides.items()]
    first = next(iter(sides.values()), None)
    against = [claim for claim, side in zip(claims, sides.values(), strict=True) if side != first]
    return f"{claims[0]}, but {' and '.join(against)}" if against else ""
