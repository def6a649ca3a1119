"""The search for a crop of known pixel size, at every position and roll in an atlas's planes.

A crop has no outline to centre and scale it by, so the bank cannot find it. Its gradient
orientations are correlated with each plane's by FFT instead. They are doubled angles, which
ignore the stain's polarity, and they are pooled, which forgives some distortion.
"""

from functools import lru_cache

import numpy as np
import torch
from scipy import fft, ndimage
from torch import Tensor

from ...base.caches import cached_arrays
from ...base.types import Array, Mask
from ...geometry.pixels import pixel_grid, rotation
from ..fine.raster import blur
from ..volume import Atlas
from .field import Field, field_of
from .fitter import radius_of
from .labels import label_shades, labels_on_grid
from .samples import RADIUS_PX, SampledSection
from .search import Matches

_ROLLS = 30
_STEP = 2
"""The spacing of the planes and of their pixels, in cells."""
_CLOSER_LOOK = 0.35
"""The share of the planes that the first pass skips which the second one tries."""
_BLUR, _POOLING = 0.75, 1.2
"""The widths, in cells, of the blur before gradients are taken, and of their pooling after it."""
_LABEL_WEIGHT, _EXPLAINED_WEIGHT, _SPILL_WEIGHT = 0.5, 0.5, 0.4
_STRUCTURES = 14
_SPILL_CELLS, _MOST_SPILL = 1.5, 0.15
_EMPTY_ENERGY = 0.1
"""This share of a usual window's energy is added to each, so that an empty one scores low."""
_LEAST_ENERGY = 0.15
"""The same for a fitted cut, for each of its pixels."""


def search_windows(
    atlas: Atlas, section: SampledSection, axis: int, radius: float, count: int, is_brief: bool
) -> Tensor:
    """Return the (count, 3, 3) best maps from a crop's frame to planes across an axis.

    `radius` is the crop's root-mean-square radius, in cells. Every second plane is tried first, and
    then those beside the best, unless `is_brief`.
    """
    field = field_of(atlas)
    planes = torch.tensor(_plane_orientations(atlas, axis), device=field.table.device).float()
    faces = (1,) if field.mirror_axis is not None else (1, -1)
    rolls = np.arange(_ROLLS) * 2 * np.pi / _ROLLS
    turns = np.array([rotation(roll) * (1, face) for face in faces for roll in rolls])
    windows, cover = (planes.new_tensor(each) for each in _turn_crop(section, turns, radius))
    reach = cover.shape[0] // 2
    shape = [fft.next_fast_len(max(side + reach, 2 * reach + 1), True) for side in planes.shape[2:]]

    def spectrum(kernel: Tensor) -> Tensor:
        padded = torch.nn.functional.pad(
            kernel, (0, shape[1] - len(cover), 0, shape[0] - len(cover))
        )
        result: Tensor = (
            torch.fft.rfft2(padded.roll((-reach, -reach), (-2, -1))).conj().resolve_conj()
        )
        return result

    height, width = planes.shape[2:]
    energy = torch.fft.rfft2(planes.square().sum(dim=1), shape) * spectrum(cover)
    energy = torch.fft.irfft2(energy, shape)[:, :height, :width].clamp_(min=0)
    weights = (energy + _EMPTY_ENERGY * energy.flatten(1).amax(dim=1).median() + 1e-9).rsqrt()
    cosines, sines = spectrum(windows).transpose(0, 1).contiguous()
    best, places = np.zeros((len(planes), len(turns))), np.zeros((len(planes), len(turns)), int)

    def correlate(depths: Array) -> None:
        for depth in depths:
            plane = torch.fft.rfft2(planes[depth], shape)
            scores = torch.fft.irfft2(torch.addcmul(cosines * plane[0], sines, plane[1]), shape)
            scores = (scores[:, :height, :width] * weights[depth]).flatten(1).cpu().numpy()
            best[depth], places[depth] = scores.max(axis=1), scores.argmax(axis=1)

    depths = np.arange(len(planes))
    correlate(depths[::2])
    if not is_brief:
        between = depths[1::2]
        beside = ndimage.maximum_filter1d(best.max(axis=1), 3)[between]
        correlate(between[beside >= np.quantile(beside, 1 - _CLOSER_LOOK)])

    # Neighbouring rolls converge to one answer, but neighbouring planes may not.
    by_face = best.reshape(len(best), -1, _ROLLS)
    is_peak = (by_face == ndimage.maximum_filter1d(by_face, 3, mode="wrap")).ravel()
    chosen = np.argsort(-best.ravel() * is_peak, kind="stable")[: 3 * count]
    depths, turn = np.unravel_index(chosen, best.shape)
    rows, columns = np.divmod(places.ravel()[chosen], width)
    down, across = (other for other in range(3) if other != axis)
    starts = np.zeros((len(chosen), 3, 3))
    starts[:, [across, down], :2] = turns[turn] * radius
    starts[:, [axis, down, across], 2] = np.column_stack([depths, rows, columns]) * _STEP
    is_outside = _spill(field, section, planes.new_tensor(starts)) > _MOST_SPILL
    return planes.new_tensor(starts[np.argsort(is_outside, kind="stable")[:count]])


def dense_match(atlas: Atlas, matches: Matches) -> Array:
    """Score each match of a crop at every pixel and channel. It is for the last few only.

    The score is the correlation of gradient orientations, plus part of the stain's variance that
    the cut explains, less part of the tissue that falls outside the atlas's.
    """
    field, section = matches.fitter.field, matches.fitter.section
    solid = section.solid[::2, ::2]
    points = section.from_raster(pixel_grid((section.grey.shape[1], len(section.grey)))[::2, ::2])
    cells = matches.fitter.terms_at(points.reshape(-1, 2)) @ matches.candidates.mT.cpu().numpy()
    cells = cells.reshape(-1, *solid.shape, 3)
    positions = matches.candidates.new_tensor(np.moveaxis(cells, -1, 0)).flatten(2)
    grey = field.sample(positions, positions.new_zeros(len(cells)).long())[0, 0].cpu().numpy()
    labels = atlas.labels_at(field.origin_um + field.cell_um * cells)
    grey = grey.reshape(labels.shape)
    theirs = _atlas_orientations(atlas, grey, labels, (grey > 0.2) & solid) * solid
    radius = float(radius_of(matches.candidates).median())
    own = ndimage.gaussian_filter(_picture_orientations(section, radius), 1)[::2, ::2]
    energy = np.square(np.abs(theirs)).sum(axis=(1, 2))
    lengths = np.linalg.norm(own) * np.sqrt(np.maximum(energy, _LEAST_ENERGY * solid.sum())) + 1e-9
    correlation = (theirs * own.conj()).real.sum(axis=(1, 2)) / lengths
    explained = _explained(np.array(section.channels)[:, ::2, ::2], grey, labels, solid)
    spill = _spill(field, section, matches.candidates[..., :3])
    return np.asarray(correlation + _EXPLAINED_WEIGHT * explained - _SPILL_WEIGHT * spill)


def _explained(channels: Array, grey: Array, labels: Array, solid: Mask) -> Array:
    """Regress the channels' detail on each cut's grey values and largest structures."""

    def detail(images: Array) -> Array:
        return np.asarray((blur(images, 0.9**2) - blur(images, 5**2))[:, solid])

    stain = detail(channels)
    stain = np.tanh(stain / (3 * np.median(np.abs(stain), axis=1, keepdims=True) + 1e-9))
    stain /= np.linalg.norm(stain, axis=1, keepdims=True) + 1e-9
    shares = []
    for cut, cut_labels in zip(grey, labels, strict=True):
        largest = np.argsort(-np.bincount(cut_labels[solid]))[:_STRUCTURES]
        terms = detail(np.concatenate([[cut], cut_labels == largest[:, None, None]], dtype="f4"))
        products = terms @ stain.T
        fit = np.linalg.solve(terms @ terms.T + 2 * np.eye(len(terms)), products)
        shares.append((products * fit).sum(axis=0).mean())
    return np.array(shares)


def _spill(field: Field, section: SampledSection, planes: Tensor) -> Array:
    """Return the share of a crop's texture that each flat candidate puts outside the tissue."""
    points = planes.new_tensor(section.textured_points)
    positions = (planes[..., :2] @ points.T + planes[..., 2:]).transpose(0, 1)
    distances = field.sample(positions, planes.new_ones(len(planes)).long())[1, 0]
    return np.asarray((distances > _SPILL_CELLS).float().mean(dim=1).cpu().numpy())


def _turn_crop(section: SampledSection, turns: Array, radius: float) -> tuple[Array, Array]:
    """Return the crop's (turns, 2, side, side) orientations, and the mean area that they cover."""
    doubled = _picture_orientations(section, radius)
    doubled = ndimage.gaussian_filter(doubled, _POOLING * RADIUS_PX / radius)
    reach = int(np.linalg.norm(section.points, axis=1).max() * radius / _STEP) + 1
    steps = np.arange(-reach, reach + 1) * _STEP / radius
    points = np.stack(np.meshgrid(steps, steps), axis=-1) @ turns[:, None]
    at = np.moveaxis(section.to_raster(points)[..., ::-1], -1, 0)
    turned = ndimage.map_coordinates(doubled, at, order=1)
    turned = np.where(np.linalg.det(turns)[:, None, None] < 0, turned.conj(), turned)
    turned *= np.square(turns[:, 0, 0] + 1j * turns[:, 1, 0])[:, None, None]
    cover = ndimage.map_coordinates(section.solid, at, order=0).mean(axis=0)
    return np.stack([turned.real, turned.imag], axis=1), cover


def _picture_orientations(section: SampledSection, radius: float) -> Array:
    """Return a crop's gradient orientations on its raster, summed over its channels."""
    sigma = _BLUR * RADIUS_PX / radius
    doubled = _doubled_gradients(ndimage.gaussian_filter(section.channels, (0, sigma, sigma)))
    usual = np.median(np.abs(doubled[:, section.solid]), axis=1)[:, None, None]
    # The floor keeps a nearly empty channel from adding its noise at full weight.
    doubled /= np.abs(doubled) + 0.6 * usual + 0.01 * usual.max() + 1e-12
    return np.asarray(doubled.sum(axis=0) * section.solid)


def _atlas_orientations(atlas: Atlas, grey: Array, labels: Array, tissue: Mask) -> Array:
    """Return the orientations of the grey values and the labels' borders in a stack of cuts."""

    def saturate(doubled: Array, softness: float) -> Array:
        strength = np.abs(doubled)
        usual = np.sum(np.sqrt(strength) * tissue) / max(tissue.sum(), 1)
        return np.asarray(doubled / (strength + softness * usual**2 + 1e-12))

    borders = np.zeros(grey.shape, np.complex64)
    for shades in label_shades(atlas.structures):
        borders += _doubled_gradients(ndimage.gaussian_filter(shades[labels], (0, 1, 1)))
    return saturate(_doubled_gradients(grey), 0.6) + _LABEL_WEIGHT * saturate(borders, 1)


@lru_cache(3)
def _plane_orientations(atlas: Atlas, axis: int) -> Array:
    """Return the (planes, 2, rows, columns) orientations of the planes across an axis."""
    field = field_of(atlas)

    def build() -> dict[str, Array]:
        labels = labels_on_grid(atlas, field.origin_um, field.cell_um, field.tissue.shape)
        volumes: tuple[Array, ...] = field.grey().astype(np.float32), labels, field.tissue
        doubled = _atlas_orientations(atlas, *(np.moveaxis(v, axis, 0)[::_STEP] for v in volumes))
        doubled = ndimage.gaussian_filter(doubled, (0, _POOLING, _POOLING))[:, ::_STEP, ::_STEP]
        return {"planes": np.stack([doubled.real, doubled.imag], axis=1).astype(np.float16)}

    key = f"orientations-{field.identity}-{len(atlas.structures)}-{axis}-v2"
    return cached_arrays(key, build)["planes"]


def _doubled_gradients(images: Array) -> Array:
    """Return gradients as complex numbers with their angles doubled, so that polarity is lost."""
    down, across = np.gradient(images, axis=(-2, -1))
    return np.asarray(np.square(across + 1j * down))
