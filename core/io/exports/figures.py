"""A figure for each section and eye, as PNG or SVG."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from matplotlib.figure import Figure

from ...atlas.volume import Atlas
from ...progress import Progress, silent
from ...project.eye import Eye
from ...project.item import Item
from ...project.project import Project
from ...project.section import Section
from .figure_panel import encoded
from .item_files import write_for_each
from .sampling import export_stem

_DPI = 300
_MAX_SIDE = 1900


def write_figures(
    project: Project,
    atlas: Atlas | None,
    out: Path,
    kind: Literal["png", "svg"] = "png",
    identified: bool = False,
    progress: Progress = silent,
) -> list[Path]:
    """Write the figures. `identified` keeps eyes' file names and their photographs' borders."""

    def files_of(item: Item, share: Progress) -> Mapping[str, bytes]:
        name = (
            f"_{export_stem(item, project).removeprefix(f'{item.id}-')}"
            if isinstance(item, Section)
            else ""
        )
        return {
            f"{name}.{kind}": encoded(figure_of(item, atlas, _MAX_SIDE, identified), kind, _DPI)
        }

    return write_for_each(project.items, out / "figures_index.csv", files_of, progress, identified)


def figure_of(item: Item, atlas: Atlas | None, max_side: int, identified: bool) -> Figure:
    """Draw an item of either kind. Each kind's engine is loaded only if it is needed."""
    if isinstance(item, Eye):
        from .figure_eye import eye_figure

        return eye_figure(item, max_side, identified)
    from .figure_section import section_figure

    assert isinstance(item, Section)
    return section_figure(item, atlas, max_side)
