"""Processor time and peak memory with large atlases and a million points. Linux only.

    python -m benchmarks.atlas_load [--emap]

Each job runs in a new process with an empty cache folder. `--emap` adds a synthetic volume the
size of EMAP's largest, which needs 6 GB of disk.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nibabel
import numpy as np
import psutil

from registra.core.geometry.fuzzy import FuzzyWarp, Rules
from registra.core.geometry.pixels import pixel_grid
from registra.core.io.atlases import link_to, open_atlas
from registra.core.io.tables.csv_writing import write_csv
from registra.core.project.imported_alignments import read_alignment
from registra.core.project.project import Project
from registra.core.project.storage import save_project

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
ALLEN = DATA / "atlases" / "allen-25um-nrrd"
POINTS = 1_000_000
EMAP_SHAPE = (700, 850, 1000)

OPEN = "import sys; from registra.core.io.atlases import open_atlas; open_atlas(sys.argv[1])"
READ_NRRD = "import sys, nrrd; [nrrd.read(path) for path in sys.argv[1:]]"
COPY_CSV = (
    "import sys, csv; csv.writer(open(sys.argv[2], 'w')).writerows(csv.reader(open(sys.argv[1])))"
)


def main() -> None:
    """Print a table of the jobs."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--emap", action="store_true")
    with_emap = parser.parse_args().emap
    print("| Job | CPU s | Peak MB | Peak MB, without mapped files |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["REGISTRA_CACHE"] = str(folder / "cache")
        measure("pynrrd reading the 25 µm atlas", "-c", READ_NRRD, *ALLEN.glob("*.nrrd"))
        measure("Opening it the first time", "-c", OPEN, ALLEN)
        measure("Opening it again, in a new process", "-c", OPEN, ALLEN)
        points, out = write_study(folder), folder / "out.csv"
        measure(
            "Mapping a million points",
            "-m",
            "registra.app",
            "map-points",
            folder,
            points,
            "--out",
            out,
        )
        measure("Python's csv module copying that output", "-c", COPY_CSV, out, folder / "copy.csv")
        if with_emap:
            measure("Opening 1.2 GB of labels the first time", "-c", OPEN, write_labels(folder))
            measure("Opening them again, in a new process", "-c", OPEN, folder / "anatomy.nii")


def measure(job: str, *arguments: str | Path) -> None:
    """Run Python with these arguments, and print its row."""
    child = subprocess.Popen(
        [sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    watched, peak, private = psutil.Process(child.pid), 0, 0
    while True:
        finished, status, usage = os.wait4(child.pid, os.WNOHANG)
        if finished:
            break
        memory = watched.memory_info()
        peak, private = max(peak, memory.rss), max(private, memory.rss - memory.shared)
        time.sleep(0.02)
    if status:
        raise SystemExit(f"{job} failed.")
    seconds = usage.ru_utime + usage.ru_stime
    print(f"| {job} | {seconds:.1f} | {peak >> 20} | {private >> 20} |", flush=True)


def write_study(folder: Path) -> Path:
    """Save a project of 35 warped sections, and return a table of points spread over them."""
    atlas = open_atlas(ALLEN)
    sections = read_alignment(DATA / "sections" / "references" / "immunostain.json", atlas)
    grid = pixel_grid((1024, 670), (20, 20)).reshape(-1, 2)
    warp = FuzzyWarp.fit(Rules.covering(grid, 30), grid, grid + 8 * np.sin(grid[:, ::-1] / 99), 0.1)
    warped = [
        section.replace(manual=section.manual.replace(stages=(warp, section.manual.plane)))
        for section in sections
        if section.manual
    ]
    save_project(Project(atlas=link_to(atlas), sections=tuple(warped)), folder / "project.registra")
    xy = np.random.default_rng(0).uniform((200, 100), (800, 600), (POINTS, 2)).round(2)
    rows = ((sections[i % len(sections)].source.path.name, *point) for i, point in enumerate(xy))
    write_csv(folder / "points.csv", ["file", "x", "y"], rows)
    return folder / "points.csv"


def write_labels(folder: Path) -> Path:
    """Write the shared EMAP model, enlarged to 1.19 GB of 16-bit labels."""
    labels = open_atlas(DATA / "atlases" / "emap-ema146").labels
    assert labels is not None
    x, y, z = (
        np.arange(new) * old // new for new, old in zip(EMAP_SHAPE, labels.shape, strict=True)
    )
    header = nibabel.Nifti1Header()
    header.set_data_shape(EMAP_SHAPE)
    header.set_data_dtype(np.uint16)
    with (folder / "anatomy.nii").open("wb") as file:
        header.write_to(file)
        for plane in z:
            file.write(labels[..., plane][np.ix_(x, y)].tobytes("F"))
    return folder / "anatomy.nii"


if __name__ == "__main__":
    main()
