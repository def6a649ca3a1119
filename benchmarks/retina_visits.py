"""Lesions' areas and growth on synthetic visits, made from real photographs and really registered.

python -m benchmarks.retina_visits [report|fit|loops] [FOLDER]

`fit` uses other photographs and seeds than `report`, and prints the constants that
`core/analysis/lesions/growth.py` needs. FOLDER keeps the registered eyes between runs.
`loops` checks the uncertainty on real pictures of one eye.
"""

import csv
import datetime
import math
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from pathlib import Path

import numpy as np
from PIL import Image

from registra.core.analysis.lesions.growth import stretch_error_mm2
from registra.core.analysis.lesions.measuring import LesionVisit, measure_lesions
from registra.core.analysis.lesions.polygons import enclose
from registra.core.data.registration import Side
from registra.core.project.annotation import Annotation
from registra.core.project.eye import Eye
from registra.core.project.project import Project
from registra.core.project.storage import load_project, save_project
from registra.core.retina.synthetic.visits import Camera, PlantedLesion, SyntheticEye
from registra.core.workflows.example_visits import write_volume
from registra.core.workflows.eyes import new_eye, register
from registra.core.workflows.grading.masks import add_masks
from registra.core.workflows.visits.joining import join_images, new_images

from .retina_cases import DATA

SEEDS = {"fit": range(100, 112), "report": range(16)}
_SPAN_MM = 4.7


@dataclass(frozen=True)
class Case:
    """One synthetic eye, with the day and the camera of each visit."""

    seed: int
    eye: SyntheticEye
    side: Side
    days: tuple[int, ...]
    cameras: tuple[Camera, ...]


@dataclass(frozen=True)
class Reading:
    """A measured row, with the truth."""

    row: LesionVisit
    lesion: PlantedLesion
    years: float
    on_first_mm2: float
    """The area that it would have if it were outlined on the first photograph."""

    @property
    def area(self) -> float:
        """The measured area, or NaN if it has a doubt."""
        return math.nan if self.row.area_doubts else self.row.area_mm2 or math.nan

    @property
    def area_miss(self) -> float:
        """How far that is from the true one, as a share of it."""
        return abs(self.area / self.lesion.area_mm2(self.years) - 1)

    @property
    def area_error(self) -> float:
        """Its stated uncertainty, as the same share."""
        return (self.row.area_error_mm2 or 0) / self.lesion.area_mm2(self.years)

    @property
    def growth_error(self) -> float:
        """The stated uncertainty of the growth."""
        return (self.row.growth and self.row.growth.mm2_error) or 0

    @property
    def growth_miss(self) -> float:
        """How far the measured growth is from the true one."""
        true = (self.lesion.area_mm2(self.years) - self.lesion.first_mm2) / self.years
        return abs(self.row.growth.mm2_per_year - true) if self.row.growth else math.nan


def make_case(seed: int) -> Case:
    """Plant two growing lesions and three stable ones on one of IDRiD's photographs."""
    rng = np.random.default_rng(seed)
    with (DATA / "anatomy" / "labels.csv").open(encoding="utf-8") as file:
        label = list(csv.DictReader(file))[3 * seed]
    fovea, disc = ([float(label[f"{n}_{axis}"]) for axis in "xy"] for n in ("fovea", "disc"))
    pixel_um = 1000 * _SPAN_MM / math.dist(fovea, disc)
    retina = np.asarray(Image.open(DATA / "anatomy" / "images" / label["file"]).convert("RGB"))
    lesions, turn = [], rng.uniform(0, 2 * np.pi)
    sizes = [(rng.uniform(0.5, 2), 0.25), (rng.uniform(0.1, 0.5), 0.2)]
    sizes += [(rng.uniform(*span), 0) for span in ((0.05, 0.15), (0.3, 1), (1.5, 3.5))]
    for place, (area, rate) in enumerate(sizes):
        angle, reach = turn + 2 * np.pi * (0, 2, 1, 4, 3)[place] / 5, rng.uniform(1.9, 2.3)
        waves = tuple((rng.uniform(0, 0.08), rng.uniform(0, 6.3)) for _ in range(3))
        centre = (reach * math.cos(angle), reach * math.sin(angle))
        lesions.append(PlantedLesion(centre, area, rate, waves))
    aim = tuple(np.subtract(disc, fovea) * pixel_um / 1000 / 4)
    cameras = tuple(Camera.random(rng, 13, aim) for _ in range(3))
    days = (0, int(rng.uniform(170, 400)), int(rng.uniform(650, 800)))
    eye = SyntheticEye(retina, (fovea[0], fovea[1]), pixel_um, tuple(lesions))
    return Case(seed, eye, "right" if disc[0] > fovea[0] else "left", days, cameras)


def register_case(case: Case, folder: Path) -> Project:
    """Join three photographs and the first visit's scan, which alone gives the scale."""
    if (folder / "project.registra").exists():
        return load_project(folder)
    (folder / "masks").mkdir(parents=True, exist_ok=True)
    rng, project = np.random.default_rng(case.seed), Project()
    write_volume(folder / "scan.dcm", case.eye.volume(case.eye.aim_scan(rng), 0, rng))
    for day, camera in zip(case.days, case.cameras, strict=True):
        paths = [folder / f"day{day}.jpg", *[folder / "scan.dcm"] * (day == 0)]
        Image.fromarray(case.eye.photograph(camera, day / 365.25, rng)).save(paths[0], quality=90)
        Image.fromarray(case.eye.mask(camera, day / 365.25)).save(folder / f"masks/day{day}.png")
        date = datetime.date(2020, 1, 1) + datetime.timedelta(day)
        added = new_images(project, paths, subject="S", side=case.side, date=date)
        project = project.with_items(added)
    project = project.with_items(join_images(project.eyes))
    save_project(project, folder / "project.registra")
    return project


def with_true_outlines(case: Case, project: Project) -> Project:
    """Outline each lesion exactly, so that only registration and the cameras can be at fault."""
    photographs = [eye for eye in project.eyes if eye.source.path.suffix == ".jpg"]
    return project.with_items(
        eye.replace(
            annotations=[
                Annotation(
                    name=str(number),
                    shape="polygon",
                    image="en_face",
                    points=camera.to_pixels(lesion.outline_mm(day / 365.25, 360)).tolist(),
                )
                for number, lesion in enumerate(case.eye.lesions)
            ]
        )
        for eye, day, camera in zip(photographs, case.days, case.cameras, strict=True)
    )


def read_case(case: Case, project: Project) -> Iterator[Reading]:
    """Measure, and pair each row with the planted lesion that lies where it was outlined."""
    frame, key = project.frame_of(project.eyes[0]), project.eyes[0].own_key
    for series in measure_lesions(project.study_eyes()[0]).lesions:
        for row in series.visits:
            middle = np.mean(row.foci[0].outline.points, axis=0)
            place = case.cameras[row.index].to_retina_mm(middle)
            lesion = min(case.eye.lesions, key=lambda each: math.dist(each.centre_mm, place))
            years = (row.day or 0) / 365.25
            on_first = frame.to_um(case.cameras[0].to_pixels(lesion.outline_mm(years, 360)), key)
            yield Reading(row, lesion, years, enclose(np.nan_to_num(on_first) / 1000).area)


def _report(name: str, readings: Sequence[Reading]) -> None:
    sure = [each for each in readings if math.isfinite(each.area)]
    misses = np.array([each.area_miss for each in sure])
    print(f"\n{name}: {len(sure)} of {len(readings)} areas are given without a doubt")
    print(
        f"  area: median {np.median(misses):.2%}, 95th percentile {np.quantile(misses, 0.95):.2%}, "
        f"worst {misses.max():.2%}; {np.sum(misses <= 0.02)} within 2%"
    )
    carried = [abs(e.area / e.on_first_mm2 - 1) for e in sure if e.years]
    print(f"  from joining alone: median {np.median(carried):.2%}, worst {max(carried):.2%}")
    stated = [each.area_error for each in sure]
    covered = sum(each.area_miss <= each.area_error for each in sure)
    print(f"  within the stated uncertainty: {covered}; its median is {np.median(stated):.2%}")
    for kind, grows in (("stable", False), ("growing", True)):
        rated = [e for e in sure if e.row.growth and bool(e.lesion.sqrt_mm_per_year) == grows]
        covered = sum(each.growth_miss <= each.growth_error for each in rated)
        miss = np.median([each.growth_miss for each in rated])
        error = np.median([each.growth_error for each in rated])
        print(
            f"  {kind}: growth within its uncertainty in {covered} of {len(rated)}; median miss "
            f"{miss:.4f} and uncertainty {error:.4f} mm² a year"
        )


def _fit(readings: Sequence[Reading]) -> None:
    """Say by what factor each uncertainty would have to change to cover 97.5% of these."""
    sure = [each for each in readings if math.isfinite(each.area)]
    stable = [each for each in sure if each.row.growth and not each.lesion.sqrt_mm_per_year]
    for name, ratios in (
        ("_STRETCH", [each.growth_miss / each.growth_error for each in stable]),
        ("_SCALE_STRETCH_PER_MM", [e.area_miss / e.area_error for e in sure]),
    ):
        print(f"{name}: times {np.quantile(ratios, 0.975):.2f}")


def _carry_round(loop: Sequence[Eye]) -> Iterator[tuple[float, float]]:
    """Yield the share by which each of some discs' areas changes, and its stated uncertainty."""
    pixels_mm, errors_um = [], []
    for eye in loop:
        seen = eye.automatic.in_photograph if eye.automatic else None
        if not (seen and seen.span_px and seen.fovea and eye.error_px):
            return
        pixels_mm.append(_SPAN_MM / seen.span_px)
        errors_um.append(1000 * eye.error_px * pixels_mm[-1])
        fovea = seen.fovea
    closing, ways = loop[2].transform(), np.linspace(0, 2 * np.pi, 90, endpoint=False)
    assert closing is not None
    for area, centre in product((0.1, 0.5, 2.5), product((-1.5, 0, 1.5), repeat=2)):
        disc = centre + math.sqrt(area / math.pi) * np.column_stack([np.cos(ways), np.sin(ways)])
        start = disc / pixels_mm[2] + fovea
        if np.isfinite(end := loop[1].map(loop[0].map(closing.inverse()(start)))).all():
            miss = abs(enclose(end).area / enclose(start).area - 1)
            yield miss, stretch_error_mm2(area, math.hypot(*errors_um)) / area


def _loops() -> None:
    """Carry discs round each three real pictures of one eye. Their areas should come back."""
    paths = sorted((DATA / "retina" / "landmark-pairs").glob("3[248]_*.png"))
    links = {pair: register(new_eye(Project(), *pair)) for pair in combinations(paths, 2)}
    links = {pair: eye for pair, eye in links.items() if eye.verdict().status == "ok"}
    triangles = (((a, b), (b, c), (a, c)) for a, b, c in combinations(paths, 3))
    loops = [[links[pair] for pair in pairs] for pairs in triangles if links.keys() >= {*pairs}]
    misses, stated = np.array([each for loop in loops for each in _carry_round(loop)]).T
    print(f"{len(links)} registrations are ok, and close {len(loops)} loops")
    print(f"  area: median change {np.median(misses):.2%}, worst {misses.max():.2%}")
    print(f"  within the stated uncertainty: {np.sum(misses <= stated)} of {len(misses)}")
    print(f"  its median is {np.median(stated):.2%}")


def main() -> None:
    """Print the figures."""
    mode = sys.argv[1] if sys.argv[1:] else "report"
    if mode == "loops":
        _loops()
        return
    exact, masked = list[Reading](), list[Reading]()
    with tempfile.TemporaryDirectory() as scratch:
        for case in map(make_case, SEEDS[mode]):
            folder = Path(sys.argv[2] if sys.argv[2:] else scratch).absolute() / str(case.seed)
            project = register_case(case, folder)
            exact += read_case(case, with_true_outlines(case, project))
            masked += read_case(case, add_masks(project, [folder / "masks"]).project)
    _report("Exact outlines", exact)
    _report("Outlines from masks", masked)
    if mode == "fit":
        _fit(exact)


if __name__ == "__main__":
    main()
