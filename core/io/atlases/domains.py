"""Label volumes from EMAP's anatomy: Woolz domains, and volumes whose boxes differ."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...atlas.structures import Structure
from ...base.caches import scratch_array
from ...base.errors import InputError
from ...base.progress import Progress, portion
from ...base.types import Array
from .formats import volume_stem
from .labels import MAX_STRUCTURES
from .names import default_colour
from .volumes import Volume, check_shape, spacing_um
from .woolz import WoolzObject, read_woolz


def domain_volume(paths: Sequence[Path], progress: Progress) -> tuple[Volume, list[Structure]]:
    """Paint domains into one label volume. Where they overlap, the smaller one shows.

    The members of a lone compound keep their positions as ids, which is how EMAP's tables count
    them. Other domains are numbered in order, and named by their files.
    """
    domains: dict[int, WoolzObject] = {}
    for number, path in enumerate(paths):
        members = read_woolz(
            path, portion(progress, number / len(paths), (number + 1) / len(paths))
        )
        first = max(domains, default=0) + bool(len(members) == 1 or members[0] or domains)
        for label, member in enumerate(members, first):
            if member and member.planes:
                stem = volume_stem(path) if len(members) == 1 else f"Label {label}"
                domains[label] = replace(member, name=member.name or stem)
    if not 0 < max(domains, default=0) <= MAX_STRUCTURES:
        raise InputError(paths[0], f"it must hold 1 to {MAX_STRUCTURES:,} domains with voxels.")
    low = np.min([domain.origin for domain in domains.values()], axis=0)
    high = np.max([np.add(domain.origin, domain.shape) for domain in domains.values()], axis=0)
    origin, shape = tuple(low.tolist()), check_shape(paths[0], tuple((high - low).tolist()))

    def load(progress: Progress) -> Array:
        canvas = scratch_array(shape[::-1], np.uint16)
        largest_first = sorted(domains, key=lambda label: -domains[label].voxel_count)
        for done, label in enumerate(largest_first):
            progress(done / len(domains), "Painting the anatomy domains")
            domains[label].paint(canvas, origin, label)
        return canvas.T

    voxel_um = spacing_um(next(iter(domains.values())).voxel_size, "", shape)
    structures = [_structure(label, domain.name) for label, domain in domains.items()]
    return Volume(paths[0], shape, load, voxel_um, woolz_origin=origin), structures


def on_grid_of(grey: Volume, labels: Volume, voxels: Array) -> Array:
    """Return the labels' voxels in the grey volume's box."""
    if grey.woolz_origin is None or labels.woolz_origin is None:
        if labels.shape != grey.shape:
            sizes = [" × ".join(map(str, volume.shape)) for volume in (labels, grey)]
            raise InputError(labels.path, f"it is {sizes[0]}, but {grey.path.name} is {sizes[1]}.")
        if grey.axes and labels.axes and grey.axes != labels.axes:
            raise InputError(labels.path, f"its axes run differently from {grey.path.name}'s.")
        return voxels
    if grey.voxel_um and labels.voxel_um and not np.allclose(grey.voxel_um, labels.voxel_um, 0.01):
        raise InputError(labels.path, f"its voxel size differs from {grey.path.name}'s.")
    shift = np.subtract(labels.woolz_origin, grey.woolz_origin)
    if not shift.any() and labels.shape == grey.shape:
        return voxels
    low, high = np.maximum(shift, 0), np.minimum(shift + labels.shape, grey.shape)
    if math.prod((high - low).clip(0).tolist()) < math.prod(labels.shape) / 2:
        raise InputError(labels.path, f"its box lies mostly outside that of {grey.path.name}.")
    pasted = scratch_array(grey.shape[::-1], voxels.dtype).T
    pasted[tuple(map(slice, low, high))] = voxels[tuple(map(slice, low - shift, high - shift))]
    return pasted


def _structure(label: int, name: str) -> Structure:
    accession = re.search(r"EMAPA[:_ -]?(\d+)", name)
    words = (name.replace(accession[0], "") if accession else name).replace("_", " ").strip()
    acronym = f"EMAPA:{accession[1]}" if accession else ""
    return Structure(label, words or acronym, acronym, colour=default_colour(label))
