"""The columns of the table by structure: those of the groups, or those of one specimen."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ....core.analysis.groups.results import Results
from ....core.analysis.groups.statistics import SIGNIFICANT
from ....core.base.types import Array
from ....core.exports.figures.group_plot import chance_text, number_text
from ....core.exports.tables.groups import comparison_name

_DOUBT_TIP = "The share that rests on doubtful tissue"


@dataclass(frozen=True, eq=False)
class Column:
    """A column's heading, and for each row of the results a value to sort by and its text."""

    title: str
    tip: str
    values: Array
    text: Callable[[int], str]
    is_smallest_first: bool = False


def shown_specimen(results: Results, name: str) -> int | None:
    """Return the index of the one specimen on show, or None if several are."""
    names = [each.name for each in results.specimens]
    return names.index(name) if name in names else 0 if len(names) == 1 else None


def table_columns(results: Results, side: int, specimen: int | None) -> list[Column]:
    """Return the columns that follow the structure's name."""
    if specimen is not None:
        unit = results.area_unit.replace("2", "²")
        figures = {
            "Cells": results.count,
            f"Area, {unit}": results.area,
            f"Per {unit}": results.density,
        }
        columns = [
            _numbers(title, "", values[specimen, :, side])
            for title, values in figures.items()
            if np.isfinite(values).any() or values is results.area
        ]
        if results.question.measure == "stained":
            columns.append(_numbers("Stained, %", "", results.values[specimen, :, side]))
        return [*columns, _shares(results.doubt[specimen, :, side], _DOUBT_TIP)]
    columns = [
        _numbers(each.name, results.measure_name, values[:, side])
        for each, values in zip(results.specimens, results.values, strict=True)
        if not results.groups
    ]
    columns += [_group(results, index, side) for index in range(len(results.groups))]
    columns += _test(results, side) if len(results.groups) > 1 else []
    doubt = np.fmax.reduce(results.doubt[..., side])
    return [*columns, _shares(doubt, f"{_DOUBT_TIP}, in the animal where it is greatest")]


def significant_rows(results: Results, side: int, specimen: int | None) -> Array:
    """Return which rows are set in bold."""
    return np.asarray((results.comparison.q[:, side] < SIGNIFICANT) & (specimen is None))


def _numbers(title: str, tip: str, values: Array) -> Column:
    return Column(title, tip, values, lambda row: number_text(values[row]))


def _shares(values: Array, tip: str) -> Column:
    return Column("Doubtful", tip, values, lambda row: f"{values[row]:.0%}" * int(values[row] > 0))


def _group(results: Results, index: int, side: int) -> Column:
    mean, n = results.comparison.mean[index, :, side], results.comparison.n[index, :, side]
    tip = f"{results.measure_name}: the mean, and the number of animals that show the structure"
    title = f"{results.groups[index]} (n)"
    return Column(title, tip, mean, lambda row: f"{number_text(mean[row])} ({n[row]})")


def _test(results: Results, side: int) -> list[Column]:
    test = results.comparison
    difference, low, high, p, q = (
        each[:, side] for each in (test.difference, test.low, test.high, test.p, test.q)
    )

    def effect(row: int) -> str:
        interval = f" ({number_text(low[row])} to {number_text(high[row])})"
        return number_text(difference[row], "+") + interval * int(np.isfinite(low[row]))

    tip = f"{comparison_name(results)}, with its 95% interval"
    many = (
        f"p, allowing for all {np.isfinite(test.p).sum():,} tests of this level. Report this one."
    )
    return [Column("Difference", tip, difference, effect)] * (len(results.groups) == 2) + [
        Column("p", "Welch's test of this row alone", p, lambda row: chance_text(p[row]), True),
        Column("q", many, q, lambda row: chance_text(q[row]), True),
    ]
