"""Trains the cell network on ../shared/data/cells.

python -m benchmarks.cells_training all|split OUT SECONDS FIRST_RATE LAST_RATE SEED [START_FROM]

`split` leaves out the fields on which cells_accuracy.py tests.
"""

import sys
from pathlib import Path

import numpy as np

from registra.core.atlas.cells.training import train_network
from registra.core.atlas.cells.training_examples import Field

from .cells_data import SETS, Labelled, brightened, read_fields

_DIAMETER_RANGE = {"cfos": (0.88, 1.18), "parvalbumin": (0.68, 1.35), "nuclei": (0.72, 1.4)}
"""Users know the diameter only roughly."""


def _field(kind: str, labelled: Labelled) -> Field:
    # The experts' disagreement tells the network which cells are marginal.
    share = 1 if labelled.consensus is None else 0.3 * bool(labelled.experts)
    marks = [(share / len(labelled.experts), xy) for xy in labelled.experts.values()]
    if labelled.consensus is not None:
        marks.append((1 - share, labelled.consensus))
    least, most = np.multiply(_DIAMETER_RANGE[kind], labelled.diameter_px)
    return Field(brightened(labelled), (least, most), marks)


def main(which: str, out: str, seconds: str, first: str, last: str, seed: str, *start: str) -> None:
    """Train, and write the weights."""
    keeps_all = {"all": True, "split": False}[which]
    fields = {
        kind: [
            _field(kind, each) for each in read_fields(kind) if keeps_all or not each.is_left_out
        ]
        for kind in SETS
    }
    before = Path(start[0]).read_bytes() if start else None
    rates = (float(first), float(last))
    weights, losses = train_network(fields, float(seconds), rates, int(seed), before)
    Path(out).write_bytes(weights)
    means = [f"{part.mean():.3f}" for part in np.array_split(losses, min(8, len(losses)))]
    print(f"{len(losses)} steps. Loss: {' '.join(means)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
