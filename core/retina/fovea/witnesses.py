"""What each of an eye's images shows of its anatomy, gathered during a registration."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from skimage.transform import SimilarityTransform

from ...base.types import XY, Points
from ...data.registration import Anatomy, Registration
from ...geometry.pixels import pixel_grid
from ...geometry.resampling import resize_image
from ..images.maps import EyeMaps
from ..images.working_images import WorkingImage, prepare_picture
from .finding import find_anatomy, model_name
from .pit import survey_pit


@dataclass(frozen=True)
class Witnesses:
    """What needs no transform, and so can be looked for while the scan is being placed."""

    pit: XY | None
    in_photograph: Anatomy

    @classmethod
    def gather(cls, maps: EyeMaps) -> Self:
        """Look for the pit in the scan, and for the fovea and the disc in the photograph."""
        return cls(survey_pit(maps.scan, maps.settings.scan_mm), find_in_working_image(maps.photo))

    def add_to(self, result: Registration, maps: EyeMaps) -> Registration:
        """Return the result with these findings and, without a pit, those of the scan's picture."""
        return result.replace(
            models=(*result.models, model_name()),
            pit=self.pit,
            in_photograph=self.in_photograph,
            in_scan_picture=None if self.pit else _find_in_scan_picture(maps, result),
            is_aimed=maps.scan.volume is not None and maps.scan.pattern != "circle",
        )


def find_in_working_image(picture: WorkingImage) -> Anatomy:
    """Find the anatomy of a prepared picture, in its full-size pixels."""
    # A working image is negated if its vessels are bright.
    return find_anatomy(abs(picture.image), picture.field, picture.probability, picture.full_size)


def _find_in_scan_picture(maps: EyeMaps, result: Registration) -> Anatomy | None:
    """Return what the localizer or the en face picture shows, in the photograph's pixels."""
    scan, transform = maps.scan, result.transform
    if transform is None or result.verdict.status != "ok":
        return None
    if scan.en_face is not None:
        working = maps.scan_image
        image = resize_image(scan.en_face, working.size)
        return find_anatomy(image, working.field, working.probability, scan.size).carry(transform)
    if scan.localizer is None or scan.on_localizer is None or scan.localizer is maps.picture:
        return None
    onwards = _fit_similarity(scan.on_localizer, transform(pixel_grid(scan.size)))
    found = find_in_working_image(prepare_picture(scan.localizer, maps.network))
    return found.carry(onwards) if onwards else None


def _fit_similarity(sources: Points, targets: Points) -> Callable[[Points], Points] | None:
    """Fit a map that reaches beyond the scan, where the scan's own transform says nothing."""
    known = np.isfinite(sources + targets).all(axis=-1)
    sources, targets = sources[known], targets[known]
    plain, mirrored = (
        SimilarityTransform.from_estimate(sources * (sign, 1), targets) for sign in (1, -1)
    )
    if not (plain and mirrored):
        return None
    errors = plain.residuals(sources, targets), mirrored.residuals(sources * (-1, 1), targets)
    # A single line fits either way, and a mirrored photograph is the rarer.
    is_mirrored = 2 * errors[1].mean() + 1 < errors[0].mean()
    return lambda points: np.asarray(mirrored(points * (-1, 1)) if is_mirrored else plain(points))
