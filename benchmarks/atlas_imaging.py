"""How well real sections are placed as people image them: cropped, in other views, on one slide.

Run `python -m benchmarks.atlas_imaging [PART...]`. All settings are the defaults. Each part prints
one line for each case, and then its figures.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from natsort import natsorted
from PIL import Image
from scipy.stats import theilslopes

from registra.core.atlas.pose import pose_of
from registra.core.atlas.volume import Atlas
from registra.core.data.source import Source
from registra.core.geometry.pixels import pixel_grid
from registra.core.io.atlases import open_atlas
from registra.core.io.images import split_slide
from registra.core.project.section import Section
from registra.core.workflows.sections import place
from registra.core.workflows.study.series import fit_series, place_series

from .atlas_cases import REAL_SETS, crop_of, distance_um, real_sections, sagittal_dice

_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@dataclass
class Bench:
    """The atlas, the data's folder, and how many random cases to take from each set."""

    atlas: Atlas
    data: Path
    cases: int
    seed: int

    def place(self, source: Source | Path, **settings: Any) -> Section:
        source = source if isinstance(source, Source) else Source(path=source)
        return place(Section(id=source.path.stem, source=source, **settings), self.atlas, None)


def crops(bench: Bench) -> Iterator[str]:
    """3.5 mm squares and discs, against the placements of whole sections that are `ok`."""
    rng = np.random.default_rng(bench.seed)
    for name in REAL_SETS:
        rows = []
        paths = list(real_sections(bench.data, name))
        for index in np.linspace(0, len(paths) - 1, bench.cases + 2).round().astype(int)[1:-1]:
            # A doubtful placement is no reference, for the position or for the pixel size.
            nearest_first = np.argsort(np.abs(np.arange(len(paths)) - index), kind="stable")
            whole = next(filter(_is_ok, (bench.place(paths[i]) for i in nearest_first)))
            pixels, true, pixel_um = crop_of(whole, rng, disc=index % 3 == 0)
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "crop.png")
                Image.fromarray(np.uint8(255 * pixels[..., :3].squeeze())).save(path)
                start = time.process_time()
                crop = bench.place(path, pixel_um=pixel_um)
            found = crop.map(pixel_grid((len(pixels), len(pixels))))
            rows.append((distance_um(found, true, bench.atlas), _is_ok(crop)))
            seconds = time.process_time() - start
            yield f"  {whole.id}: {rows[-1][0]:.0f} µm, {seconds:.1f} s, {_status(crop)}"
        errors, ok = np.array(rows).T
        yield (
            f"{name}: {np.sum(errors < 500)} of {len(rows)} within 500 µm; {ok.sum():.0f} ok; "
            f"{ok[~(errors < 750)].sum():.0f} ok beyond 750 µm"
        )


def sagittal(bench: Bench) -> Iterator[str]:
    """Sagittal sections with no plane given, by the mean Dice of six outlined regions."""
    rows = []
    paths = natsorted((bench.data / "sections" / "sagittal" / "images").iterdir())
    for path in paths:
        section = bench.place(path)
        rows.append((sagittal_dice(path, section.transform(), bench.atlas), _is_ok(section)))
        yield f"  {path.name}: Dice {rows[-1][0]:.2f}, {_describe(section, bench.atlas)}"
    dice, ok = np.array(rows).T
    yield (
        f"median Dice {np.median(dice):.3f}; {ok.sum():.0f} of {len(rows)} ok; "
        f"{ok[dice < 0.6].sum():.0f} ok under 0.6"
    )


def others(bench: Bench) -> Iterator[str]:
    """Visium's part sections, a horizontal section and two nuclear stains. None has a reference."""
    for pattern in ("visium/**/*.png", "horizontal/*", "nuclear-halves/*"):
        for path in sorted((bench.data / "sections").glob(pattern)):
            yield f"  {path.name}: {_describe(bench.place(path), bench.atlas)}"


def slide(bench: Bench) -> Iterator[str]:
    """One slide of nine sections, and the single sections, which must not be split."""
    folder = bench.data / "sections"
    sections = [bench.place(source) for source in split_slide(folder / "slide" / "slide.jpg")]
    yield from (f"  {each.source.crop}: {_describe(each, bench.atlas)}" for each in sections)
    yield f"{len(sections)} found; {sum(map(_is_ok, sections))} ok"
    singles = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix in (".jpg", ".png", ".tif", ".tiff")
        and path.parent.name not in ("slide", "regions")
    ]
    split = [path.name for path in singles if len(split_slide(path)) > 1]
    yield f"{len(split)} of {len(singles)} single sections are split: {split}"


def lost(bench: Bench) -> Iterator[str]:
    """Nine sections numbered 1 to 9, with four lost between the fifth and the sixth."""
    for name, stride in zip(REAL_SETS, (1, 1, 2), strict=True):
        paths = list(real_sections(bench.data, name))[::stride][8:21]
        alone = [bench.place(path, number=n) for n, path in enumerate(paths[:5] + paths[9:], 1)]
        fitted = [
            section.replace(automatic=result)
            for section, result in zip(alone, place_series(alone, bench.atlas), strict=True)
        ]
        moves = np.abs(np.subtract(_depths(fitted, 0), _depths(alone, 0)))
        flagged = {int(each.number or 0): _status(each) for each in fitted if not _is_ok(each)}
        yield f"{name}: the greatest move is {moves.max():.0f} µm; flagged: {flagged}"


def rat(bench: Bench) -> Iterator[str]:
    """Ten rat sections as a series, in an atlas of labels alone whose axes are given."""
    atlas = open_atlas(bench.data / "atlases" / "waxholm-labels", 39.0625, axes="lpi")
    paths = natsorted((bench.data / "sections" / "rat").iterdir())
    alone = [place(Section(id=p.stem, source=Source(path=p)), atlas, None) for p in paths]
    for name, sections in (("alone", alone), ("series", fit_series(alone, atlas))):
        depths, order = -np.array(_depths(sections, 1)), np.arange(len(sections))
        slope = theilslopes(depths, order)[0]
        misses = depths - slope * order - np.median(depths - slope * order)
        yield (
            f"{name}: depths {(depths - depths[0]).round(-1)}; rising: {all(np.diff(depths) > 0)}; "
            f"{np.sum(np.abs(misses) < 1000)} within 1 mm of line; {sum(map(_is_ok, sections))} ok"
        )


PARTS = {part.__name__: part for part in (crops, sagittal, others, slide, lost, rat)}


def _depths(sections: list[Section], axis: int) -> list[float]:
    return [float(each.map(np.divide(each.size or 0, 2))[axis]) for each in sections]


def _is_ok(section: Section) -> bool:
    return section.verdict().status == "ok"


def _status(section: Section) -> str:
    verdict = section.verdict()
    return f"{verdict.status} {verdict.confidence:.2f} {verdict.message}".strip()


def _describe(section: Section, atlas: Atlas) -> str:
    if section.base is None:
        return _status(section)
    pose = pose_of(section.base.plane, atlas)
    return f"{pose.view.name} at {pose.distance:.0f} µm, {_status(section)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--data", type=Path, default=_DATA)
    parser.add_argument("--atlas", default="allen_mouse_50um", help="a folder under atlases/")
    parser.add_argument("--cases", type=int, default=20, help="crops from each set")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    atlas = open_atlas(options.data / "atlases" / options.atlas)
    bench = Bench(atlas, options.data, options.cases, options.seed)
    for name in options.parts or PARTS:
        print(f"\n{PARTS[name].__doc__}")
        for line in PARTS[name](bench):
            print(line, flush=True)


if __name__ == "__main__":
    main()
