"""Approximate stereotaxic coordinates in the Allen mouse atlas, which has no bregma of its own."""

import numpy as np

from ..atlas.pose import direction
from ..atlas.volume import Atlas
from ..base.types import Points

BREGMA_COLUMNS = ("ap_mm", "ml_mm", "dv_mm")
BREGMA_SOURCE = "approximate; the International Brain Laboratory's estimate (iblatlas)"
# The estimate's third number, 5,739 µm from the left, misses the atlas's own midline by about
# 40 µm. We use the midline, so that ML's sign always agrees with the hemisphere.
_FROM_FRONT_UM, _FROM_TOP_UM = 5400, 332


def has_bregma(atlas: Atlas) -> bool:
    """Whether the atlas is a brain in the Allen CCF's box, at any resolution and in any axes."""
    from ..io.atlases.allen import CCF_EXTENT_UM  # The window starts without the readers.

    axes = [atlas.axis_of(letters) for letters in ("ap", "si", "lr")]
    if None in axes or not (atlas.is_brain and atlas.calibrated):
        return False
    return bool(np.allclose(atlas.extent_um[np.array(axes)], CCF_EXTENT_UM, rtol=0.005))


def from_bregma_mm(atlas: Atlas, points_um: Points) -> Points:
    """Return AP, ML and DV for (..., 3) points, or NaN in an atlas with no estimate of bregma.

    They are positive towards the front, the animal's right and the top.
    """
    if not has_bregma(atlas):
        return np.full(np.shape(points_um), np.nan)
    towards = np.array([direction(atlas, letter) for letter in "ars"])
    to_front, _, to_top = np.abs(towards) @ atlas.centre_um
    bregma = (to_front - _FROM_FRONT_UM, 0, to_top - _FROM_TOP_UM)
    return np.asarray(((points_um - atlas.centre_um) @ towards.T - bregma) / 1000)


def bregma_text(atlas: Atlas, point_um: Points) -> str:
    """Word one position from bregma, or return "" if the atlas has no estimate of it."""
    ap, ml, dv = from_bregma_mm(atlas, point_um)
    if np.isnan(ap):
        return ""
    return f"≈ AP {ap:+z.2f}, ML {ml:+z.2f}, DV {dv:+z.2f} mm from IBL's bregma".replace("-", "−")
