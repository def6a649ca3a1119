"""The plot of groups in one structure: a bar for each group, and a dot for each animal."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ...analysis.groups.results import NOTABLE_DOUBT, Results
from ...analysis.groups.statistics import NOTES
from ...base.types import XY
from .panel import printable

# Grey for the reference, and then Okabe and Ito's colours.
_COLOURS = ("#8a9099", "#e69f00", "#56b4e9", "#009e73", "#cc79a7", "#0072b2", "#d55e00", "#f0e442")
_LETTERS_AN_INCH = 15
_PLAIN: dict[str, Any] = {"parse_math": False}


def number_text(value: float, sign: str = "") -> str:
    """Write a figure with three digits, or all those before the point. NaN is a dash."""
    if not np.isfinite(value):
        return "–"
    sign *= int(value != 0)
    return (f"{value:{sign},.0f}" if abs(value) >= 100 else f"{value:{sign}.3g}").replace("-", "−")


def chance_text(value: float) -> str:
    """Write a p or a q."""
    return f"{value:.2g}" if np.isfinite(value) else "–"


def describe_test(results: Results, row: int, side: int) -> list[str]:
    """Return the sentences that go under the plot: the effect, the test, and any doubts."""
    test, at, groups = results.comparison, (row, side), results.groups
    lines = []
    if np.isfinite(test.difference[at]):
        effect = f"{groups[1]} minus {groups[0]}: {number_text(test.difference[at], '+')}"
        ends = f"{number_text(test.low[at])} to {number_text(test.high[at])}"
        lines.append(effect + (f" (95% interval {ends})." if np.isfinite(test.low[at]) else "."))
    if np.isfinite(test.p[at]):
        tests = np.isfinite(test.p).sum()
        lines.append(
            f"Welch's p = {chance_text(test.p[at])}; q = {chance_text(test.q[at])}, "
            f"which allows for {tests:,} test{'s' * int(tests > 1)}."
        )
    if note := NOTES[test.note[at]] if groups else "No specimen is in a group.":
        lines.append(note if np.isfinite(test.p[at]) else f"No p. {note}")
    values = results.values[:, row, side]
    if missing := [s.name for s, v in zip(results.specimens, values, strict=True) if np.isnan(v)]:
        more = f" and {len(missing) - 4} more" * (len(missing) > 4)
        lines.append(f"Missing here, and not taken as zero: {', '.join(missing[:4])}{more}.")
    if results.is_flagged[:, row, side].any():
        lines.append(f"A hollow dot rests on doubtful tissue by {NOTABLE_DOUBT:.0%} or more.")
    elif results.question.without_doubtful:
        lines.append("Doubtful tissue is left out.")
    return lines


def group_plot(results: Results, row: int, side: int, inches: XY = (4.5, 4.5)) -> Figure:
    """Draw each group's mean and SD under its animals' dots. A dot's label is its specimen."""
    figure = Figure(figsize=inches, facecolor="white", layout="constrained")
    axes = figure.add_subplot()
    values, flagged = results.values[:, row, side], results.is_flagged[:, row, side]
    groups = list(dict.fromkeys(specimen.group for specimen in results.specimens))
    names = []
    for place, group in enumerate(groups):
        members = np.flatnonzero(results.members(group) & np.isfinite(values))
        names.append(f"{textwrap.fill(printable(group or 'no group'), 16)}\nn = {len(members)}")
        if group and len(members):
            mean, sd = (
                a[place, row, side] for a in (results.comparison.mean, results.comparison.sd)
            )
            axes.bar(place, mean, 0.6, color=_COLOURS[place % len(_COLOURS)], alpha=0.6)
            axes.errorbar(place, mean, np.nan_to_num(sd), color="0.25", capsize=5, linewidth=1)
        offsets = np.linspace(-0.25, 0.25, len(members) + 2)[1:-1]
        for member, offset in zip(members, offsets, strict=True):
            face = "white" if flagged[member] else "black"
            style: Any = {"color": "black", "markerfacecolor": face, "clip_on": False, "zorder": 4}
            axes.plot(
                place + offset, values[member], "o", label=results.specimens[member].name, **style
            )
    axes.set_xticks(range(len(groups)), names, size=9, **_PLAIN)
    axes.set_xlim(-0.7, len(groups) - 0.3)
    axes.set_ylim(bottom=0)
    axes.tick_params(axis="y", labelsize=9)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_ylabel(printable(results.measure_name), size=9, **_PLAIN)
    width = round(_LETTERS_AN_INCH * inches[0])
    sides = {"both": "both sides"}.get(results.sides[side], results.sides[side])
    title = ", ".join(filter(None, (results.regions.structures[row].name, sides)))
    figure.suptitle(textwrap.fill(printable(title), width * 2 // 3), size=11, **_PLAIN)
    lines = [*describe_test(results, row, side), "Bars are the mean and SD. A dot is an animal."]
    caption = "\n".join(textwrap.fill(printable(line), width) for line in lines)
    figure.supxlabel(caption, x=0.02, ha="left", size=8, linespacing=1.4, **_PLAIN)
    return figure
