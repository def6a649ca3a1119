"""How well sections are placed: real ones in the Allen atlas, and synthetic cuts of an embryo.

Run `python -m benchmarks.atlas_accuracy [PART...]`. Each part prints a Markdown table, and
leaves one row for each case in benchmarks/out.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import skimage.data
from scipy import ndimage
from scipy.stats import theilslopes

from registra.core.analysis.section_tissue import section_tissue
from registra.core.atlas.learned.model import model_for
from registra.core.atlas.placing.placement import place_tissue, prepare_atlas
from registra.core.atlas.synthetic.sections import synthetic_section
from registra.core.atlas.ticks import visible_structures
from registra.core.atlas.tissue.segmentation import WORKING_SIDE, find_tissue
from registra.core.atlas.volume import Atlas
from registra.core.base.types import Array
from registra.core.data.placement import Hints, Placement, Ticks
from registra.core.data.source import Source
from registra.core.data.verdict import Verdict
from registra.core.geometry.pixels import pixel_grid
from registra.core.geometry.stages import Plane
from registra.core.geometry.transform import flat_section
from registra.core.io.atlases import open_atlas
from registra.core.io.images import open_image
from registra.core.io.section_numbers import section_numbers
from registra.core.project.section import Section
from registra.core.workflows.sections import place
from registra.core.workflows.study.series import place_series

from .atlas_cases import EMBRYO_KINDS, REAL_SETS, embryo_cut, real_sections, tear

_ROOT = Path(__file__).resolve().parents[1]
Row = dict[str, Any]


@dataclass
class Bench:
    """The data, and the single placements of the real sections that several parts share."""

    data: Path
    cases: int
    seed: int
    every: int

    @cached_property
    def allen(self) -> Atlas:
        atlas = open_atlas(self.data / "atlases" / "allen_mouse_50um")
        prepare_atlas(atlas)
        return atlas

    @cached_property
    def embryo(self) -> Atlas:
        return open_atlas(self.data / "atlases" / "embryo-grey" / "embryo.tif")

    @cached_property
    def singles(self) -> dict[str, list[Section]]:
        placed: dict[str, list[Section]] = {}
        for name in REAL_SETS:
            paths = list(real_sections(self.data, name))
            for path, number in zip(paths, section_numbers([p.name for p in paths]), strict=True):
                section = Section(id=path.name, source=Source(path=path), number=number)
                placed.setdefault(name, []).append(place(section, self.allen, None))
        return placed

    def judge(self, name: str, method: str, placements: Iterable[Placement]) -> Iterator[Row]:
        """Compare the depth of each image's centre with its reference: on sheet and on plane."""
        pairs = list(zip(self.singles[name], placements, strict=True))
        references = np.array(list(real_sections(self.data, name).values()))

        def errors(is_flat: bool) -> Array:
            depths = np.array([_depth(*pair, is_flat) for pair in pairs])
            if not name.startswith("nissl"):
                return np.asarray(np.abs(depths - references))
            misses = depths - references * theilslopes(depths, references, nan_policy="omit")[0]
            return np.asarray(np.abs(misses - np.nanmedian(misses)))

        for (section, result), error, flat in zip(pairs, errors(False), errors(True), strict=True):
            yield _row(f"{name}, {method}", section.id, error, result) | {"plane's error": flat}


def real(bench: Bench) -> Iterator[Row]:
    """Real sections, alone and as series. Errors are in µm of depth."""
    for name, sections in bench.singles.items():
        yield from bench.judge(name, "alone", (s.automatic for s in sections if s.automatic))
        yield from bench.judge(name, "series", place_series(sections, bench.allen))


def ablation(bench: Bench) -> Iterator[Row]:
    """What each image model achieves alone on real sections. Errors are in µm of depth."""
    model = model_for(bench.allen)
    assert model is not None
    for name, sections in bench.singles.items():
        by_matcher, by_cnn = [], []
        for section in sections:
            tissue = section_tissue(section)
            by_matcher.append(place_tissue(tissue, bench.allen, section.hints, trained=False))
            plane = model.belief(tissue.grey, tissue.mask, tissue.size).planes[0]
            by_cnn.append(Placement(transform=flat_section(plane), verdict=Verdict(status="check")))
        yield from bench.judge(name, "matcher alone", by_matcher)
        yield from bench.judge(name, "CNN alone", by_cnn)


def torn(bench: Bench) -> Iterator[Row]:
    """Real sections, damaged here. Errors are in µm of depth from the intact placement."""
    rng = np.random.default_rng(bench.seed)
    midline = bench.allen.centre_um[2]
    for section in [each for own in bench.singles.values() for each in own][:: bench.every]:
        assert section.size is not None
        pixels = open_image(section.source).read(max_side=WORKING_SIDE)
        tissue = find_tissue(pixels).mask
        intact = section.map(pixel_grid(section.size, (tissue.shape[1], tissue.shape[0])))
        losses = {
            "a third torn away": tear(tissue, 1 / 3, rng, ragged=bool(rng.integers(2))),
            "one hemisphere": (intact[..., 2] > midline) == bool(rng.integers(2)),
        }
        for group, lost in losses.items():
            damaged = np.where(lost[..., None], np.median(pixels[~tissue], axis=0), pixels)
            result = place_tissue(find_tissue(damaged), bench.allen)
            left = tissue & ~lost
            error = np.inf
            if result.transform and left.any():
                depths = result.transform(np.argwhere(left)[:, ::-1])[:, 0]
                error = abs(np.mean(depths - intact[left, 0]))
            yield _row(group, section.id, error, result)


def embryo(bench: Bench) -> Iterator[Row]:
    """Synthetic cuts of embryo-grey, with no trained model. Errors are mean distances in voxels."""
    prepare_atlas(bench.embryo)
    for kind in EMBRYO_KINDS:
        rng = np.random.default_rng(bench.seed)
        for index in range(bench.cases):
            cut = embryo_cut(bench.embryo, kind, rng)
            start = time.process_time()
            result = place_tissue(find_tissue(cut.pixels), bench.embryo, trained=False)
            seconds = time.process_time() - start
            assert result.transform is not None
            misses = result.transform(np.argwhere(cut.tissue)[:, ::-1]) - cut.positions[cut.tissue]
            along = (
                np.abs(misses @ cut.normal) if kind == "clean" else np.linalg.norm(misses, axis=1)
            )
            yield _row(kind, index, along.mean(), result) | {"seconds": seconds}


def ticks(bench: Bench) -> Iterator[Row]:
    """Synthetic Allen sections with ticks, sharp and blurred past use. Errors are µm of depth."""
    rng = np.random.default_rng(bench.seed)
    for index in range(bench.cases):
        section = synthetic_section(bench.allen, rng, "coronal")
        radius = np.sqrt(section.mask.sum() / np.pi)
        blurred = ndimage.gaussian_filter(section.pixels, (radius / 6, radius / 6, 0))
        for image, pixels in (("sharp", section.pixels), ("blurred", blurred)):
            tissue = find_tissue(pixels)
            for name, present in _tick_sets(bench.allen, section.plane, rng).items():
                result = place_tissue(tissue, bench.allen, Hints(Ticks(present=present)))
                error = np.inf
                if result.transform:
                    depths = result.transform(np.argwhere(section.mask)[::20, ::-1])[:, 0]
                    error = abs(float(np.mean(depths - section.points_um[section.mask][::20, 0])))
                yield _row(f"{image}, {name}", index, error, result)


def foreign(bench: Bench) -> Iterator[Row]:
    """Pictures that belong in neither atlas. None may be `ok`."""
    rng = np.random.default_rng(bench.seed)
    samples = ["astronaut", "brick", "camera", "cell", "chelsea", "coffee", "coins", "horse"]
    samples += ["immunohistochemistry", "moon", "retina", "shepp_logan_phantom"]
    pictures = {name: np.asarray(getattr(skimage.data, name)(), float) for name in samples}
    pictures |= {"blank": np.ones((200, 300)), "noise": rng.random((200, 300))}
    disc = np.hypot(*((pixel_grid((300, 200)) - (150, 100)) / (120, 80)).T).T < 1
    for sigma in (0.5, 2, 6, 15):
        texture = ndimage.gaussian_filter(rng.normal(size=disc.shape), sigma)
        pictures[f"oval {sigma}"] = disc * np.exp(0.3 * texture / texture.std())
    cuts = {f"embryo {i}": embryo_cut(bench.embryo, "restained", rng).pixels for i in range(30)}
    paths = [path for name in REAL_SETS for path in real_sections(bench.data, name)][::8]
    brains = {path.name: open_image(path).read(max_side=WORKING_SIDE) for path in paths}
    for atlas, others in ((bench.allen, cuts), (bench.embryo, brains)):
        for name, pixels in (pictures | others).items():
            step = -(-max(pixels.shape) // WORKING_SIDE)
            tissue = find_tissue(pixels[::step, ::step] / pixels.max())
            yield _row(atlas.name, name, np.inf, place_tissue(tissue, atlas))


PARTS: dict[str, tuple[Callable[[Bench], Iterator[Row]], float, float]] = {
    # Each part, its tolerance, and the error beyond which `ok` is a false promise.
    "real": (real, 500, 750),
    "ablation": (ablation, 500, 750),
    "torn": (torn, 500, 750),
    "embryo": (embryo, 5, 10),
    "ticks": (ticks, 500, 750),
    "foreign": (foreign, 500, 750),
}


def _tick_sets(atlas: Atlas, plane: Plane, rng: np.random.Generator) -> dict[str, tuple[int, ...]]:
    """Tick among the twelve largest visible structures. The wrong tick is one out of sight."""
    visible = visible_structures(atlas, plane)
    twelve = tuple(rng.permutation(visible[:12]).tolist())
    assert atlas.labels is not None
    drawn = atlas.structures.ids[np.unique(atlas.labels[::4, ::4, ::4])[1:]]
    wrong = int(rng.choice(np.setdiff1d(drawn, visible)))
    return {
        "no ticks": (),
        "three": twelve[:3],
        "three, one wrong": (*twelve[:2], wrong),
        "all twelve": twelve,
    }


def _depth(section: Section, placement: Placement, is_flat: bool) -> float:
    if placement.transform is None or section.size is None:
        return np.nan
    transform = flat_section(placement.transform.plane) if is_flat else placement.transform
    return float(transform(np.subtract(section.size, 1) / 2)[0])


def _row(group: str, case: str | int, error: float, result: Placement) -> Row:
    verdict = result.verdict.model_dump()
    return {
        "group": group,
        "case": case,
        "error": float(np.nan_to_num(error, nan=np.inf)),
    } | verdict


def _table(rows: list[Row], near: float, far: float) -> str:
    lines = [
        f"| Group | Cases | Median | Within {near:g} | Their mean | Within {far:g} | `ok` | "
        f"`ok` beyond {far:g} | Notes |",
        "|---" * 9 + "|",
    ]
    for group in dict.fromkeys(row["group"] for row in rows):
        own = [row for row in rows if row["group"] == group]
        errors: Array = np.minimum([row["error"] for row in own], 1e9)
        trusted = np.array([row["status"] == "ok" for row in own])
        notes = [
            f"median {key} {np.nanmedian([row[key] for row in own]):.3g}"
            for key in ("plane's error", "seconds")
            if own[0].get(key)
        ]
        close = errors[errors <= near]
        lines.append(
            f"| {group} | {len(own)} | {np.median(errors):.3g} | {np.mean(errors <= near):.1%} | "
            f"{close.sum() / max(len(close), 1):.3g} | {np.mean(errors <= far):.1%} | "
            f"{trusted.mean():.0%} | {np.sum(trusted & (errors > far))} | {', '.join(notes)} |"
        )
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--data", type=Path, default=_ROOT.parent / "shared" / "data")
    parser.add_argument("--cases", type=int, default=100, help="synthetic cases in each group")
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--every", type=int, default=1, help="tear only every nth section")
    options = parser.parse_args()
    bench = Bench(options.data, options.cases, options.seed, options.every)
    out = _ROOT / "benchmarks" / "out"
    out.mkdir(exist_ok=True)
    for name in options.parts or PARTS:
        part, near, far = PARTS[name]
        rows = list(part(bench))
        (out / f"atlas-{name}.json").write_text(json.dumps(rows, indent=0), encoding="utf-8")
        print(f"\n{part.__doc__}\n\n{_table(rows, near, far)}", flush=True)


if __name__ == "__main__":
    main()
