"""Synthetic studies: how often a comparison of groups finds what is not there, and what is."""

import argparse
import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from registra.core import api
from registra.core.analysis.groups.results import compute_results
from registra.core.analysis.groups.section_sums import SectionSums
from registra.core.analysis.groups.statistics import SIGNIFICANT
from registra.core.analysis.groups.study import MeasuredSection, Question, Study
from registra.core.atlas.pose import Pose, plane_at, standard_views
from registra.core.atlas.volume import Atlas
from registra.core.data.source import Source
from registra.core.geometry.transform import flat_section
from registra.core.project.project import Project
from registra.core.project.section import Section
from registra.core.project.specimen import Specimen
from registra.core.project.tissue_mask import TissueMask
from registra.core.workflows.example_atlas import write_example
from registra.core.workflows.study.measuring import measure_study

_SIZE = (768, 540)
_PLANES = 40
_SECTIONS_AN_ANIMAL = 6
_ANIMALS_SPREAD, _STRUCTURES_SPREAD = 0.15, 0.15
_EFFECT = 3


def flat_sections(atlas: Atlas, count: int) -> list[Section]:
    """Return evenly spaced sections in the atlas's first view, with tissue throughout."""
    view, source = standard_views(atlas)[0], Source(path=Path("absent.png").absolute())
    mask = TissueMask.of(np.ones(_SIZE[::-1], bool), source, None)
    poses = (
        Pose(view, d, 2, -1) for d in np.linspace(0.2, 0.8, count) * atlas.extent_um[view.axis]
    )
    common = Section(id="", source=source, size=_SIZE, tissue=mask, accepted=True)
    return [
        common.replace(id=f"section-{n}", manual=flat_section(plane_at(pose, atlas, _SIZE)))
        for n, pose in enumerate(poses)
    ]


def simulate(
    measured: Study, sizes: tuple[int, int], density: float, raised: int, rng: np.random.Generator
) -> Study:
    """Give each animal a few of the sections, and Poisson counts. `raised` is a structure's id."""
    tree = measured.atlas.structures
    groups = ["control"] * sizes[0] + ["treated"] * sizes[1]
    specimens = [Specimen(name=f"animal {n}", group=group) for n, group in enumerate(groups)]
    sections = []
    for specimen in specimens:
        rate = density * 1e-6 * rng.lognormal(0, _ANIMALS_SPREAD)
        rates = rate * rng.lognormal(0, _STRUCTURES_SPREAD, len(tree) + 1)
        rates[tree.covered_by([raised] * (specimen.group == "treated"))] *= _EFFECT
        step = _PLANES // _SECTIONS_AN_ANIMAL
        for each in measured.sections[int(rng.integers(step)) :: step]:
            zones, area = each.sums.zones, each.sums.sums["atlas_area",]
            counts = {("count", "cells"): rng.poisson(rates[zones // 3] * area).astype(float)}
            section = each.section.model_copy(update={"specimen": specimen.name})
            sections.append(MeasuredSection(section, SectionSums(zones, each.sums.sums | counts)))
    return replace(measured, specimens=specimens, sections=sections)


def findings(atlas: Atlas, structure: str, studies: int) -> None:
    """Print how often a study finds what is not there, and what is."""
    measured = measure_study(Project(sections=tuple(flat_sections(atlas, _PLANES))), atlas)
    raised, rng = atlas.structures.find(structure).id, np.random.default_rng(0)
    print("Animals | cells per mm² | any q < 0.05 with no effect | without the check", end=" | ")
    print(f"a {_EFFECT}-fold rise found | the true rise in the interval")
    for sizes, density in (((3, 3), 5), ((3, 3), 200), ((2, 6), 200), ((4, 6), 200), ((8, 8), 200)):
        false, unchecked, found, covered = 0, 0, 0, 0
        for _ in range(studies):
            test = compute_results(
                simulate(measured, sizes, density, 0, rng), Question("cells")
            ).comparison
            false += bool((test.q < SIGNIFICANT).any())
            unchecked += bool(((test.q < SIGNIFICANT) | (test.note == 4)).any())
        for _ in range(planted := studies // 4):
            results = compute_results(
                simulate(measured, sizes, density, raised, rng), Question("cells")
            )
            test, at = results.comparison, (results.regions.row_of(raised) or 0, 0)
            truth = (
                (_EFFECT - 1) * density * np.exp((_ANIMALS_SPREAD**2 + _STRUCTURES_SPREAD**2) / 2)
            )
            found += bool(test.q[at] < SIGNIFICANT)
            covered += bool(test.low[at] <= truth <= test.high[at])
        shares = false / studies, unchecked / studies, found / planted, covered / planted
        print(f"{sizes[0]} and {sizes[1]} | {density} |", " | ".join(f"{s:.1%}" for s in shares))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--atlas", help="another atlas than the synthetic embryo")
    parser.add_argument("--structure", default="hindbrain", help="where the effect is planted")
    parser.add_argument("--studies", type=int, default=400, help="for each row")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["REGISTRA_CACHE"] = str(Path(temporary, "cache"))
        atlas = api.open_atlas(given.atlas or write_example(Path(temporary))[0])
        findings(atlas, given.structure, given.studies)


if __name__ == "__main__":
    main()
