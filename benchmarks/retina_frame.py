"""An eye's one frame: loops on real pictures, and `batch` on a synthetic study.

python -m benchmarks.retina_frame loops
python -m benchmarks.retina_frame batch [--subjects 100]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from skimage import data, transform

from registra.core import api
from registra.core.geometry.pixels import pixel_grid
from registra.core.project.eye import Eye
from registra.core.workflows.visits.pictures import register_on

from .retina_cases import DATA

_ONE_EYE = (32, 34, 38)


def loops(folder: Path) -> None:
    """Join one eye's six real pictures, and check the tree in three ways."""
    pairs = DATA / "retina" / "landmark-pairs"
    rows = [
        {"image": pairs / f"{number}_{part}.png", "subject": "S", "eye": "right", "visit": number}
        for number in _ONE_EYE
        for part in ("source", "fundus")
    ]
    pd.DataFrame(rows).to_csv(folder / "images.csv", index=False)
    project = api.batch(folder / "images.csv", folder / "out").project
    frame, images = project.frame_of(project.eyes[0]), project.with_shared_facts().eyes
    print("Statuses:", *(image.verdict().status for image in images))

    def middle(image: Eye) -> np.ndarray:
        assert image.size
        return np.asarray((pixel_grid(image.size, (7, 7)).reshape(-1, 2) + image.size) / 3)

    misses = []
    for first, *others in combinations(images, 3):
        points = middle(first)
        for start, end in zip([first, *others], [*others, first], strict=True):
            points = frame.carry(points, start.own_key, end.own_key)
        misses.append(np.linalg.norm(points - middle(first), axis=1).max())
    print(f"Round {len(misses)} loops through the tree: at most {max(misses):.2g} px")

    gaps = []
    for first, second in combinations(images, 2):
        direct = register_on(first.alone(), second.source, lambda *_: None).map(middle(first))
        carried = frame.carry(middle(first), first.own_key, second.own_key)
        gaps.append(np.linalg.norm(direct - carried, axis=1))
    print(
        f"Out by a registration of its own and back through the tree, for {len(gaps)} pairs: "
        f"median {np.median(gaps):.2f} px, at most {np.max(gaps):.2f}"
    )

    for number, source, fundus in zip(_ONE_EYE, images[::2], images[1::2], strict=True):
        marks = pd.read_csv(pairs / f"{number}.csv")
        carried = frame.carry(marks[["x", "y"]], source.own_key, fundus.own_key)
        errors = np.linalg.norm(carried - marks[["reference_x", "reference_y"]], axis=1)
        print(f"Pair {number}, against the data set's landmarks: {errors.mean():.2f} px")


def batch(folder: Path, subjects: int) -> None:
    """Time `batch` for a tenth of the subjects and for all, then again, then with a new visit."""
    pixels, rng = data.retina()[::2, ::2], np.random.default_rng(0)

    def row(subject: int, visit: int) -> dict[str, object]:
        name = f"{subject}-{visit}.jpg"
        move = transform.SimilarityTransform(
            scale=rng.uniform(0.95, 1.05),
            rotation=rng.normal(0, 0.04),
            translation=rng.normal(0, 12, 2),
        )
        moved = transform.warp(pixels, move, preserve_range=True)
        Image.fromarray(moved.astype(np.uint8)).save(folder / name, quality=92)
        return {"image": name, "subject": subject, "eye": "left", "visit": visit}

    rows = [row(subject, visit) for subject in range(subjects) for visit in (1, 2)]
    later = [row(subject, 3) for subject in range(subjects // 10)]
    for label, listed, out in (
        ("A tenth", rows[: len(rows) // 10], "few"),
        ("All", rows, "all"),
        ("All again", rows, "all"),
        ("A new visit for a tenth", rows + later, "all"),
    ):
        pd.DataFrame(listed).to_csv(folder / "images.csv", index=False)
        command = [sys.executable, "-m", "registra.app", "batch", str(folder / "images.csv")]
        process = subprocess.Popen(
            [*command, "--out", str(folder / out)], stderr=subprocess.DEVNULL
        )
        usage = os.wait4(process.pid, 0)[2]
        seconds, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
        print(
            f"{label}: {len(listed)} pictures, {seconds:.0f} CPU-s, {megabytes:.0f} MB", flush=True
        )


def main() -> None:
    """Run the benchmark that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["loops", "batch"])
    parser.add_argument("--subjects", type=int, default=100)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        loops(Path(folder)) if options.part == "loops" else batch(Path(folder), options.subjects)


if __name__ == "__main__":
    main()
