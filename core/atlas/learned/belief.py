"""What the CNN believes about one section: a few whole planes, each with a weight and a spread."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from scipy.special import logsumexp

from ...base.types import Array, Mask, Size
from ...geometry.pixels import rotation
from ...geometry.stages import Plane
from ..synthetic.fields import unit_axis
from .network import CELLS, PositionNetwork
from .network_input import CANVAS_RADII, CANVAS_SIDE, Canvas, cell_grid, centre_and_radius, views_of
from .space import BINS, Space, normal_of, upright_turn

_ROLLS = 12
_LEAST_PIXELS = 30
_AGREEMENT = 0.05
"""Answers this close, as a share of the atlas's length, are one answer."""
_LEAST_SPREAD = 0.009
"""Real sections are further off than the network expects from its synthetic ones."""
_UNKNOWN = -12.0
"""The score of a plane that the network knows nothing in favour of."""


@dataclass(frozen=True, eq=False)
class _Answer:
    """A plane from the canvas to the model's µm."""

    matrix: Array
    log_weight: float
    spread_um: float


@dataclass(frozen=True, eq=False)
class Belief:
    """The CNN's answers for a section, the likeliest first. A blank image has none.

    Attributes
    ----------
    planes
        From the section's pixels to the atlas's µm. In a symmetric atlas, each stands for its
        mirror image too.
    weights
        Their probabilities.
    spreads_um
        How far off each is expected to be along its normal.
    """

    planes: tuple[Plane, ...]
    weights: Array
    spreads_um: Array
    _mirror: Array | None = None
    _probes: Array | None = None

    def score(self, planes: Sequence[Plane]) -> Array:
        """Return each plane's log-probability, from -12 to 0 for a sure and exact match.

        It falls with the distance from the answers along their normals, and more slowly with the
        distance within them, so that a plane at the right depth but upside down scores low.
        """
        if not self.planes or not planes:
            return np.full(len(planes), _UNKNOWN)
        depth, sideways = self._gaps(planes)
        closeness = -2 * np.log1p(np.square(depth / self.spreads_um) / 3)
        closeness -= 1.5 * np.log1p(np.square(sideways / (5 * self.spreads_um)) / 3)
        density = self.weights * self.spreads_um.min() / self.spreads_um
        return np.asarray(np.logaddexp(logsumexp(closeness, axis=-1, b=density).max(0), _UNKNOWN))

    def _gaps(self, planes: Sequence[Plane]) -> tuple[Array, Array]:
        """Return RMS distances along and across each answer's normal: (sides, planes, answers)."""
        asked = np.array([[plane.array() @ self._probes for plane in planes]])
        if self._mirror is not None:
            asked = np.concatenate([asked, self._mirror[:, :3] @ asked + self._mirror[:, 3:]])
        gaps = asked[:, :, None] - [plane.array() @ self._probes for plane in self.planes]
        along = np.einsum("spaik,ai->spak", gaps, [plane.normal() for plane in self.planes])
        depth, total = np.square(along).mean(axis=-1), np.square(gaps).sum(axis=-2).mean(axis=-1)
        return np.sqrt(depth), np.sqrt(np.maximum(total - depth, 0))


def belief_about(
    network: PositionNetwork, space: Space, to_atlas: Array, grey: Array, mask: Mask, size: Size
) -> Belief:
    """Look at a section at every roll and from both faces, then again where it seemed upright."""
    framed = _frame(grey, mask, size)
    if framed is None:
        return Belief((), np.empty(0), np.empty(0))
    canvas, from_pixels = framed
    rolls = [rotation(2 * np.pi * (i / _ROLLS)) for i in range(_ROLLS)]
    # The second face's rolls fall between the first's, since a symmetric atlas allows both.
    turns = rolls + [roll @ rotation(np.pi / _ROLLS) * (-1, 1) for roll in rolls]
    probes = canvas.frame(np.eye(2)) @ np.array([[1, -1, 0, 0], [0, 0, 1, -1], [1.75] * 4]) / 1.75
    probes = np.vstack([probes, np.ones(4)])
    answers = _answers(network, space, canvas, turns)
    closer_looks = [
        upright_turn(matrix) @ rotation(roll) * zoom
        for rank, best in enumerate(_merge(answers, space, probes)[:2])
        for matrix in (best.matrix, space.mirror(best.matrix))
        for roll, zoom in ((0, 1), (0.12, 0.95), (-0.12, 1.05))[: 1 if rank else 3]
    ]
    answers = _merge(answers + _answers(network, space, canvas, closer_looks), space, probes)
    if not answers:
        return Belief((), np.empty(0), np.empty(0))

    linear, shift = to_atlas[:, :3], to_atlas[:, 3]
    log_weights = np.array([answer.log_weight for answer in answers])
    spreads = np.hypot([answer.spread_um for answer in answers], _LEAST_SPREAD * space.length_um)
    mirror = None
    if space.mirror_axis is not None:
        flip = linear * np.where(np.arange(3) == space.mirror_axis, -1, 1) @ np.linalg.inv(linear)
        fixed = shift + linear[:, space.mirror_axis] * space.mirror_um
        mirror = np.column_stack([flip, fixed - flip @ fixed])
    return Belief(
        tuple(
            Plane.of((linear @ a.matrix + np.outer(shift, (0, 0, 1))) @ from_pixels)
            for a in answers
        ),
        np.exp(log_weights - logsumexp(log_weights)),
        spreads * abs(np.linalg.det(linear)) ** (1 / 3),
        mirror,
        np.linalg.solve(from_pixels, probes),
    )


def _frame(grey: Array, mask: Mask, size: Size) -> tuple[Canvas, Array] | None:
    """Return the section on a canvas, and the 3 x 3 map to it from the pixels of `size`."""
    if mask.sum() < _LEAST_PIXELS:
        return None
    centre, radius = centre_and_radius(mask, np.arange(mask.shape[1]), np.arange(mask.shape[0]))
    reach = CANVAS_RADII * radius
    x, y = np.meshgrid(*(middle + unit_axis(CANVAS_SIDE) * reach for middle in centre))
    smoothing = 0.45 * np.sqrt(max((2 * reach / CANVAS_SIDE) ** 2 - 1, 0))
    small_grey, small_mask = (
        ndimage.map_coordinates(ndimage.gaussian_filter(image, smoothing), (y, x), order=1)
        for image in (np.maximum(grey, 0).astype(np.float32), mask.astype(np.float32))
    )
    if (small_mask > 0.5).sum() < _LEAST_PIXELS:
        return None
    scale = np.divide(mask.shape[::-1], size)
    from_pixels = np.diag([*scale / reach, 1])
    from_pixels[:2, 2] = ((scale - 1) / 2 - centre) / reach
    return Canvas.of(small_grey, small_mask > 0.5), from_pixels


@torch.inference_mode()
def _answers(
    network: PositionNetwork, space: Space, canvas: Canvas, turns: list[Array]
) -> list[_Answer]:
    """Fit a plane to what the network says of each view."""
    if not turns:
        return []
    device = network.place.device
    frames = np.array([canvas.frame(turn) for turn in turns], np.float32)
    images = torch.from_numpy(canvas.channels).to(device).expand(len(turns), -1, -1, -1)
    views, cells = views_of(images, torch.from_numpy(frames).to(device))
    positions, upright = network(views, cells)
    chosen = cells.reshape(-1, CELLS**2).cpu().numpy()
    by_view = np.split(positions.softmax(dim=-1).cpu().numpy(), chosen.sum(axis=1).cumsum()[:-1])
    answers = []
    for frame, used, chances, logit in zip(frames, chosen, by_view, upright.tolist(), strict=True):
        if len(chances) < 4 or logit < upright.max() - 9:
            continue
        places = np.column_stack([cell_grid()[used] @ frame.T, np.ones(len(chances))])
        fit, log_chance, spread = _fit_plane(places, chances)
        matrix = fit * space.bin_um[:, None] + np.outer(space.low_um, (0, 0, 1))
        if np.cross(matrix[:, 0], matrix[:, 1]).any():
            spread_um = float(np.linalg.norm(normal_of(matrix) * spread * space.bin_um))
            answers.append(_Answer(matrix, log_chance - np.logaddexp(0, -logit), spread_um))
    return answers


def _fit_plane(places: Array, chances: Array) -> tuple[Array, float, Array]:
    """Fit bins as a linear function of place, each cell pulling towards its nearest peak.

    Return the 3 x 3 fit, a cell's mean log-probability at it, and the spread along each axis.
    """
    bins = np.arange(BINS, dtype=np.float32)
    expected = ndimage.uniform_filter1d(chances, 5, mode="constant").argmax(axis=-1).astype("f4")
    for width in (8, 6, 4, 4):
        window = chances / (1 + np.square((bins - expected[..., None]) / width)) ** 2
        mass = window.sum(axis=-1)
        means = window @ bins / mass
        variances = (window * np.square(bins - means[..., None])).sum(axis=-1) / mass
        weighted = places.T * (mass / (variances + 0.5)).T[:, None]
        normal = weighted @ places + 1e-6 * np.eye(3)
        fit = np.linalg.solve(normal, weighted @ means.T[..., None])[..., 0]
        expected = (places @ fit.T).astype(np.float32)
    misses = np.abs(bins - expected[..., None])
    near = (chances / (1 + np.square(misses)) ** 2).sum(axis=-1)
    spread = (chances * np.minimum(misses, 8)).sum(axis=-1).mean(axis=0)
    return fit, float(np.log(near + 1e-4).sum(axis=1).mean()), spread


def _merge(answers: list[_Answer], space: Space, probes: Array) -> list[_Answer]:
    """Average the answers that agree. Return those that matter, the likeliest first."""
    pending = sorted(answers, key=lambda answer: -answer.log_weight)
    merged = []
    while pending:
        target = pending[0].matrix
        group, others = [], []
        for answer in pending:
            sides = (answer.matrix, space.mirror(answer.matrix))
            gaps = [np.linalg.norm((side - target) @ probes) / 2 for side in sides]
            if min(gaps) < _AGREEMENT * space.length_um:
                group.append(_Answer(sides[np.argmin(gaps)], answer.log_weight, answer.spread_um))
            else:
                others.append(answer)
        logs = np.array([answer.log_weight for answer in group])
        shares = np.exp(logs - logsumexp(logs))
        matrix = np.tensordot(shares, [answer.matrix for answer in group], 1)
        spread = float(shares @ [answer.spread_um for answer in group])
        merged.append(_Answer(matrix, float(logsumexp(logs)), spread))
        pending = others
    merged.sort(key=lambda answer: -answer.log_weight)
    return [answer for answer in merged[:4] if answer.log_weight > merged[0].log_weight - 9]
