"""Dice of the vessel maps, on images that the network was not trained on.

python -m benchmarks.retina_vessels [WEIGHTS]
"""

import sys
from pathlib import Path

import numpy as np

from registra.core.io.images import open_image
from registra.core.io.vessel_weights import open_vessel_network
from registra.core.retina.vessels.segmentation import segment_vessels
from registra.core.workflows.vessel_training import read_label

from .retina_cases import DATA, held_out_photographs


def main() -> None:
    network = open_vessel_network(Path(sys.argv[1]) if len(sys.argv) > 1 else None)
    sets = {
        name: [
            (path, path.parents[1] / "labels" / f"{path.stem}.png")
            for path in held_out_photographs()
            if path.parents[1].name == name
        ]
        for name in ("fives", "hrf")
    }
    macula = DATA / "retina" / "macula-6mm"
    sets["macula-6mm's angiogram"] = [(macula / "angiogram.png", macula / "vessel_mask.png")]
    print("| Images | Count | Mean Dice | Median | Worst |\n|---|---|---|---|---|")
    for name, pairs in sets.items():
        scores = []
        for image, label in pairs:
            found, truth = segment_vessels(open_image(image).read(), network), read_label(label)
            scores.append(2 * (found & truth).sum() / (found.sum() + truth.sum()))
        figures = " | ".join(f"{f(scores):.3f}" for f in (np.mean, np.median, np.min))
        print(f"| {name} | {len(scores)} | {figures} |")


if __name__ == "__main__":
    main()
