"""How often a section keeps `ok` after one landmark, right or wrong.

Run `python -m benchmarks.atlas_landmarks`. The sections are six of each real stain in the Allen
atlas, and the synthetic embryo's. A real section's automatic placement stands in for the truth.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from registra.core.analysis.section_tissue import section_tissue
from registra.core.atlas.volume import Atlas
from registra.core.data.source import Source
from registra.core.geometry.landmarks import Landmark, bend_through
from registra.core.io.atlases import open_atlas
from registra.core.project.section import Section
from registra.core.workflows.example_atlas import write_example
from registra.core.workflows.sections import judge_section, place

from .atlas_cases import REAL_SETS, real_sections

_ROOT = Path(__file__).resolve().parents[1]
CASES = {
    # The µm by which the automatic placement is bent wrong at the spot, and the landmark's error.
    "right": (0, 0),
    "nudged by 100 µm": (0, 100),
    "mends 500 µm": (500, 0),
    "300 µm wrong": (0, 300),
    "500 µm wrong": (0, 500),
    "500 µm wrong, on a spot already 500 µm wrong": (500, 500),
}


def with_one_landmark(
    section: Section, rng: np.random.Generator, spots: int
) -> Iterator[tuple[str, Section]]:
    """Yield each of the `CASES` at random spots of a placed section's tissue."""
    tissue, automatic = section_tissue(section), section.automatic
    assert automatic and automatic.transform
    truth = automatic.transform
    axes = np.linalg.qr(truth.plane.array()[:, :2])[0]
    for pixel in rng.choice(np.argwhere(tissue.mask)[:, ::-1], spots):
        source = tissue.from_full.backward(pixel[None].astype(float))[0]
        for name, errors in CASES.items():
            # At least a quarter turn apart, so that the landmark is no mere nudge of the bend.
            angles = rng.uniform(0, 2 * np.pi) + np.array([0, rng.uniform(0.5, 1.5) * np.pi])
            targets = (
                truth(source) + (axes @ ([np.cos(angles), np.sin(angles)] * np.array(errors))).T
            )
            bend, pair = (Landmark(source=source.tolist(), target=t) for t in targets.tolist())
            bent = automatic.replace(transform=bend_through(truth, [bend], tissue.size))
            yield name, section.replace(automatic=bent, landmarks=[pair])


def rates(name: str, sections: list[Section], atlas: Atlas, spots: int, seed: int) -> str:
    """Return a table's row: how many of each case stay `ok`, among the sections that were."""
    rng = np.random.default_rng(seed)
    trusted = [section for section in sections if section.verdict().status == "ok"]
    kept, seconds = defaultdict(list), []
    for section in trusted:
        for case, corrected in with_one_landmark(section, rng, spots):
            start = time.process_time()
            kept[case].append(judge_section(corrected, atlas).verdict.status == "ok")
            seconds.append(time.process_time() - start)
    cells = [f"{sum(each)}/{len(each)}" for each in kept.values()]
    return f"| {name} | {len(trusted)} | {' | '.join(cells)} | {np.median(seconds):.2f} |"


def mapping_seconds(section: Section, count: int, seed: int) -> float:
    """Return the CPU time to bend a section through `count` landmarks and map 20,000 points."""
    rng = np.random.default_rng(seed)
    assert section.size
    sources, points = (rng.uniform(0.1, 0.9, (n, 2)) * section.size for n in (count, 20_000))
    targets = section.map(sources + rng.normal(0, 0.001 * max(section.size), sources.shape))
    pairs = [
        Landmark(source=source, target=target)
        for source, target in zip(sources.tolist(), targets.tolist(), strict=True)
    ]
    start = time.process_time()
    section.replace(landmarks=pairs).map(points)
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=_ROOT.parent / "shared" / "data")
    parser.add_argument("--spots", type=int, default=5, help="landmarks on each real section")
    parser.add_argument("--seed", type=int, default=2)
    options = parser.parse_args()

    def row(name: str, paths: list[Path], atlas: Atlas, spots: int) -> None:
        sections = [place(Section(id=p.name, source=Source(path=p)), atlas, None) for p in paths]
        print(rates(name, sections, atlas, spots, options.seed), flush=True)

    print(f"| Set | Sections | {' | '.join(CASES)} | CPU seconds |\n{'|---' * (len(CASES) + 3)}|")
    with tempfile.TemporaryDirectory() as folder:
        embryo, section = write_example(Path(folder))
        row("synthetic embryo", [section], open_atlas(embryo), 6 * options.spots)
    allen = open_atlas(options.data / "atlases" / "allen_mouse_50um")
    for name in REAL_SETS:
        paths = list(real_sections(options.data, name))
        row(name, [paths[int(0.15 * n * len(paths))] for n in range(1, 7)], allen, options.spots)
    placed = place(Section(id="last", source=Source(path=paths[len(paths) // 2])), allen, None)
    for count in (100, 300, 1000):
        seconds = mapping_seconds(placed, count, options.seed)
        print(f"{count} landmarks map 20,000 points in {seconds:.2f} CPU seconds")


if __name__ == "__main__":
    main()
