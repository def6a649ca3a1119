"""A bank of an atlas's planes as small polar images, and the search for a section in it.

Each plane is centred on its tissue and scaled by its radius, so that only the roll is left to
search, and in a polar image a roll is a shift. A torn section has lost its centre and radius,
so the search also tries guesses of what the whole section was.
"""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from ...base.caches import cached_arrays
from ...base.progress import Progress, silent
from ...base.types import Array
from .field import Field
from .samples import SampledSection

_RINGS, _ROLLS = 10, 32
_RADII = (np.arange(_RINGS) + 0.5) * 2.1 / _RINGS
_ANGLES = np.arange(_ROLLS) * 2 * np.pi / _ROLLS
_POLAR = _RADII[:, None, None] * np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_RING_AREAS = (_RADII / _RADII.mean())[:, None].astype(np.float32)
_COMPONENTS = 56
_BLUR = 0.08
_TEXTURE_WEIGHT = 0.9


@dataclass(frozen=True)
class Guesses:
    """Guesses of a whole section's centre and (2, 2) shape, in a section's frame.

    Each ignores what lies further than `limits` along its unit vector in `directions`.
    """

    centres: Array
    shapes: Array
    directions: Array
    limits: Array


def whole_guesses(section: SampledSection) -> Guesses:
    """Guess that the section is whole, and its mask only a little off."""
    shape = _shapes(np.cov(section.points.T))
    shifts = [(0, 0), (0.1, 0), (-0.1, 0), (0, 0.1), (0, -0.1)]
    rows = [(shift, shape * size, (0, 0), 1) for shift in shifts for size in (0.93, 1, 1.07)]
    return Guesses(*map(np.array, zip(*rows, strict=True)))


def torn_guesses(section: SampledSection) -> Guesses:
    """Guess that the section went on, by various lengths, in each of several directions."""
    covariance = np.cov(section.points.T)
    rows = []
    for stretch, count in ((1.2, 8), (1.45, 14), (1.75, 18), (2.1, 20), (2.6, 20)):
        for angle in (np.arange(count) + stretch) * 2 * np.pi / count:
            direction = np.array([np.cos(angle), np.sin(angle)])
            deviation = np.sqrt(direction @ covariance @ direction)
            # Partly along the section's own length, and partly straight out from the tear.
            spread = 0.6 * covariance @ direction / deviation + 0.4 * deviation * direction
            # Lengthening a uniform bar moves its centroid by root 3 deviations for each length.
            centre = 1.7 * (stretch - 1) * spread
            shape = _shapes(covariance + (stretch**2 - 1) * np.outer(spread, spread))
            rows.append((centre, shape, direction, np.percentile(section.points @ direction, 85)))
    return Guesses(*map(np.array, zip(*rows, strict=True)))


def _shapes(covariances: Array) -> Array:
    """Return the maps from a polar image to tissue with these (..., 2, 2) covariances.

    They follow its elongation only in part: that forgives stretching, yet keeps it as a clue.
    """
    variances, axes = np.linalg.eigh(covariances)
    variances = np.maximum(variances, 0.02 * variances.sum(axis=-1, keepdims=True))
    mean = variances.mean(axis=-1, keepdims=True)
    lengths = np.sqrt(2 * mean) * (variances / mean) ** 0.2
    return np.asarray((axes * lengths[..., None, :]) @ axes.mT)


class Bank:
    """The planes across `axis`, tilted a little, or with no axis all planes."""

    def __init__(self, field: Field, axis: int | None, progress: Progress = silent) -> None:
        arrays = cached_arrays(
            f"bank-{field.identity}-{axis}-v2", lambda: _build(field, axis, progress)
        )
        self.frames = torch.tensor(arrays["frames"], device=field.table.device)
        """(planes, 3, 3): the maps from each polar image's (x, y, 1) to cells."""
        self._codes = self.frames.new_tensor(np.array(arrays["codes"]))
        self._components = self.frames.new_tensor(np.array(arrays["components"]))
        self._faces = (1,) if field.mirror_axis is not None else (1, -1)

    def search(
        self, section: SampledSection, guesses: Guesses, count: int, among: Tensor | None = None
    ) -> Tensor:
        """Return the (count, 3, 3) best maps from the section's frame to cells.

        `among` limits the search to the planes with these indices.
        """
        frames = self.frames if among is None else self.frames[among]
        codes = self._codes if among is None else self._codes[:, among]
        queries, constants = (frames.new_tensor(a) for a in _queries(section, guesses))
        # A turned and perhaps mirrored query: at bank angle a, it shows its own angle face*a+roll.
        steps = torch.arange(_ROLLS, device=frames.device)
        turned = torch.cat([(face * steps + steps[:, None]) % _ROLLS for face in self._faces])
        queries = queries[..., turned].transpose(2, 3).flatten(3)
        queries = (queries.flatten(1, 2) @ self._components).unflatten(1, queries.shape[1:3])

        best = []
        for block in codes.split(max(16, 250_000 // queries[0, ..., 0].numel()), dim=1):
            outline, texture = queries.flatten(1, 2) @ block.transpose(1, 2)
            scores = outline.add_(texture.abs_(), alpha=_TEXTURE_WEIGHT)
            scores = scores.view(len(constants), len(turned), -1).add_(constants[:, None, None])
            best.append(scores.amax(dim=0))
        scores = torch.cat(best, dim=1).unflatten(0, (-1, _ROLLS))
        is_peak = (scores >= scores.roll(1, 1)) & (scores >= scores.roll(-1, 1))
        chosen = scores.where(is_peak, -torch.inf).flatten().topk(min(count, int(is_peak.sum())))
        # torch's own `unravel_index` imports sympy, which takes as long as the search.
        places = np.unravel_index(chosen.indices.cpu().numpy(), tuple(scores.shape))
        face, roll, plane = (torch.tensor(each, device=scores.device) for each in places)
        # Finding the winning guess again, for these few, is cheaper than tracking it for all.
        guess, turn = torch.empty_like(plane), face * _ROLLS + roll
        for index in turn.unique():
            own = turn == index
            outline, texture = queries[:, :, index] @ codes[:, plane[own]].transpose(1, 2)
            guess[own] = (outline + _TEXTURE_WEIGHT * texture.abs() + constants[:, None]).argmax(0)

        angle, sign = roll * (2 * torch.pi / _ROLLS), frames.new_tensor(self._faces)[face]
        unturn = torch.stack([angle.cos(), angle.sin(), -sign * angle.sin(), sign * angle.cos()])
        unturn = unturn.T.view(-1, 2, 2) @ frames.new_tensor(np.linalg.inv(guesses.shapes))[guess]
        linear = frames[plane, :, :2] @ unturn
        centres = frames.new_tensor(guesses.centres)[guess, :, None]
        return torch.cat([linear, frames[plane, :, 2:] - linear @ centres], dim=2)

    def near(self, normals: Array, offsets: Array, each: int) -> Tensor:
        """Return the indices of the planes nearest to those given by `normal . cell = offset`."""
        wanted = self.frames.new_tensor(normals)
        tilt = (wanted @ self.frames[..., :2]).square().sum(dim=2) / 2
        gap = self.frames[..., 2] @ wanted.T - self.frames.new_tensor(offsets)
        nearest = (tilt + gap.square()).topk(min(each, len(self.frames)), dim=0, largest=False)
        indices: Tensor = nearest.indices.unique()
        return indices


def bank_of(field: Field, axis: int | None, progress: Progress = silent) -> Bank:
    """Return a field's bank for an axis, building and caching it the first time."""
    banks = _banks.setdefault(field, {})
    if axis not in banks:
        banks[axis] = Bank(field, axis, progress)
    return banks[axis]


_banks: WeakKeyDictionary[Field, dict[int | None, Bank]] = WeakKeyDictionary()


def _queries(section: SampledSection, guesses: Guesses) -> tuple[Array, Array]:
    """Return (2, guesses, rings, rolls) weights of a plane's cover and texture, and constants."""
    points = guesses.centres[:, None, None] + np.einsum("gij,raj->grai", guesses.shapes, _POLAR)
    at = np.moveaxis(section.to_raster(points)[..., ::-1], -1, 0)
    cover, grey, unknown = (
        ndimage.map_coordinates(section.blur(raster, _BLUR), at, order=1)
        for raster in (
            section.cover,
            section.grey * section.cover,
            # Slides are cropped close to the tissue, so only a cut through it hides any.
            (section.unknown & ndimage.maximum_filter(section.solid, 9)).astype("f4"),
        )
    )
    beyond = np.einsum("grai,gi->gra", points, guesses.directions) > guesses.limits[:, None, None]
    seen = np.where(beyond, cover**2, 1 - unknown) * _RING_AREAS
    area = (cover * _RING_AREAS).sum(axis=(1, 2), keepdims=True) + 1e-6
    # For a plane's cover b near 0 or 1, the mismatch (cover - b)^2 is linear in b.
    outline = seen * (2 * cover - 1) / area
    constants = -(seen * cover / area).sum(axis=(1, 2))
    return np.stack([outline, _texture(cover, grey)]), constants


def _texture(cover: Array, grey: Array) -> Array:
    """Return polar images of the variation within the tissue, with unit length."""
    weights = np.square(cover) * np.sqrt(_RING_AREAS)
    tone = np.sqrt(np.maximum(grey, 0) / np.maximum(cover, 0.05))
    total = np.square(weights).sum(axis=(-2, -1), keepdims=True) + 1e-9
    mean = (np.square(weights) * tone).sum(axis=(-2, -1), keepdims=True) / total
    texture = weights * (tone - mean)
    return np.asarray(texture / (np.linalg.norm(texture, axis=(-2, -1), keepdims=True) + 1e-6))


def spread_normals(axis: int | None) -> Array:
    """Spread normals evenly over a hemisphere, or over a cone about an axis."""
    count, lowest = (500, 0.0) if axis is None else (13, np.cos(np.radians(15)))
    height = 1 - (1 - lowest) * np.arange(count) / (count - 0.5)
    turn = np.arange(count) * np.pi * (3 - np.sqrt(5))
    ring = np.sqrt(1 - height**2)
    return np.roll(
        np.column_stack([height, ring * np.cos(turn), ring * np.sin(turn)]), axis or 0, 1
    )


def _build(field: Field, axis: int | None, progress: Progress) -> dict[str, Array]:
    cloud = np.argwhere(field.tissue)
    cloud = cloud[np.random.default_rng(0).integers(len(cloud), size=120_000)].astype(np.float32)
    size = float(np.sqrt(cloud.var(axis=0).sum()))
    spacing = size / (13 if axis is None else 30)
    blur = _BLUR * 0.7 * size / 2
    tissue = field.tissue.astype(np.float32)
    volumes = [
        ndimage.gaussian_filter(ndimage.uniform_filter(volume, 2)[1::2, 1::2, 1::2], blur)
        for volume in (tissue, field.grey() * tissue)
    ]
    frames, images = [], []
    normals = spread_normals(axis)
    for index, normal in enumerate(normals):
        progress(index / len(normals), "Cutting the bank of planes")
        planes = _frames_across(cloud, normal, spacing)
        points = (
            np.einsum("pij,raj->ipra", planes[..., :2], _POLAR) + planes[..., 2].T[..., None, None]
        )
        cover, grey = (ndimage.map_coordinates(v, (points - 0.5) / 2, order=1) for v in volumes)
        frames.append(planes)
        images.append(np.stack([cover, _texture(cover, grey)]).reshape(2, len(planes), -1))
    stack = np.concatenate(images, axis=1).astype(np.float32)
    # The images are smooth, so a few principal components hold them, and the search is that
    # much faster.
    components = np.linalg.eigh(stack.transpose(0, 2, 1) @ stack)[1][..., -_COMPONENTS:]
    return {
        "frames": np.concatenate(frames).astype(np.float32),
        "codes": stack @ components,
        "components": components,
    }


def _frames_across(cloud: Array, normal: Array, spacing: float) -> Array:
    """Return the frame of each slab of the tissue across a normal that holds enough of it."""
    across = np.cross(normal, np.eye(3)[np.abs(normal).argmin()])
    across /= np.linalg.norm(across)
    down = np.cross(normal, across)
    x, y, depth = np.array([across, down, normal], np.float32) @ cloud.T
    slab = ((depth - depth.min()) / spacing).astype(int)
    counts = np.bincount(slab)
    enough = counts > 0.03 * counts.max()
    mean_x, mean_y, mean_depth, xx, xy, yy = (
        np.bincount(slab, values)[enough] / counts[enough]
        for values in (x, y, depth, x * x, x * y, y * y)
    )
    means = np.column_stack([mean_x, mean_y, mean_depth])
    moments = np.array([[xx + 0.5, xy], [xy, yy + 0.5]]).transpose(2, 0, 1)
    shapes = _shapes(moments - means[:, :2, None] * means[:, None, :2])
    return np.dstack([np.column_stack([across, down]) @ shapes, means @ [across, down, normal]])
