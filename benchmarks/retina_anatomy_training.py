"""Trains the network that finds the fovea and the disc, on one core.

python -m benchmarks.retina_anatomy_training WEIGHTS [--steps N]

If it is stopped, the same command goes on from the step noted beside WEIGHTS.
"""

import argparse
import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import torch

from registra.core.base.atomic import write_atomically
from registra.core.base.compute import one_thread
from registra.core.geometry.pixels import scaled_size
from registra.core.geometry.resampling import resize_image
from registra.core.io.images import Picture, open_image
from registra.core.retina.fovea.disguises import Source, halved_layers
from registra.core.retina.fovea.network import AnatomyNetwork, decode_weights, encode_weights
from registra.core.retina.fovea.patterns import draw_decoy
from registra.core.retina.fovea.training import train_steps
from registra.core.retina.images.field import field_mask
from registra.core.retina.vessels.segmentation import dark_vessels, shipped_network

from .retina_cases import DATA, OUT

_KEPT = OUT / "anatomy-sources"
_VESSEL_ZOOM = 0.6  # tiles are coarser still, and it takes a third of the time
_HRF_PLACES = Path(__file__).with_name("retina_anatomy_hrf.csv")
_HRF_SIDE = 780
_DECOYS = 24
_DECOY_SIDE = 512
_SAVE_EVERY = 20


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
        Photograph(DATA / "anatomy" / "images" / row["file"], *_places(row))
        for index, row in enumerate(rows)
        if part == ("test" if index % 5 == 0 else "limits" if index % 10 == 1 else "training")
    ]


def make_source(
    name: str, picture: Picture, fovea: complex, disc: complex, is_retina: bool = True
) -> Source:
    """Give a picture a field and a vessel map, and keep them for the next run."""
    kept = _KEPT / f"{name}.npy"
    if not kept.exists():
        pixels = np.atleast_3d(picture.read())
        colours, field = np.broadcast_to(pixels, (*pixels.shape[:2], 3)), field_mask(pixels)
        small = scaled_size(picture.size, _VESSEL_ZOOM)
        green, inside = resize_image(colours[..., 1], small), resize_image(field, small) > 0.9
        vessels = resize_image(dark_vessels(green, inside, shipped_network()), picture.size)
        _KEPT.mkdir(parents=True, exist_ok=True)
        np.save(kept, halved_layers(colours, field, vessels))
    return Source.of(np.load(kept), fovea, disc, is_retina)


def make_densely_traced_sources() -> Iterator[Source]:
    """Yield HRF's photographs, whose authors traced the thin vessels that point to the fovea.

    Their foveas and discs are model-labelled: an earlier state of this network found them.
    """
    folder = DATA / "vessels" / "hrf"
    for row in csv.DictReader(_HRF_PLACES.read_text(encoding="utf-8").splitlines()):
        picture = open_image(folder / "images" / row["file"])
        size = scaled_size(picture.size, _HRF_SIDE / picture.size[0])
        kept = _KEPT / f"hrf-{row['file']}.npy"
        if not kept.exists():
            colours = picture.read(max_side=_HRF_SIDE)
            traced = open_image(folder / "labels" / Path(row["file"]).with_suffix(".png")).read()
            # The vessel network draws a thin vessel wider than it is.
            vessels = (1.7 * resize_image(np.atleast_3d(traced)[..., 0], size)).clip(0, 1)
            np.save(kept, halved_layers(colours, field_mask(colours), vessels))
        places = (place + 0.5 + 0.5j for place in _places(row))
        fovea, disc = (place * size[0] / picture.size[0] - 0.5 - 0.5j for place in places)
        yield Source.of(np.load(kept), fovea, disc)


def _places(row: dict[str, str]) -> tuple[complex, complex]:
    fovea, disc = (
        complex(float(row[f"{at}_x"]), float(row[f"{at}_y"])) for at in ("fovea", "disc")
    )
    return fovea, disc


def make_training_sources() -> list[Source]:
    """Return the training photographs, and synthetic pictures that are no retina."""
    sources = [
        make_source(each.path.stem, open_image(each.path), each.fovea, each.disc)
        for each in list_photographs("training")
    ]
    sources += 2 * [*make_densely_traced_sources()]
    ends = _DECOY_SIDE * (0.4 + 0.5j), _DECOY_SIDE * (0.75 + 0.5j)
    for seed in range(_DECOYS):
        decoy = Picture.of_array(draw_decoy(np.random.default_rng(seed), _DECOY_SIDE))
        sources.append(make_source(f"decoy-{seed}", decoy, *ends, is_retina=False))
    return sources


@one_thread()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path)
    parser.add_argument("--steps", type=int, default=4000)
    options = parser.parse_args()
    counter = options.weights.with_suffix(".steps")
    done = int(counter.read_text()) if counter.exists() else 0
    torch.manual_seed(0)
    network = decode_weights(options.weights.read_bytes()) if done else AnatomyNetwork()
    losses = []
    training = train_steps(network, make_training_sources(), range(done, options.steps))
    for step, loss in enumerate(training, done + 1):
        losses.append(loss)
        if step % _SAVE_EVERY == 0 or step == options.steps:
            write_atomically(options.weights, encode_weights(network))
            counter.write_text(str(step))
            print(f"Step {step}: loss {np.mean(losses[-100:]):.3f}", flush=True)


if __name__ == "__main__":
    main()
