"""Finding the cut that shows a structure best."""

import numpy as np

from ...base.progress import Progress, silent
from ...base.types import Mask
from ..volume import Atlas


def widest_cut(atlas: Atlas, labels: Mask, axis: int, progress: Progress = silent) -> float | None:
    """Return the distance along an axis at which some label indices cover most, if they occur."""
    if atlas.labels is None:
        return None
    areas = np.zeros(atlas.labels.shape[axis], np.int64)
    for index, layer in enumerate(atlas.labels):
        progress(index / len(atlas.labels), "")
        inside = labels[layer]
        if axis:
            areas += inside.sum(axis=2 - axis)
        else:
            areas[index] = inside.sum()
    return float(areas.argmax() * atlas.voxel_um[axis]) if areas.any() else None
