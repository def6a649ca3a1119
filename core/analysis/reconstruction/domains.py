"""A domain of expression: a channel's stained tissue in 3D, and its overlap with another."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...atlas.volume import Atlas
from ...base.progress import Progress, silent
from ...base.types import Array, Points
from ...data.stains import Stain
from ...data.verdict import Verdict
from ...geometry.resampling import values_at
from ...io.images import open_image
from ...project.section import Section
from ...project.sources import source_problem
from ..local_status import doubtful_at
from ..tissue import measurable_at, with_tissue
from .doubts import MOST_DOUBTFUL, is_usable, name_sections, placement_doubt, verdict_of
from .solids import Solid, volume_by_zone
from .stacking import Grid, Series, fill_grid

_BAND_PIXELS = 2**22
_SHARES_A_SIDE = 1200
_LEAST_COMPARED = 0.5
_MOST_STAINED = 0.9


@dataclass(frozen=True, eq=False)
class Domain(Solid):
    """One specimen's stained tissue in one channel, whose name it has.

    Attributes
    ----------
    sampled
        For every voxel of the grid, the share that the sections' tissue stands for, from 0 to 255.
        Elsewhere the expression is unknown, not absent.
    sampled_by_zone
        That tissue's cubic µm, by label index and hemisphere code.
    """

    stain: Stain
    sampled: Array
    sampled_by_zone: Array


@dataclass(frozen=True)
class Overlap:
    """Two domains' cubic µm, within the tissue that the sections of both stand for."""

    first: Domain
    second: Domain
    verdict: Verdict
    compared_um3: float
    first_um3: float
    second_um3: float
    both_um3: float

    @property
    def dice(self) -> float | None:
        """Twice the overlap over the sum of the two, or None if they cannot be compared."""
        if self.verdict.status == "failed":
            return None
        return 2 * self.both_um3 / (self.first_um3 + self.second_um3)


def build_domain(
    channel: str,
    stain: Stain,
    sections: Sequence[Section],
    atlas: Atlas,
    progress: Progress = silent,
) -> Domain | None:
    """Threshold a channel of one specimen's sections. None means that none has the channel."""
    usable = list(filter(is_usable, sections))
    unread = [section for section in usable if source_problem(section)]
    readable = [section for section in usable if section not in unread]
    having = [each for each in readable if channel in open_image(each.source).channel_names]
    if not having:
        return None
    series, grid = Series.of(having, atlas, atlas.centre_um), Grid.over(atlas)
    sampled, stained, doubtful = fill_grid(series, grid, partial(_sample, channel, stain), progress)
    doubts = [placement_doubt(series.sections)]
    if doubtful.sum() > MOST_DOUBTFUL * stained.sum():
        doubts.append(f"{doubtful.sum() / stained.sum():.0%} of it lies on doubtful tissue.")
    if not series.spacing_um:
        doubts.append("Its sections lie at one depth, so it has no volume, and shares are of area.")
    elif len(series.sections) == 2:
        doubts.append("Two sections give only a rough volume.")
    if series.wide_gaps().any():
        doubts.append("The series has a wide gap, which is left out of the volume.")
    if left_out := [*unread, *series.strays]:
        doubts.append(
            f"It leaves out {name_sections(left_out)}, whose image is missing, has changed or was "
            "cut another way."
        )
    if stained.sum() > _MOST_STAINED * sampled.sum():
        doubts.append("Nearly all the tissue counts as stained. Check the threshold.")
    voxels = np.flatnonzero(sampled)
    domain = Domain.of(
        stained,
        grid,
        atlas,
        name=channel,
        specimen=sections[0].specimen,
        sections=tuple(section.id for section in series.sections),
        verdict=verdict_of(doubts),
        has_depth=bool(series.spacing_um),
        spacing_um=series.step_um,
        stain=stain,
        sampled=np.ceil(255 * np.minimum(sampled, 1) - 1e-3).astype(np.uint8, order="C"),
        sampled_by_zone=volume_by_zone(atlas, grid, voxels, sampled.ravel()[voxels]),
    )
    if not len(domain.voxels):
        doubts.append("Nothing counts as stained. Check the threshold.")
    return replace(domain, verdict=verdict_of(doubts))


def compare_domains(first: Domain, second: Domain) -> Overlap:
    """Measure how two domains overlap, voxel by voxel, where both were sampled."""
    voxel_um3, common = first.grid.voxel_um3, np.minimum(first.sampled, second.sampled).ravel()
    one, other = (
        domain.shares * common[domain.voxels] / np.maximum(domain.sampled.ravel()[domain.voxels], 1)
        for domain in (first, second)
    )
    _, in_one, in_other = np.intersect1d(first.voxels, second.voxels, True, True)
    parts = (one, other, np.minimum(one[in_one], other[in_other]))
    sums = [float(part.sum(dtype=float)) * voxel_um3 for part in parts]
    failure, doubts = "", []
    if not common.any():
        failure = "Their sections stand for no tissue in common."
    elif not sums[0] + sums[1]:
        failure = "Neither is stained in the tissue that they have in common."
    elif not (first.has_depth and second.has_depth):
        failure = "A domain from one depth cannot be compared in 3D."
    for domain, compared in zip((first, second), sums, strict=False):
        title = f"{domain.name} of {domain.specimen}"
        if domain.verdict.status != "ok":
            doubts.append(f"{title}: {domain.verdict.message}")
        if not failure and compared < _LEAST_COMPARED * domain.by_zone.sum():
            doubts.append(f"Most of {title} lies where the other has no sections.")
    compared_um3 = float(common.sum()) / 255 * voxel_um3
    return Overlap(first, second, verdict_of(doubts, failure), compared_um3, *sums)


def _sample(
    channel: str, stain: Stain, section: Section, pixels: Points, progress: Progress
) -> Array:
    """Return whether each pixel is tissue, the share around it that is stained, and in doubt."""
    tissue = measurable_at(with_tissue(section), pixels)
    shares, covered = _stained_shares(section, channel, stain, progress)
    stained = tissue * values_at(shares, covered, pixels)
    doubtful = stained.copy()
    doubtful[stained > 0] *= doubtful_at(section, pixels[stained > 0])
    return np.column_stack([tissue, stained, doubtful])


def _stained_shares(
    section: Section, channel: str, stain: Stain, progress: Progress
) -> tuple[Array, tuple[int, int]]:
    """Return the stained share of blocks of pixels, and the size of image that the blocks cover.

    The threshold is applied at full resolution: reducing first would blur a sparse stain away.
    """
    picture = open_image(section.source)
    (width, height), index = picture.size, picture.channel_names.index(channel)
    block = max(picture.size) // _SHARES_A_SIDE + 1
    band, rows = block * max(_BAND_PIXELS // (width * block), 1), []
    for top in range(0, height, band):
        progress(top / height, f"Thresholding {section.source.path.name}")
        values = picture.values(region=(0, top, width, band))[..., index]
        stained = np.pad(
            stain.covers(values), [(0, -side % block) for side in values.shape], "edge"
        )
        blocks = stained.reshape(len(stained) // block, block, -1, block)
        rows.append(blocks.mean(axis=(1, 3), dtype=np.float32))
    shares = np.vstack(rows)
    return shares, (shares.shape[1] * block, shares.shape[0] * block)
