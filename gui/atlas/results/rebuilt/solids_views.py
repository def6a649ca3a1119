"""The volumes of sites and domains, each structure's share, and the overlap of two domains."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from .....core.analysis.groups.regions import Level
from .....core.analysis.reconstruction.domains import Domain, compare_domains
from .....core.analysis.reconstruction.solids import Solid
from .....core.atlas.volume import Atlas
from .....core.base.progress import Progress
from .....core.exports.tables.reconstructions import Row, overlap_row, share_rows, solid_row
from .....core.project.project import Project
from .....core.workflows.exporting.export import FORMATS, ExportOptions
from ....panels.export_dialog import export_with
from ....widgets import theme
from ....widgets.drawing.changes import Changes
from ....widgets.labels import plain_label
from ...wording import place_text
from ..choices import Choice
from ..results_state import ResultsState
from .rebuilding import Answer, Rebuilding
from .rows_table import Columns, RowsTable, cell_text, verdict_text

_SHARES: Columns = {
    "acronym": ("", ""),
    "structure": ("Structure", ""),
    "volume_mm3": ("mm³", ".4f"),
    "share": ("Share", ".1%"),
}
_SITE_SHARES: Columns = {**_SHARES, "share_of_structure": ("Of the structure", ".1%")}
_DOMAIN_SHARES: Columns = {**_SHARES, "stained_share": ("Of its sampled tissue", ".1%")}
_OVERLAPS: Columns = {
    "other": ("Compared with", ""),
    "dice": ("Dice", ".2f"),
    "overlap_mm3": ("Overlap, mm³", ".4f"),
    "share_of_first": ("Of this", ".1%"),
    "share_of_second": ("Of that", ".1%"),
    "status": ("Status", ""),
}
_Details = tuple[str, list[Row], list[Row]]
"""A solid's summary, its structures' rows, and the rows of its overlaps."""


class _SolidsView(QWidget):
    """Shows one site or domain at a time."""

    format: str
    columns: Columns
    when_none: str

    def __init__(self, state: ResultsState) -> None:
        super().__init__()
        self.state, self.rebuilding = state, Rebuilding.of(state)
        self._details, self._changes, self._chosen = Answer[_Details](state), Changes(), ("", "")
        self.solid = Choice("The one on show", self._choose)
        self.summary, self.table, self.overlaps = plain_label(), RowsTable(), RowsTable()
        self.export = QPushButton(theme.icon("export"), "Tables and volumes…")
        self.export.clicked.connect(self._export)
        column, row = QVBoxLayout(self), QHBoxLayout()
        column.setContentsMargins(2, 3, 0, 0)
        row.addWidget(self.solid)
        row.addStretch()
        row.addWidget(self.export)
        column.addLayout(row)
        column.addWidget(self.summary)
        column.addWidget(self.table, 3)
        column.addWidget(self.overlaps, 1)

    def ask(self) -> tuple[Sequence[Solid] | None, str]:
        """Return the solids, or else None and the reason."""
        raise NotImplementedError

    def refresh(self) -> None:
        """Show the chosen solid."""
        solids, message = self.ask()
        by_key = {(each.name, each.specimen): each for each in solids or ()}
        solid = by_key.get(self._chosen) or next(iter(by_key.values()), None)
        asked = solid, solids or (), self.state.question.level
        details = solid and self._details.ask(partial(_describe, solid, *asked[1:]), *asked)
        if solids is not None:
            message = self._details.message if solids else self.when_none
        if not self._changes.any_in("", details, message, self.state.side):
            return
        titles = {
            key: ", ".join(key) + " ⚠" * (each.verdict.status != "ok")
            for key, each in by_key.items()
        }
        self.solid.offer(titles, self._chosen, fewest=1)
        self.export.setEnabled(solid is not None)
        summary, shares, overlaps = details or (message, [], [])
        self.summary.setText(summary)
        on_side = [row for row in shares if row["hemisphere"] == self.state.side and row["share"]]
        self.table.show_rows(self.columns, on_side)
        self.overlaps.show_rows(_OVERLAPS, overlaps, wide="other")
        self.overlaps.setVisible(bool(overlaps))

    def _choose(self, key: tuple[str, str]) -> None:
        self._chosen = key
        self.state.update()

    def _export(self) -> None:
        state = self.state
        specimens = [state.specimen] * bool(state.specimen)
        options = ExportOptions(specimens=specimens, level=state.question.level)
        export_with(state.tab, self, FORMATS[self.format], options)


class SitesView(_SolidsView):
    """Injection sites and lesions."""

    format = "sites"
    columns = _SITE_SHARES
    when_none = (
        "No site is outlined. In the Atlas tab, press Shift+G and draw around it on each section."
    )

    def __init__(self, state: ResultsState) -> None:
        super().__init__(state)
        self._sites = Answer[list[Solid]](state)

    def ask(self) -> tuple[Sequence[Solid] | None, str]:
        return self._sites.ask(self.rebuilding.reconstructor.sites), self._sites.message


class DomainsView(_SolidsView):
    """Each channel's stained tissue."""

    format = "domains"
    columns = _DOMAIN_SHARES
    when_none = "No channel has a threshold. Set one on the Atlas tab's Cells page."

    def ask(self) -> tuple[Sequence[Solid] | None, str]:
        return self.rebuilding.ask_domains(), self.rebuilding.domains.message

    def showEvent(self, event: object) -> None:
        self.rebuilding.domains.resume()


def _describe(
    solid: Solid,
    others: Sequence[Solid],
    level: Level,
    project: Project,
    atlas: Atlas,
    progress: Progress,
) -> _Details:
    row, overlaps = solid_row(solid, atlas), []
    volume = f"{cell_text(row['volume_mm3'], '#.3g')} mm³"
    if not atlas.calibrated:
        volume = f"{cell_text(row['volume_voxels'], ',.0f')} voxels"
    lines = [f"Volume in the atlas: {volume}. Sections: {len(solid.sections)}."]
    if len(solid.voxels):
        lines.append(f"Centre: {place_text(solid.centre_um, atlas)}")
    for other in others:
        if isinstance(solid, Domain) and isinstance(other, Domain) and other is not solid:
            progress(0, "")
            overlap = compare_domains(solid, other)
            about = {"other": f"{other.name}, {other.specimen}"} | overlap.verdict.model_dump()
            overlaps.append(overlap_row(overlap, atlas) | about)
    summary = "\n".join(filter(None, [*lines, verdict_text(solid.verdict)]))
    return summary, share_rows(solid, atlas, level, project.naming.of(atlas).regions), overlaps
