"""The frame of an eye's joined images, and what each of them sees of it."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ...base.types import XY, Points
from ...data.verdict import Verdict
from ...geometry.transform import Transform
from ...retina.fovea.evidence import Fovea
from ..eye import Eye, ScaleSource
from ..specimen import name_key
from .anatomy import Mark, choose_disc, choose_fovea
from .links import Links
from .scale import Scale, choose_scale, is_widefield

_SCANS_AGREE = 1.15


class EyeFrame:
    """Images that are joined to each other, with one reference, one fovea and one scale.

    Pixels are named by keys: an image's `own_key`, `photograph_key` or `picture_key`.

    Attributes
    ----------
    images
        In the order of their visits. Each answers with the frame's fovea, disc, scale and status.
    doubt
        Why the frame as a whole may not be of the eye that it is listed under, or "".
    is_apart
        Whether its images were meant to join the eye's reference, and did not.
    """

    def __init__(self, links: Links, doubt: str = "", is_apart: bool = False) -> None:
        self.links, self.doubt, self.is_apart = links, doubt, is_apart
        self._pixel_um: dict[str, float | None] = {}
        self._reference = reference_among(links.images)
        self.images = tuple(image.sharing(_View(self, image)) for image in links.images)

    @property
    def reference(self) -> Eye:
        """The image that a person chose, or else the root of the tree."""
        return next(image for image in self.images if image.id == self._reference.id)

    @property
    def key(self) -> str:
        """The key of the reference's picture."""
        return self._reference.picture_key

    def carry(self, points: ArrayLike, start: str, end: str) -> Points:
        """Carry (..., 2) points from one image's pixels to another's. NaN marks no result."""
        return self.links.carry(points, start, end)

    def transform(self, start: str, end: str) -> Transform | None:
        """Return the map from one image's pixels to another's, or None if they are not joined."""
        return self.links.transform(start, end)

    def verdict(self, start: str, end: str) -> Verdict:
        """Return the status of the weakest link between two images."""
        return self.links.verdict(start, end)

    def error_um(self, start: str, end: str) -> float | None:
        """Return the errors of the links between two images, added as independent ones.

        None means that they are not joined, that the eye has no scale, or that a link's error has
        not been measured.
        """
        if (path := self.links.path(start, end)) is None:
            return None
        errors = []
        for image in (step.link.image for step in path):
            error, pixel_um = image.error_px, self.pixel_um(image.photograph_key)
            if error is None or pixel_um is None:
                return None
            errors.append(error * pixel_um)
        return math.hypot(*errors)

    def image_of(self, key: str) -> Eye | None:
        """Return the image whose own picture a key names. A pair's photograph may be none's."""
        owners = (image for image in self.images if image.is_anchor)
        return next((image for image in owners if image.picture_key == key), None)

    def through(self, image: Eye) -> Eye | None:
        """Return the next image on the way to the reference, or None for the reference itself."""
        others = (
            self.image_of(step.end) for step in self.links.path(image.own_key, self.key) or ()
        )
        return next((other for other in others if other and other.id != image.id), None)

    @property
    def fovea(self) -> Fovea:
        """The fovea, in the reference's pixels."""
        return self.fovea_on(self.key)

    @property
    def disc(self) -> XY | None:
        """The optic disc, in the reference's pixels."""
        return self.disc_on(self.key)

    def fovea_on(self, key: str) -> Fovea:
        """Return the fovea in an image's pixels. Beyond a doubtful link it is not confirmed."""
        home, fovea = self._fovea
        if fovea.place is None or key == home:
            return fovea
        if (place := Mark(home, fovea.place).on(self.links, key)) is None:
            return Fovea(message="The fovea cannot be carried to this picture.")
        if fovea.confirmed and self.verdict(home, key).status != "ok":
            message = "It comes from a picture that is not surely joined to this one."
            return replace(fovea, place=place, status="check", message=message)
        return replace(fovea, place=place)

    def disc_on(self, key: str) -> XY | None:
        """Return the optic disc in an image's pixels."""
        return self._disc.on(self.links, key) if self._disc else None

    @cached_property
    def scale(self) -> Scale | None:
        """The eye's one scale, if anything gives it."""
        home, fovea = self._fovea
        confirmed = Mark(home, fovea.confirmed) if fovea.confirmed else None
        return choose_scale(self.links, self._reference.typed_key, confirmed, self._disc)

    def pixel_um(self, key: str) -> float | None:
        """Return the mean size of an image's pixels, at the place where the scale was taken."""
        if key not in self._pixel_um:
            self._pixel_um[key] = self.scale.pixel_um(self.links, key) if self.scale else None
        return self._pixel_um[key]

    def to_um(self, points: ArrayLike, key: str) -> Points:
        """Map an image's (..., 2) pixels to the eye's flat plane, in µm. NaN marks no scale."""
        if (scale := self.scale) is None:
            return np.full(np.shape(points), np.nan)
        there = self.carry(points, key, scale.key)
        holds = scale.holds_at(there)
        if key != scale.key and is_widefield(self.links, key, self.pixel_um(key) or 0):
            # Beyond the ordinary picture, nothing has measured how a widefield stretches.
            holds &= self.links.is_inside(there, scale.key)
        return np.where(holds[..., None], there @ scale.matrix.T, np.nan)

    def from_um(self, points: ArrayLike, key: str) -> Points:
        """Map (..., 2) points of the eye's flat plane to an image's pixels."""
        if (scale := self.scale) is None:
            return np.full(np.shape(points), np.nan)
        return self.carry(np.asarray(points) @ np.linalg.inv(scale.matrix).T, scale.key, key)

    @property
    def is_upright(self) -> bool:
        """Whether a photograph tells which way is up. A volume's B-scans may run either way."""
        return not any(image.rests_on_projection for image in self.images)

    def doubts_about(self, image: Eye) -> list[str]:
        """Return what the other images say against one, beyond its own registration."""
        doubts = [self.doubt] if self.doubt and not image.accepted else []
        for step in self.links.path(image.own_key, self._home) or ():
            verdict, linked = self.links.link_verdict(step.link), step.link.image
            if verdict.status == "ok":
                continue
            if linked.id != image.id:
                doubts.append(f"It is joined through {linked.id}, whose registration is doubtful.")
            elif verdict != step.link.verdict:
                doubts.append(verdict.message.removesuffix(step.link.verdict.message).strip())
        if image.accepted:
            return doubts
        return doubts + self._repeat_doubts(image) + self._scale_doubts(image)

    def _repeat_doubts(self, image: Eye) -> list[str]:
        """Doubt a picture that an earlier visit has too. Its lesions would never grow."""
        for other in self.links.included if image.joins else ():
            if other.id == image.id:
                break
            is_other_visit = (
                name_key(other.visit) != name_key(image.visit) or other.date != image.date
            )
            if other.joins and is_other_visit and other.own_key == image.own_key:
                return [
                    f"It is the same image as {other.id}, which is listed for an earlier visit."
                ]
        return []

    def _scale_doubts(self, image: Eye) -> list[str]:
        scale, own = self.scale, image.fundus_um
        if not (scale and scale.is_in_force):
            return []
        if scale.verdict.status != "ok":
            return [scale.verdict.message]
        shared = own and self.pixel_um(image.photograph_key)
        if not own or not shared or is_widefield(self.links, image.photograph_key, shared):
            return []
        ratio = own * scale.magnification / shared
        if 1 / _SCANS_AGREE <= ratio <= _SCANS_AGREE:
            return []
        return [f"This scan's size gives {ratio:.0%} of the eye's scale. {scale.text}"]

    @cached_property
    def _fovea(self) -> tuple[str, Fovea]:
        return choose_fovea(self.links, self._home)

    @cached_property
    def _disc(self) -> Mark | None:
        return choose_disc(self.links, self._home)

    @property
    def _home(self) -> str:
        return self._reference.typed_key


def reference_among(images: tuple[Eye, ...]) -> Eye:
    """Return the image that a person chose, or else the one that the others were joined to."""
    return min(images, key=lambda image: (not image.is_reference, not image.is_root))


class _View:
    """The frame's facts in one image's photograph. They are worked out when first asked for."""

    def __init__(self, frame: EyeFrame, image: Eye) -> None:
        self.frame, self._image = frame, image

    @cached_property
    def fovea(self) -> Fovea:
        if self._image.base is None:
            return self._image.known_fovea
        return self.frame.fovea_on(self._image.photograph_key)

    @cached_property
    def disc(self) -> XY | None:
        if self._image.base is None:
            return self._image.disc_px
        return self.frame.disc_on(self._image.photograph_key)

    @cached_property
    def pixel_um(self) -> float | None:
        scale = self.frame.scale
        key, own = self._image.photograph_key, self._image.fundus_um
        if not (scale and scale.is_in_force):
            return own and own * (scale.magnification if scale else 1)
        pixel_um = self.frame.pixel_um(key)
        # On a widefield, the scale under one scan does not hold under another.
        if own and pixel_um and is_widefield(self.frame.links, key, pixel_um):
            return own * scale.magnification
        return pixel_um

    @cached_property
    def doubts(self) -> list[str]:
        return self.frame.doubts_about(self._image)

    @property
    def is_upright(self) -> bool:
        return self.frame.is_upright

    def to_reference(self, points: ArrayLike) -> Points:
        if self.frame.is_apart:
            return np.full(np.shape(points), np.nan)
        return self.frame.carry(points, self._image.own_key, self.frame.key)

    def to_um(self, points: ArrayLike, key: str) -> tuple[Points, ScaleSource] | None:
        if self.pixel_um is None or self.frame.scale is None:
            return None
        there = self.frame.to_um(points, key)
        return (there, self.frame.scale.source) if np.isfinite(there).all() else None
