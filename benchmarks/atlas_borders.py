"""How closely the atlas's borders lie on real anatomy, and what the fine warp costs.

Run `python -m benchmarks.atlas_borders [PART...]`. Each part prints a Markdown table.
`elastix` needs the `bench` extra.
"""

import argparse
import csv
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import ndimage
from skimage.measure import find_contours

from registra.core.analysis.local_status import doubtful_at
from registra.core.analysis.section_tissue import section_tissue
from registra.core.analysis.tissue import tissue_pixels
from registra.core.atlas.display.cut import cut_through
from registra.core.atlas.fine.warp import fit_warp
from registra.core.atlas.placing.placement import place_tissue, prepare_atlas
from registra.core.atlas.tissue.segmentation import WORKING_SIDE, find_tissue
from registra.core.atlas.volume import Atlas
from registra.core.base.types import Array, Points
from registra.core.data.source import Source
from registra.core.geometry.pixels import pixel_grid, rescale_points
from registra.core.geometry.resampling import interpolate_at, resize_image
from registra.core.geometry.stages import Warp
from registra.core.geometry.transform import flat_section
from registra.core.io.atlases import open_atlas
from registra.core.io.images import open_image
from registra.core.project.section import Section
from registra.core.workflows.sections import place
from registra.core.workflows.study.series import fit_series

from .atlas_cases import REAL_SETS, real_sections
from .atlas_swings import swing_cortex

_ROOT = Path(__file__).resolve().parents[1]
_GRANULE_LAYER = 632
_LEVELS_UM = (6200, 9100)
"""The depths between which a coronal section shows the hippocampus."""
_ELASTIX_GRID_UM = 1500
"""Its default of 10 pixels is so loose that the B-spline undoes what the plane had right."""
Mapping = Callable[[Points], Points]


@dataclass
class Bench:
    """The atlas, and the sections of each stain that show the hippocampus."""

    data: Path
    atlas: Atlas
    stains: list[str]
    every: int

    @cached_property
    def granule_points(self) -> dict[str, list[tuple[float, float]]]:
        points: dict[str, list[tuple[float, float]]] = {}
        for path in (self.data / "sections" / "references").glob("*-granule-layer.csv"):
            for row in csv.DictReader(path.read_text("utf-8").splitlines()):
                points.setdefault(row["file"], []).append((float(row["x"]), float(row["y"])))
        return points

    def place(self, stain: str) -> tuple[list[Section], float]:
        """Return a stain's sections placed alone, and the median CPU seconds that each took."""
        depths = real_sections(self.data, stain)
        paths = [path for path in depths if path.name in self.granule_points]
        paths = paths or [path for path, at in depths.items() if _LEVELS_UM[0] < at < _LEVELS_UM[1]]
        sections, seconds = [], []
        for path in paths[self.every // 2 :: self.every]:
            start = time.process_time()
            sections.append(
                place(Section(id=path.name, source=Source(path=path)), self.atlas, None)
            )
            seconds.append(time.process_time() - start)
        return sections, float(np.median(seconds))

    def granule_share(self, section: Section, mapping: Mapping) -> float:
        """Return the share of the granule layer's points that map into it, or NaN with none."""
        if section.id not in self.granule_points:
            return np.nan
        labels = self.atlas.labels_at(mapping(np.array(self.granule_points[section.id])))
        return float(np.mean(self.atlas.structures.ids[labels] == _GRANULE_LAYER))

    def outline_gap(self, section: Section, mapping: Mapping) -> float:
        """Return the area between the two outlines over the length of the tissue's, in µm."""
        assert section.size and section.base
        tissue = ndimage.binary_fill_holes(tissue_pixels(section))
        grid = pixel_grid(section.size, tissue.shape[::-1])
        labels = self.atlas.labels_at(mapping(grid.reshape(-1, 2))).reshape(tissue.shape)
        contours = find_contours(ndimage.gaussian_filter(np.pad(tissue, 3) * 1.0, 1), 0.5)
        length = sum(np.linalg.norm(np.diff(each, axis=0), axis=1).sum() for each in contours)
        pixel_um = section.base.plane.pixel_um() * section.size[0] / tissue.shape[1]
        return float(np.sum(tissue ^ ndimage.binary_fill_holes(labels > 0)) / length * pixel_um)


def borders(bench: Bench) -> Iterator[str]:
    """Real sections, alone and as a series."""
    yield "Stain | Way | Sections | Granule layer | Outline, µm | Area 0.4-2.5 | `ok` | Pitch | s"
    for stain in bench.stains:
        alone, seconds = bench.place(stain)
        start = time.process_time()
        series = fit_series(alone, bench.atlas)
        more = (time.process_time() - start) / len(alone)
        for way, sections, cost in (("alone", alone, seconds), ("series", series, seconds + more)):
            shares = [bench.granule_share(each, each.map) for each in sections]
            gap = np.median([bench.outline_gap(each, each.map) for each in sections])
            scales = np.hstack([_area_scales(each) for each in sections])
            normals = np.array([each.base.plane.normal() for each in sections if each.base])
            pitches = np.degrees(np.arctan(normals[:, 1] / normals[:, 0]))
            yield (
                f"{stain} | {way} | {len(sections)} | {np.mean(shares):.1%} | {gap:.0f} | "
                f"{np.mean((scales > 0.4) & (scales < 2.5)):.1%} | "
                f"{sum(each.verdict().status == 'ok' for each in sections)} | "
                f"{pitches.min():.1f} to {pitches.max():.1f}° | {cost:.2f}"
            )


def swung(bench: Bench) -> Iterator[str]:
    """One side's cortex and hippocampus turned outwards by 10 to 20°, against the intact fit."""
    yield "Stain | Sections | Within 300 µm | Over 500 µm, yet locally `ok` | `ok`"
    rng = np.random.default_rng(3)
    for stain in bench.stains:
        errors, flags, statuses = [], [], []
        for section in bench.place(stain)[0]:
            assert section.size
            pixels = open_image(section.source).read(WORKING_SIDE)
            size = pixels.shape[1::-1]
            tissue = resize_image(tissue_pixels(section), size) > 0.5
            intact = section.map(pixel_grid(section.size, size))
            swing = swing_cortex(pixels, tissue, intact, bench.atlas, rng)
            result = section.replace(automatic=place_tissue(find_tissue(swing.pixels), bench.atlas))
            turned = pixel_grid(swing.turned.shape[::-1])[swing.turned]
            true = section.map(rescale_points(swing.sources[swing.turned], size, section.size))
            errors.append(np.linalg.norm(result.map(turned) - true, axis=1))
            flags.append(doubtful_at(result, turned))
            statuses.append(result.verdict().status)
        error, flagged = np.hstack(errors), np.hstack(flags)
        yield (
            f"{stain} | {len(errors)} | {np.mean(error < 300):.1%} | "
            f"{np.mean((error > 500) & ~flagged):.1%} | {statuses.count('ok')}"
        )


def elastix(bench: Bench) -> Iterator[str]:
    """The warp alone beside elastix's affine and B-spline, from the same plane."""
    yield "Stain | Method | Sections | Granule layer | Outline, µm | CPU seconds"
    methods: dict[str, Callable[[Section, Atlas], tuple[Mapping, float]]] = {
        "Registra": _own_warp,
        "elastix, affine": partial(_elastix_warp, grid_um=None),
        "elastix, affine and B-spline": partial(_elastix_warp, grid_um=_ELASTIX_GRID_UM),
    }
    for stain in bench.stains:
        rows: dict[str, list[tuple[float, float, float]]] = {}
        for section in bench.place(stain)[0]:
            for name, method in methods.items():
                mapping, seconds = method(section, bench.atlas)
                errors = bench.granule_share(section, mapping), bench.outline_gap(section, mapping)
                rows.setdefault(name, []).append((*errors, seconds))
        for name, own in rows.items():
            shares, gaps, times = np.transpose(own)
            cells = f"{shares.mean():.1%} | {np.median(gaps):.0f} | {np.median(times):.2f}"
            yield f"{stain} | {name} | {len(own)} | {cells}"


def _own_warp(section: Section, atlas: Atlas) -> tuple[Mapping, float]:
    assert section.base
    tissue, start = section_tissue(section), time.process_time()
    transform = fit_warp(tissue, atlas, flat_section(section.base.plane)).transform
    return transform, time.process_time() - start


def _elastix_warp(section: Section, atlas: Atlas, grid_um: float | None) -> tuple[Mapping, float]:
    assert section.base and section.size
    itk, size, plane = import_module("itk"), section.size, flat_section(section.base.plane)
    itk.MultiThreaderBase.SetGlobalDefaultNumberOfThreads(1)
    grey = section_tissue(section).grey
    cut = cut_through(atlas, plane, size, grey.shape[::-1]).grey.astype(np.float32)
    settings = itk.ParameterObject.New()
    settings.AddParameterMap(settings.GetDefaultParameterMap("affine"))
    if grid_um:
        spacing = grid_um / plane.plane.pixel_um() * grey.shape[1] / size[0]
        settings.AddParameterMap(settings.GetDefaultParameterMap("bspline", 4, spacing))
    fixed, moving = itk.image_from_array(np.ascontiguousarray(grey)), itk.image_from_array(cut)
    method = itk.ElastixRegistrationMethod.New(fixed, moving, parameter_object=settings)
    start = time.process_time()
    method.Update()
    seconds = time.process_time() - start
    with TemporaryDirectory() as folder:
        found = method.GetTransformParameterObject()
        field = np.array(itk.transformix_deformation_field(moving, found, output_directory=folder))

    def mapping(pixels: Points) -> Points:
        at = rescale_points(pixels, size, grey.shape[::-1])
        moves = np.column_stack([interpolate_at(field[..., axis], at) for axis in (0, 1)])
        return plane(rescale_points(at + moves, grey.shape[::-1], size))

    return mapping, seconds


def _area_scales(section: Section) -> Array:
    assert section.size and section.base
    tissue = tissue_pixels(section)
    points = pixel_grid(section.size, tissue.shape[::-1])[tissue][::20]
    scales = np.ones(len(points))
    for stage in section.base.stages:
        if isinstance(stage, Warp):
            scales, points = scales * stage.area_scale(points), stage.forward(points)
    return scales


PARTS = {"borders": borders, "swung": swung, "elastix": elastix}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--data", type=Path, default=_ROOT.parent / "shared" / "data")
    parser.add_argument("--atlas", default="allen-25um-nrrd")
    parser.add_argument("--stains", nargs="+", default=REAL_SETS)
    parser.add_argument("--every", type=int, default=1, help="take only every nth section")
    options = parser.parse_args()
    atlas = open_atlas(options.data / "atlases" / options.atlas)
    prepare_atlas(atlas)
    bench = Bench(options.data, atlas, options.stains, options.every)
    for name in options.parts or PARTS:
        print(f"\n{PARTS[name].__doc__}\n")
        for index, line in enumerate(PARTS[name](bench)):
            rule = "\n" + "|---" * (line.count("|") + 1) + "|" if index == 0 else ""
            print(f"| {line} |{rule}", flush=True)


if __name__ == "__main__":
    main()
