"""A figure for each section and eye, as PNG or SVG."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from matplotlib.figure import Figure

from ...atlas.volume import Atlas
from ...base.progress import Progress, silent
from ...project.eye import Eye
from ...project.item import Item
from ...project.project import Project
from ...project.section import Section
from ..item_files import write_for_each
from ..sections.sampling import export_stems
from .panel import encode_figure
from .section_style import CLEAN, REVIEW, SectionStyle

_DPI = 300
_MAX_SIDE = 1900


def write_figures(
    project: Project,
    atlas: Atlas | None,
    out: Path,
    kind: Literal["png", "svg"] = "png",
    identified: bool = False,
    progress: Progress = silent,
    style: SectionStyle = CLEAN,
) -> list[Path]:
    """Write the figures. `identified` keeps eyes' file names and their photographs' borders."""

    names = {key: "_" + stem.removeprefix(f"{key}-") for key, stem in export_stems(project).items()}

    def files_of(item: Item, share: Progress) -> Mapping[str, bytes]:
        figure = figure_of(item, atlas, _MAX_SIDE, identified, style)
        return {f"{names.get(item.id, '')}.{kind}": encode_figure(figure, kind, _DPI)}

    return write_for_each(
        project, project.items, out / "figures_index.csv", files_of, progress, identified
    )


def figure_of(
    item: Item, atlas: Atlas | None, max_side: int, identified: bool, style: SectionStyle = REVIEW
) -> Figure:
    """Draw an item of either kind. Each kind's engine is loaded only if it is needed."""
    if isinstance(item, Eye):
        from .eye import eye_figure

        return eye_figure(item, max_side, identified)
    from .section import section_figure

    assert isinstance(item, Section)
    return section_figure(item, atlas, max_side, style)
