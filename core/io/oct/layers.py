"""Tidies the layer boundaries that a device stored."""

from collections.abc import Mapping

import numpy as np

from ...base.types import Array


def inner_to_outer(layers: Mapping[str, Array], depth: int) -> dict[str, Array]:
    """Mark depths outside the scan as unknown, drop empty boundaries, and sort the rest."""
    known = {
        name: np.where((depths >= 0) & (depths <= depth), depths, np.nan).astype(np.float32)
        for name, depths in layers.items()
    }
    names = [name for name, depths in known.items() if np.isfinite(depths).any()]
    return {name: known[name] for name in sorted(names, key=lambda n: np.nanmedian(known[n]))}
