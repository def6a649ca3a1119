"""Drawing a user's cells or spots on their sections, and asking about units that look wrong."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QInputDialog

from ....core.base.progress import Progress
from ...widgets import dialogs

if TYPE_CHECKING:
    from ....core.analysis.point_plausibility import PointWarning
    from ....core.project.locating.locate import Located, Units
    from ..atlas_tab import AtlasTab

_MOST_DRAWN = 20_000  # on one section; more would only hide it
_MICROMETRES, _OTHER_COPY, _AS_THEY_ARE = (
    "Micrometres",
    "Pixels of another copy…",
    "Show as they are",
)


@dataclass(frozen=True)
class _Reading:
    units: "Units" = "auto"
    scale: float | None = None
    pixel_um: float | None = None


def show_points(tab: "AtlasTab", paths: list[Path], reading: _Reading | None = None) -> None:
    """Read files of points, and draw each point on its section."""
    sections, current, atlas = tab.document.committed.sections, tab.item, tab.atlas
    how = reading or _Reading()
    if current is None:
        dialogs.warn(tab, f"Add the sections first, then the points in {paths[0].name}.")
        return

    def job(progress: Progress) -> tuple["Located", list["PointWarning"]] | None:
        from ....core.analysis.point_plausibility import point_warnings
        from ....core.io import points
        from ....core.project.locating.locate import locate_points
        from ....core.workflows.items import inspect

        sets = points.read_point_files(paths, progress)
        known = [section if section.size else inspect(section) for section in sections]
        in_um = how.units == "um" or any(each.in_micrometres for each in sets)
        if in_um and not (how.pixel_um or any(section.pixel_um for section in known)):
            return None
        located = locate_points(sets, known, how.units, how.scale, how.pixel_um, current)
        return located, point_warnings(located, atlas)

    def done(result: tuple["Located", list["PointWarning"]] | None) -> None:
        if result is None:
            text = "The points are in µm. How large is a pixel of the sections, in µm?"
            if pixel_um := _ask_number(tab, text, 1):
                show_points(tab, paths, replace(how, pixel_um=pixel_um))
            return
        located, warnings = result
        drawn = {item.id: located.xy[members] for item, members in located.by_item()}
        tab.points.clear()
        tab.points.update({key: xy[:: len(xy) // _MOST_DRAWN + 1] for key, xy in drawn.items()})
        if drawn and tab.item and tab.item.id not in drawn:
            tab.list.choose(next(iter(drawn)))
        tab.redraw()
        count = sum(map(len, drawn.values()))
        tab.document.notify(" ".join([f"Read {count:,} points.", *located.warnings]))
        if warnings and (other := _ask(tab, warnings[0])):
            show_points(tab, paths, other)

    tab.worker.run("Reading the points", job, done)


def _ask(tab: "AtlasTab", warning: "PointWarning") -> _Reading | None:
    answers = [_MICROMETRES, _OTHER_COPY] if warning.units == "um" else [_OTHER_COPY, _MICROMETRES]
    answer = dialogs.ask(tab, warning.message, [*answers, _AS_THEY_ARE])
    if answer == _MICROMETRES:
        return _Reading(units="um")
    if answer == _OTHER_COPY:
        text = "How many times wider than this image was the copy that the points were found on?"
        scale = _ask_number(tab, text, warning.scale or 1)
        return _Reading(units="px", scale=scale) if scale else None
    if answer is None:
        tab.points.clear()
        tab.redraw()
    return None


def _ask_number(tab: "AtlasTab", question: str, suggestion: float) -> float | None:
    number, agreed = QInputDialog.getDouble(tab, "Points", question, suggestion, 1e-4, 1e6, 4)
    return number if agreed else None
