"""Whether an outline runs into the black surround of a photograph's field."""

from functools import lru_cache

import numpy as np

from ...base.errors import RegistraError
from ...base.types import Mask, Size
from ...data.source import Source
from ...geometry.resampling import values_at
from ...project.annotation import Annotation
from ...project.eye import Eye
from ..annotations import outline

_SIDE = 512
_BLACK = 0.03
_NEAR_CELLS = 2
_SURROUND_SHARE = 0.02


def meets_field_edge(eye: Eye, annotation: Annotation) -> bool:
    """Look at the picture that an outline is on. One that cannot be read tells nothing."""
    if annotation.image != "fundus" and not eye.is_picture:
        return False
    picture = eye.fundus if annotation.image == "fundus" else eye.source
    try:
        surround, size = _surround(eye.source, picture)
    except RegistraError:
        return False
    return bool(values_at(surround, size, outline(annotation)).any())


@lru_cache(maxsize=16)
def _surround(scan: Source, picture: Source | None) -> tuple[Mask, Size]:
    """Return the black that reaches the picture's border. Atrophy is black too, but inside."""
    from scipy import ndimage

    from ...io.oct import open_photograph

    opened = open_photograph(scan, picture)
    patches, _ = ndimage.label(opened.read(_SIDE).max(axis=2) < _BLACK)
    border = np.r_[patches[0], patches[-1], patches[:, 0], patches[:, -1]]
    outer = np.flatnonzero(np.bincount(border) > _SURROUND_SHARE * len(border))
    surround = np.isin(patches, outer[outer > 0])
    return ndimage.binary_dilation(surround, iterations=_NEAR_CELLS), opened.size
