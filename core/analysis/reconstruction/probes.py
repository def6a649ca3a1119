"""Where a probe's recording sites lie along its track."""

import numpy as np

from ...base.errors import RegistraError
from ...base.types import Array
from ...data.probe import MOST_SITES, Probe
from .tracks import Track


def locate_sites(track: Track, probe: Probe) -> tuple[Array, Array, Array]:
    """Return each site's depth, its label index, and how far the track's nearest border is.

    A site above the surface has a negative depth and the label 0.
    """
    if track.length_um is None:
        return np.empty(0), np.empty(0, int), np.empty(0)
    deepest = track.length_um - probe.first_um
    count = probe.count or max(deepest // probe.spacing_um + 1, 0)
    if count > MOST_SITES:
        raise RegistraError(
            f"A spacing of {probe.spacing_um:g} µm gives over {MOST_SITES:,} sites. Is it in mm?"
        )
    depths = deepest - probe.spacing_um * np.arange(count)
    borders = np.array([stretch.from_um for stretch in track.stretches])
    labels = np.array([0, *(stretch.label for stretch in track.stretches)])
    nearest = np.abs(depths[:, None] - borders).min(axis=1)
    return depths, labels[np.searchsorted(borders, depths, "right")], nearest
