"""Trains the network that finds the fovea and the disc, on one core.

python -m benchmarks.retina_anatomy_training WEIGHTS [--steps N] [--seed N] [--start-from WEIGHTS]
"""

import argparse
import csv
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from registra.core.compute import one_thread
from registra.core.geometry.resampling import resized
from registra.core.io.images import Picture, open_image
from registra.core.retina.fovea.disguises import Source
from registra.core.retina.fovea.network import AnatomyNetwork, decode_weights, encode_weights
from registra.core.retina.fovea.patterns import draw_decoy
from registra.core.retina.fovea.training import train_network
from registra.core.retina.vessels import vessel_network
from registra.core.retina.views import View

from .retina_cases import DATA

_DECOYS = 40
_DECOY_SIDE = 512
_SAVE_EVERY = 250


@dataclass(frozen=True)
class Photograph:
    """A photograph of IDRiD, with its authors' fovea and disc as x + iy."""

    path: Path
    fovea: complex
    disc: complex


def list_photographs(part: Literal["training", "limits", "test"]) -> list[Photograph]:
    """Return one part. By name, every fifth is for the test and every tenth for choosing limits."""
    with (DATA / "anatomy" / "labels.csv").open(encoding="utf-8") as table:
        rows = sorted(csv.DictReader(table), key=lambda row: row["file"])
    return [
        Photograph(
            DATA / "anatomy" / "images" / row["file"],
            *(complex(float(row[f"{at}_x"]), float(row[f"{at}_y"])) for at in ("fovea", "disc")),
        )
        for index, row in enumerate(rows)
        if part == ("test" if index % 5 == 0 else "limits" if index % 10 == 1 else "training")
    ]


@one_thread()
def make_source(picture: Picture, fovea: complex, disc: complex, is_retina: bool = True) -> Source:
    """Give a picture the field and the vessel map that a registration would."""
    view = View.of_picture(picture, vessel_network())
    field, vessels = (resized(layer, picture.size) for layer in (view.field, view.probability))
    colours = np.broadcast_to(picture.read(), (*field.shape, 3))
    return Source.of(colours, field > 0.9, vessels, fovea, disc, is_retina)


def make_training_sources() -> list[Source]:
    """Return the training photographs, and synthetic pictures that are no retina."""
    sources = [
        make_source(open_image(photograph.path), photograph.fovea, photograph.disc)
        for photograph in list_photographs("training")
    ]
    rng = np.random.default_rng(0)
    ends = _DECOY_SIDE * (0.4 + 0.5j), _DECOY_SIDE * (0.75 + 0.5j)
    decoys = (Picture.of_array(draw_decoy(rng, _DECOY_SIDE)) for _ in range(_DECOYS))
    return sources + [make_source(decoy, *ends, is_retina=False) for decoy in decoys]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path)
    parser.add_argument("--steps", type=int, default=12_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--start-from", type=Path)
    options = parser.parse_args()
    losses = []

    def save(step: int, loss: float, network: AnatomyNetwork) -> None:
        losses.append(loss)
        if step % _SAVE_EVERY == 0 or step == options.steps:
            options.weights.write_bytes(encode_weights(network))
            print(f"Step {step}: loss {np.mean(losses[-_SAVE_EVERY:]):.3f}", flush=True)

    start = decode_weights(options.start_from.read_bytes()) if options.start_from else None
    train_network(make_training_sources(), options.steps, options.seed, start, save)


if __name__ == "__main__":
    main()
