"""Which of a section's points are in doubt, and how far its sheet lies from a plane."""

import numpy as np

from ..base.types import Mask, Points
from ..geometry.pixels import pixel_grid, samples_for
from ..geometry.trust import LocalTrust
from ..project.item import Item
from ..project.section import Section
from ..project.sources import reported_verdict
from .tissue import measurable_at

_SAMPLES_A_SIDE = 96


def doubtful_at(item: Item, pixels: Points) -> Mask:
    """Return whether the status at each of (..., 2) pixels is `check`."""
    doubt = doubt_of(item)
    if isinstance(doubt, bool):
        return np.full(pixels.shape[:-1], doubt)
    return doubt.is_doubtful(pixels)


def doubt_of(item: Item) -> LocalTrust | bool:
    """Return the map of where an item is in doubt, or whether all of it is.

    A doubt about the whole item, such as about its plane, holds at every point. An acceptance
    clears every point.
    """
    verdict = reported_verdict(item)
    trust = item.trust if isinstance(item, Section) and not item.accepted else None
    if trust and trust.answers_for(verdict.status, verdict.message):
        return trust
    return verdict.status != "ok"


def off_plane_um(section: Section, with_warp: bool = False) -> float:
    """Return the furthest that a section's tissue lies from its plane.

    `with_warp` also counts the moves within the plane, for a file that holds no warp at all.
    """
    transform = section.transform()
    assert transform is not None and section.size is not None
    grid = pixel_grid(section.size, samples_for(section.size, _SAMPLES_A_SIDE))
    pixels, plane = grid[measurable_at(section, grid)], transform.plane
    misses = section.map(pixels) - plane.forward(pixels)
    distances = np.linalg.norm(misses, axis=1) if with_warp else np.abs(misses @ plane.normal())
    return round(float(np.nan_to_num(distances).max(initial=0)), 1)
