"""What a caller can choose about an export."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ...base.destination import Consent


@dataclass(frozen=True)
class ExportOptions:
    """The choices that some formats take.

    Attributes
    ----------
    items, specimens
        The ids of the items, and the names of the specimens, to export. With none, all are. Files
        of points are taken to be about those specimens.
    points
        Files of points, or folders of them. With none, the points saved in the project are used.
    point_sets
        The names of the saved points to use. With none, all are.
    units, scale, pixel_um
        The points' units; how many times larger the copy of the image was on which they were
        found; and the pixel size, for points in µm.
    to
        The id of an eye's image, to which the points of that eye's other images are carried.
    grader
        Whose outlines of lesions to measure. With none, each grader's are.
    threshold, dark_stain
        What counts as stained: values above this, in the file's units, or below it. With none,
        each channel has the threshold that is saved in the project.
    identified
        Whether to keep eyes' file names, dates and burnt-in text.
    with_doubtful
        Whether a mosaic also takes the pictures whose status is `check`.
    replace_files
        Whether files that Registra did not write may be replaced, or which ones.
    cell_class, measure, level, groups, without_doubtful
        What a study's results compare. See `analysis.groups.study.Question`.
    structures
        The ids, acronyms or names of the structures to plot. With none, those of the lowest q.
    plane, slices, by_side
        How a heat map cuts the atlas, and whether each hemisphere shows its own values.
    labels, show_cells
        What a section's figure shows. `level` chooses its outlines.
    probe_spacing_um, probe_tip_um, probe_sites
        A probe's recording sites: how far apart, how far the first is from the tip, and how many.
    view, show_sections, show_domains
        The side from which a scene is pictured, and whether it has these besides `structures`.
    """

    items: Sequence[str] = ()
    points: Sequence[Path] = ()
    point_sets: Sequence[str] = ()
    units: Literal["auto", "px", "um"] = "auto"
    scale: float | None = None
    pixel_um: float | None = None
    threshold: float | None = None
    dark_stain: bool = False
    en_face_map: Path | None = None
    identified: bool = False
    replace_files: Consent = False
    specimens: Sequence[str] = ()
    cell_class: str = ""
    measure: Literal["density", "count", "area", "stained"] = "density"
    level: int | Literal["all", "regions"] | None = None
    groups: Sequence[str] = ()
    without_doubtful: bool = False
    structures: Sequence[str] = ()
    plane: Literal["coronal", "sagittal", "horizontal"] | None = None
    slices: int = 6
    by_side: bool = False
    labels: Literal["none", "few", "all"] = "few"
    show_cells: bool = False
    probe_spacing_um: float | None = None
    probe_tip_um: float = 0
    probe_sites: int | None = None
    view: str = "oblique"
    show_sections: bool = False
    show_domains: bool = False
    to: str = ""
    with_doubtful: bool = False
    grader: str | None = None
