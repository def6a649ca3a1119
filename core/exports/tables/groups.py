"""The tables of a study: a value for each animal, and the groups compared."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...analysis.groups.results import Results
from ...analysis.groups.statistics import NOTES
from ...base.types import Array
from ...io.tables.csv_writing import csv_line, write_csv_lines
from ..sections.sampling import provenance

_STRUCTURE = ("structure_id", "structure", "acronym", "parent_id", "depth", "hemisphere")


def write_group_tables(answers: Sequence[Results], out: Path) -> list[Path]:
    """Write `specimens.csv` and `groups.csv`, with the rows of one set of cells after another's."""
    first = answers[0]
    about = [*_about(first)]
    unit = first.area_unit
    figures = ["count", f"area_{unit}", f"density_per_{unit}", "doubtful_share"]
    figures += ["stained_percent"] * (first.question.measure == "stained")
    each_group = [f"{figure}_{group}" for group in first.groups for figure in ("n", "mean", "sd")]
    test = ["difference", "difference_low", "difference_high", "p", "q", "doubtful_share"]
    written = [out / "specimens.csv", out / "groups.csv"]
    out.mkdir(parents=True, exist_ok=True)
    write_csv_lines(
        written[0],
        ["specimen", "group", *_STRUCTURE, *figures, *about],
        (line for results in answers for line in _specimen_lines(results)),
    )
    write_csv_lines(
        written[1],
        [*_STRUCTURE, *each_group, *test, "note", "measure", "comparison", *about],
        (line for results in answers for line in _group_lines(results)),
    )
    return written


def comparison_name(results: Results) -> str:
    """Say which groups are compared, and which way round."""
    groups = results.groups
    return f"{groups[1]} minus {groups[0]}" if len(groups) == 2 else ", ".join(groups)


def _specimen_lines(results: Results) -> Iterator[str]:
    sampled, about = results.is_sampled, csv_line(_about(results).values())
    names = list(_structure_cells(results))
    stained = [results.values] * (results.question.measure == "stained")
    figures = np.stack([results.count, results.area, results.density, results.doubt, *stained], -1)
    for specimen, own in zip(results.specimens, figures, strict=True):
        animal = csv_line([specimen.name, specimen.group])
        for name, numbers in zip(names, _number_cells(own[sampled]), strict=True):
            yield f"{animal},{name},{numbers},{about}"


def _group_lines(results: Results) -> Iterator[str]:
    test, sampled, unit = results.comparison, results.is_sampled, results.area_unit
    each_group = [part for parts in zip(test.n, test.mean, test.sd, strict=True) for part in parts]
    figures = [*each_group, test.difference, test.low, test.high, test.p, test.q]
    table = np.stack([*figures, np.fmax.reduce(results.doubt)], axis=-1)[sampled]
    measure = {
        "density": f"density_per_{unit}",
        "area": f"area_{unit}",
        "stained": "stained_percent",
    }
    ending = [measure.get(results.question.measure, "count"), comparison_name(results)]
    endings = [csv_line([note, *ending, *_about(results).values()]) for note in NOTES]
    rows = zip(_structure_cells(results), _number_cells(table), test.note[sampled], strict=True)
    return (f"{name},{numbers},{endings[note]}" for name, numbers, note in rows)


def _structure_cells(results: Results) -> Iterator[str]:
    for row, side in np.argwhere(results.is_sampled):
        structure, depth = results.regions.structures[row], results.regions.depths[row]
        names = structure.id, structure.name, structure.acronym, structure.parent
        yield csv_line([*names, depth, results.sides[side]])


def _number_cells(table: Array) -> Iterator[str]:
    pattern = ",".join(["%.10g"] * table.shape[1])
    return ((pattern % tuple(row)).replace("nan", "") for row in table.tolist())


def _about(results: Results) -> dict[str, Any]:
    question = results.question
    return {
        "channel" if question.measure == "stained" else "point_set": question.cells,
        "class": question.cell_class,
        "density_area": "specimen" if results.study.is_calibrated else "atlas",
        "doubtful_tissue": "left out" if question.without_doubtful else "included",
        **provenance(results.study.atlas),
    }
