"""Regenerate the atlas paper's Tables I, IV and V and its figures, on any labelled atlas.

    python -m benchmarks.atlas_paper ../shared/data/atlases/emap-ema146

It writes tables.md and three figures to a folder under benchmarks/out/atlas_paper.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from registra.core.base.errors import RegistraError
from registra.core.io.atlases import open_atlas

from . import report
from .dataset import Slicer
from .experiment import Experiment, Sizes


def regenerate(slicer: Slicer, sizes: Sizes, out: Path) -> str:
    """Run the experiment, write its files, and return its tables."""
    experiment = Experiment(slicer.random_cuts(sizes.planes, np.random.default_rng(0)), sizes)
    found = experiment.run()
    similarity = report.similarity_by_distance(slicer, experiment.test)
    tables = report.tables(slicer, sizes, experiment.results, similarity)
    out.mkdir(parents=True, exist_ok=True)
    (out / "tables.md").write_text(tables, "utf-8")
    report.draw_similarity(similarity, out / "ssim.png")
    report.draw_learning_curves(experiment.results, out / "learning.png")
    queries = experiment.queries[:, 0].numpy()
    report.draw_gallery(slicer, queries, experiment.test.poses, found, out / "gallery.png")
    return tables


def main() -> None:
    """Run from the command line."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("atlas", nargs="+", help="an installed name, a folder or a volume")
    for name, default in vars(Sizes()).items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=int, default=default)
    arguments = vars(parser.parse_args())
    atlases, sizes = arguments.pop("atlas"), Sizes(**arguments)
    for name in atlases:
        started = time.process_time()
        try:
            slicer = Slicer(open_atlas(name), sizes.structures)
        except RegistraError as error:
            parser.error(str(error))
        out = Path(__file__).resolve().parents[1] / "out" / "atlas_paper" / slicer.atlas.name
        print(regenerate(slicer, sizes, out))
        print(f"Written to {out} in {time.process_time() - started:.0f} CPU-seconds.\n", flush=True)


if __name__ == "__main__":
    main()
