"""The growth plot of an eye, and the Bland-Altman plot of two graders."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ....analysis.lesions.agreement import Agreement
from ....analysis.lesions.measuring import EyeLesions, Series
from ..panel import printable

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7b4fa3", "#8a9099")
_PLAIN: dict[str, Any] = {"parse_math": False}
_CAPTION = "Bars are the uncertainty that registration adds (95%). A hollow dot's area is doubtful."


def series_title(series: Series) -> str:
    """Name a lesion with its class and its grader."""
    about = ", ".join(filter(None, (series.lesion_class, series.grader)))
    return printable(f"{series.name} ({about})" if about else series.name)


def growth_plot(measured: EyeLesions, title: str) -> Figure | None:
    """Draw areas, and their square roots, over the visits. None if no lesion has two areas."""
    shown = _series_to_show(measured)
    if not shown:
        return None
    is_dated = all(row.day is not None for each in shown for row in each.visits if row.region)
    figure = Figure(figsize=(8.4, 3.7 + 0.2 * len(shown)), facecolor="white", layout="constrained")
    panels, handles = figure.subplots(1, 2), []
    for series, colour in zip(shown, _COLOURS, strict=False):
        rows = [row for row in series.visits if row.region]
        times = np.array([row.day if is_dated else row.index + 1 for row in rows])
        areas = np.array([row.area_mm2 for row in rows])
        errors = np.array([row.area_error_mm2 or 0 for row in rows])
        faces = ["white" if row.area_doubts else colour for row in rows]
        roots = np.sqrt(areas)
        for axes, values, bars in zip(
            panels, (areas, roots), (errors, errors / 2 / roots), strict=True
        ):
            line = axes.errorbar(times, values, bars, color=colour, capsize=3, linewidth=1.2)[0]
            axes.scatter(times, values, 22, faces, edgecolors=colour, zorder=3)
        handles.append(line)
    for axes, name in zip(panels, ("Area, mm²", "Square root of the area, mm"), strict=True):
        _finish(axes, "Days from the first visit" if is_dated else "Visit", name)
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
        axes.locator_params(axis="x", integer=True)
    legend = figure.legend(
        handles,
        [_legend_text(series) for series in shown],
        loc="outside lower left",
        frameon=False,
        fontsize=8,
        title=_CAPTION,
        title_fontsize=8,
        alignment="left",
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    figure.suptitle(printable(title)[:90] or " ", size=11, **_PLAIN)
    return figure


def agreement_plot(agreement: Agreement) -> Figure:
    """Draw each visit's difference between the graders against their mean."""
    example = agreement.comparisons[0]
    first, second = (printable(r.grader or "unnamed")[:24] for r in (example.first, example.second))
    figure = Figure(figsize=(5.4, 4.2), facecolor="white", layout="constrained")
    axes = figure.add_subplot()
    areas = np.reshape(agreement.areas_mm2, (-1, 2))
    faces = ["white" if c.message else "black" for c in agreement.comparisons if c.areas_mm2]
    axes.scatter(areas.mean(axis=1), areas[:, 1] - areas[:, 0], 20, faces, edgecolors="black")
    if limits := agreement.limits():
        for name, level in vars(limits).items():
            axes.axhline(level, color=_COLOURS[0], linestyle="-" if name == "bias" else "--", lw=1)
            text = f" {name.capitalize()} {level:+.3g}"
            axes.text(1, level, text, size=8, va="center", transform=axes.get_yaxis_transform())
    _finish(axes, "Mean of the two areas, mm²", f"{second} minus {first}, mm²")
    dice = "" if agreement.mean_dice is None else f", mean Dice {agreement.mean_dice:.3f}"
    title = printable(example.lesion_class or "All lesions")[:30]
    figure.suptitle(f"{title}: {len(areas)} visits{dice}", size=11, **_PLAIN)
    caption = f"The limits hold 95% of differences. A hollow dot is doubtful. {agreement.message}"
    figure.supxlabel(textwrap.fill(caption, 85), x=0.02, ha="left", size=8)
    return figure


def _series_to_show(measured: EyeLesions) -> list[Series]:
    """Return the lesions or, if they are too many to tell apart, the totals and the largest."""
    lesions, totals = (
        [each for each in group if sum(bool(row.region) for row in each.visits) > 1]
        for group in (measured.lesions, measured.totals)
    )
    if lesions and len(measured.lesions) <= len(_COLOURS):
        return lesions
    lesions.sort(key=lambda series: -max(row.area_mm2 or 0 for row in series.visits))
    return (totals + lesions)[: len(_COLOURS)]


def _legend_text(series: Series) -> str:
    title, growth = series_title(series)[:50], series.growth
    if growth is None:
        return title
    plain = with_error(growth.mm2_per_year, growth.mm2_error)
    root = with_error(growth.sqrt_mm_per_year, growth.sqrt_error)
    return f"{title}: {plain} mm² a year, or {root} mm a year" + " (check)" * bool(series.message)


def with_error(value: float | None, error: float | None = None) -> str:
    """Write a number with its uncertainty, if it has one. A small one gets another digit."""
    if value is None:
        return ""
    digits = 4 if abs(value) < 0.1 else 3
    text = f"{value:z.{digits}f}".replace("-", "−")
    return text if error is None else f"{text} ± {error:.{digits}f}"


def _finish(axes: Any, across: str, up: str) -> None:
    axes.set_xlabel(across, size=9)
    axes.set_ylabel(up, size=9, **_PLAIN)
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
