"""Synthetic sections of any atlas: cut, bent, restained, damaged and photographed at random."""

from dataclasses import dataclass

import numpy as np

from ...base.errors import RegistraError
from ...base.types import Array, Mask
from ...data.placement import Orientation
from ...geometry.pixels import rotation
from ...geometry.stages import Plane
from ..normals import random_normals, upright_axes
from ..volume import Atlas
from . import damage
from .block import Block, block_of
from .fields import blur_image, lattice, smooth_noise, white_noise
from .stains import restain

_TORN_SHARE = 0.27
_ATTEMPTS = 500
_SLABS = 64
_WAVE_NUMBERS = np.geomspace(0.8, 3.5, 12)
_WAVE_HEIGHTS = np.sqrt(2 / _WAVE_NUMBERS / (1 / _WAVE_NUMBERS).sum())


@dataclass(frozen=True, eq=False)
class StainedCut:
    """A square synthetic section before it is photographed.

    Attributes
    ----------
    grey
        float32: the stain, about 1 in the tissue and 0 on the bare slide.
    mask
        The tissue, as a good but imperfect segmentation would find it.
    points_um
        (3, rows, columns): where each pixel was cut from.
    matrix
        The 3 x 3 array of the plane that fits those points best.
    """

    grey: Array
    mask: Mask
    points_um: Array
    matrix: Array


@dataclass(frozen=True, eq=False)
class SyntheticSection:
    """A picture of a synthetic section, with the right answer.

    Attributes
    ----------
    pixels
        (rows, columns, 3) float32 from 0 to 1, on a light or a dark background.
    points_um
        (rows, columns, 3): where each pixel was cut from. `plane` is the best fit to them.
    """

    pixels: Array
    mask: Mask
    plane: Plane
    points_um: Array


def synthetic_section(
    atlas: Atlas,
    rng: np.random.Generator,
    orientation: Orientation | None = None,
    side: int = 256,
    torn: bool | None = None,
) -> SyntheticSection:
    """Make a picture of a random section, at any roll and from either face.

    With no orientation, a brain is cut mostly in the coronal plane, and anything else in any.
    `torn` forces or forbids the loss of a large part, which by default befalls about a quarter.
    """
    cut = stained_cut(block_of(atlas), rng, orientation, side, torn, margin=rng.uniform(2.1, 2.6))
    stain = cut.grey[..., None] / np.percentile(cut.grey[cut.mask], 95)
    colour = rng.uniform(0.25, 1, 3)
    if rng.random() < 0.5:
        pixels = rng.uniform(0.85, 1) * np.exp(-stain * colour * rng.uniform(0.4, 1.8))
    else:
        pixels = rng.uniform(0, 0.08) + stain * colour * rng.uniform(0.4, 0.95)
    lighting = 1 + rng.uniform(0, 0.015) * smooth_noise(rng, side, 3)
    pixels = pixels * lighting[..., None] + rng.normal(0, rng.uniform(0, 0.012), pixels.shape)
    points = np.moveaxis(cut.points_um, 0, -1)
    return SyntheticSection(pixels.clip(0, 1).astype("f4"), cut.mask, Plane.of(cut.matrix), points)


def stained_cut(
    block: Block,
    rng: np.random.Generator,
    orientation: Orientation | None = None,
    side: int = 128,
    torn: bool | None = None,
    margin: float = 1.95,
) -> StainedCut:
    """Cut and stain a random section. The image reaches `margin` radii of gyration each way."""
    # Most real sections are fairly clean, and a few have every fault at once.
    wear = 1.4 * rng.random() ** 1.5
    for _ in range(_ATTEMPTS):
        points = _bent_plane(block, rng, orientation, side, margin)
        # Dithering hides the voxels, whose size would tell a network the section's true scale.
        steps = block.voxel_um.tolist()
        dither = (white_noise(rng, side) * (0.2 * step) for step in steps)
        cut = block.at([along + noise for along, noise in zip(points, dither, strict=True)])
        stain = restain(block, cut, rng) * (cut["grey"] > 0)
        stain = damage.add_wear(_dissect(stain, block, cut, points, rng, torn), rng, wear)
        tissue = stain > 0
        if tissue[::4, ::4].mean() > 0.06:
            break
    else:
        raise RegistraError(f"The tissue of {block.atlas.name} is too sparse to cut sections.")
    y, x = np.nonzero(tissue[::4, ::4])
    terms = np.array([4 * x, 4 * y, np.ones(len(x))])
    matrix = np.linalg.solve(terms @ terms.T, terms @ points[:, 4 * y, 4 * x].T).T
    # A coarse scan blurs a small section the most.
    scan_um = 0.006 * block.atlas.extent_um.max() * rng.random() ** 2
    blur = np.hypot(
        0.5 * scan_um / np.linalg.norm(matrix[:, 0]), (0.5 + rng.random() ** 5) * side / 128
    )
    grey, mask = _scan(stain / float(stain.sum() / tissue.sum()), rng, wear, float(blur))
    return StainedCut(grey, mask, points, matrix)


def _bent_plane(
    block: Block,
    rng: np.random.Generator,
    orientation: Orientation | None,
    side: int,
    margin: float,
) -> Array:
    """Return the (3, side, side) points of a random, distorted plane that frames its tissue."""
    axes = upright_axes(random_normals(block.atlas, orientation, rng, 1)[0])
    heights = axes[2].astype(np.float32) @ block.cloud
    heights -= heights.min()
    thickness = float(heights.max()) / _SLABS
    slabs = (heights / thickness).astype(np.intp)
    areas = np.bincount(slabs)
    # The tips of a brain are cut and studied. A glancing cut of an embryo shows nothing.
    brain = block.atlas.is_brain
    chances = np.cumsum((areas > (0.025 if brain else 0.12) * areas.max()) * areas**0.3)
    slab = np.searchsorted(chances, rng.random() * chances[-1])
    tissue = block.cloud.compress(slabs == slab, axis=1)
    radius = float(np.sqrt(tissue.var(axis=1).sum()))
    centre = tissue.mean(axis=1) + axes[2] * thickness * rng.uniform(-0.5, 0.5)

    roll, face = rng.uniform(0, 2 * np.pi), 1 if rng.random() < 0.5 else -1
    turn = (rotation(roll) * (1, face)).T
    nodes, spread = lattice(side)
    upright = nodes @ turn * margin
    # Mounted brain sections are flatter than the atlases that were imaged in the block.
    stretch, shear = np.exp(rng.normal(-0.03 * brain, 0.055)), rng.normal(0, 0.025)
    moved = upright @ [[stretch, shear, 0], [shear, 1 / stretch, 0]]
    # An embryo's pose varies more than a brain's shape, out of the plane above all.
    bend = rng.uniform(0.01, 0.055) if brain else rng.uniform(0, 0.08)
    moved += _waves(upright, rng) * bend * (1, 1, 0.4 if brain else 0.7)
    if brain:  # one brain differs from another alike on both sides
        own_shape = _waves(np.column_stack([np.abs(upright[:, 0]), upright[:, 1]]), rng)
        own_shape[:, 0] *= np.tanh(2 * upright[:, 0])
        moved += own_shape * rng.uniform(0.01, 0.06) * (1, 1, 0.4)
    points = (centre + moved @ axes * radius).T.astype(np.float32)
    return np.asarray(spread @ points.reshape(3, spread.shape[1], -1) @ spread.T)


def _waves(points: Array, rng: np.random.Generator) -> Array:
    """Return a smooth random 3D shift of unit variance at (n, 2) points, given in radii."""
    count = len(_WAVE_NUMBERS)
    amplitudes = _WAVE_HEIGHTS[:, None] * rng.normal(size=(count, 3))
    phases = points @ (rng.normal(size=(2, count)) * _WAVE_NUMBERS) + rng.uniform(0, 7, count)
    return np.asarray(np.sin(phases.astype(np.float32)) @ amplitudes)


def _dissect(
    stain: Array,
    block: Block,
    cut: Array,
    points: Array,
    rng: np.random.Generator,
    torn: bool | None,
) -> Array:
    atlas = block.atlas
    torn = rng.random() < _TORN_SHARE if torn is None else torn
    if atlas.is_brain and (sideways := atlas.axis_of("lr")) is not None:
        lateral = points[sideways] - float(atlas.centre_um[sideways])
        stain = damage.with_ventricles(stain, block, cut, rng)
        if rng.random() < 0.35:
            stain = damage.come_apart(stain, cut["part"], lateral > 0, rng)
        if torn and rng.random() < 0.45:
            midline = rng.normal(-0.008, 0.012) * float(atlas.extent_um[sideways])
            half = stain * (lateral * (1 if rng.random() < 0.5 else -1) > midline)
            if 0.3 < np.count_nonzero(half) / (np.count_nonzero(stain) + 1) < 0.7:
                stain, torn = half, False
    return damage.tear(stain, rng) if torn else stain


def _scan(stain: Array, rng: np.random.Generator, wear: float, blur: float) -> tuple[Array, Mask]:
    """Add speckle, clutter, blur and a scanner's response. Return the image and a mask of it."""
    side = len(stain)
    speckle = 0.2 * rng.random() ** 2 * white_noise(rng, side)
    speckle += 0.08 * rng.random() ** 2 * smooth_noise(rng, side, 48)
    dirt = damage.clutter(stain, rng, wear)
    grey = blur_image(stain * np.exp(speckle) + dirt, blur)
    if rng.random() < 0.18:
        grey = damage.with_seams(grey, rng)
    if rng.random() < 0.4:  # a dense stain saturates
        grey = grey / (1 + rng.uniform(0, 1) * grey)
    kept = (stain + dirt * (rng.random() < 0.5) > 0).astype(np.float32)
    if rng.random() < 0.25:  # a threshold loses the palest tissue
        kept *= grey > rng.uniform(0.1, 0.45) * float(grey.sum() / np.count_nonzero(stain))
    reach = blur * (0.8, 1, 1.2, 1.5, 2, 4)[int(rng.random() * 6)]
    mask = blur_image(kept, reach) > rng.uniform(0.15, 0.5)
    mask = mask if mask.mean() > 0.03 else stain > 0
    return grey + 0.05 * rng.random() ** 3 * np.abs(white_noise(rng, side)), mask
