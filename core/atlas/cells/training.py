"""Trains the cell network."""

import time
from collections import deque
from collections.abc import Mapping, Sequence

import numpy as np
import safetensors.torch
import torch
from torch.nn import functional

from ...base.compute import one_thread
from ...base.types import Array
from ..learned.optimiser import Muon
from .network import CellNet
from .training_examples import Example, Field, draw_field, vary_field

_CROP = 64
_CROPS_BY_SET = {"cfos": 10, "parvalbumin": 5, "nuclei": 2, "synthetic": 3}
_KEPT_EXAMPLES = 60
_STEPS_PER_EXAMPLE = 3
_WARM_UP_STEPS = 30
_MUON_RATE = 3


@one_thread()
def train_network(
    fields: Mapping[str, Sequence[Field]],
    seconds: float,
    rates: tuple[float, float],
    seed: int = 0,
    start_from: bytes | None = None,
) -> tuple[bytes, list[float]]:
    """Train with a rate that goes from the first of `rates` to the last. Return weights and losses.

    `fields` has the labelled sets by name: `cfos`, `parvalbumin` and `nuclei`.
    """
    start = time.monotonic()
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    network = CellNet()
    if start_from:
        network.load_state_dict(safetensors.torch.load(start_from))
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    kernels = [each for each in network.parameters() if each.ndim == 4][:-1]
    others = [each for each in network.parameters() if all(each is not one for one in kernels)]
    optimiser = torch.optim.Adam(others, betas=(0.9, 0.98), fused=True)
    muon = Muon(kernels, torch.float32)
    kinds = [kind for kind, crops in _CROPS_BY_SET.items() for _ in range(crops)]
    examples: dict[str, deque[Example]] = {kind: deque(maxlen=_KEPT_EXAMPLES) for kind in kinds}

    def add_example(kind: str) -> None:
        if kind == "synthetic":
            examples[kind].append(draw_field(rng))
        else:
            examples[kind].append(
                vary_field(fields[kind][int(rng.integers(len(fields[kind])))], rng)
            )

    for kind in kinds * 3:
        add_example(kind)
    losses: list[float] = []
    while (done := (time.monotonic() - start) / seconds) < 1 or not losses:
        rate = float(np.interp(done, (0, 1), rates)) * min((len(losses) + 1) / _WARM_UP_STEPS, 1)
        if len(losses) % _STEPS_PER_EXAMPLE == 0:
            add_example(str(rng.choice(kinds)))
        chosen = [examples[kind][rng.integers(len(examples[kind]))] for kind in kinds]
        batch = torch.from_numpy(np.stack([_crop(example, rng) for example in chosen]))
        loss = 30 * functional.binary_cross_entropy_with_logits(network(batch[:, :2]), batch[:, 2])
        network.zero_grad()
        loss.backward()
        optimiser.param_groups[0]["lr"] = rate
        optimiser.step()
        muon.step(_MUON_RATE * rate)
        losses.append(loss.item())
    tensors = {name: value.contiguous() for name, value in network.state_dict().items()}
    return safetensors.torch.save(tensors), losses


def _crop(example: Example, rng: np.random.Generator) -> Array:
    """Return a random square of an example, turned and mirrored, often near a cell or decoy."""
    shape = np.array(example.planes.shape[1:])
    middle = rng.integers(shape)
    places = example.centres if rng.random() < 0.75 else example.decoys
    if len(places) and rng.random() < 0.8:
        middle = places[rng.integers(len(places))] + rng.integers(-26, 27, 2)
    top, left = np.clip(middle - _CROP // 2, 0, np.maximum(shape - _CROP, 0))
    crop = example.planes[:, top : top + _CROP, left : left + _CROP]
    if crop.shape[1:] != (_CROP, _CROP):
        crop = np.pad(crop, [(0, 0), *((0, _CROP - side) for side in crop.shape[1:])])
    crop = np.rot90(crop, int(rng.integers(4)), (1, 2))
    return crop[:, ::-1] if rng.random() < 0.5 else crop
