"""The heat map of a specimen, of the groups, or of their difference."""

from matplotlib.figure import Figure
from PySide6.QtGui import QCursor
from PySide6.QtWidgets import QSpinBox, QToolTip

from ....core.analysis.groups.results import Results
from ....core.atlas.pose import standard_views
from ....core.base.progress import Progress
from ....core.base.types import XY
from ....core.exports.figures import heat_map
from ....core.exports.figures.group_plot import number_text
from ...widgets.labels import plain_tip
from .choices import Choice
from .figure_view import FigureView
from .results_state import ResultsState
from .table_columns import shown_specimen

_MOST_ROWS = 6


class HeatView(FigureView):
    """Pointing at a structure gives its value, and a click chooses it in the table."""

    def __init__(self, state: ResultsState) -> None:
        self.subject = Choice("What to map", self._set_subject)
        self.plane = Choice("How to cut the atlas", self._set_plane)
        self.slices = QSpinBox(minimum=1, maximum=12, value=3, suffix=" slices")
        super().__init__(state, "heatmap", self.subject, self.plane, self.slices)
        self._subject: int | None = None
        self._plane = ""
        self.slices.valueChanged.connect(state.update)
        self.canvas.pointed.connect(self._point)

    def refresh(self) -> None:
        """Draw the chosen subjects."""
        state, results = self.state, self.state.results
        look = self._subject, self._plane, self.slices.value(), state.side != "both"
        if not self.changes.any_in("map", results, state.specimen, state.message, *look):
            return
        if results is None:
            self.show_figure(None, state.message)
            return
        specimen = shown_specimen(results, state.specimen)
        if specimen is None and results.groups:
            subjects = heat_map.group_subjects(results)
        else:
            subjects = heat_map.specimen_subjects(results)
            subjects = subjects if specimen is None else [subjects[specimen]]
        titles = {index: each.title for index, each in enumerate(subjects)}
        together: dict[int | None, str] = (
            {None: "All together"} if 1 < len(titles) <= _MOST_ROWS else {}
        )
        self.subject.offer({**together, **titles}, self._subject)
        if self._subject in titles or not together:
            subjects = [subjects[self._subject if self._subject in titles else 0]]
        views = standard_views(results.study.atlas)
        planes = {"": "As the sections"} | {view.name: view.name.capitalize() for view in views}
        self.plane.offer(planes, self._plane)
        self.show_figure(
            _HeatMap(results, subjects, self._plane * (self._plane in planes), *look[2:])
        )

    def _set_subject(self, index: int | None) -> None:
        self._subject = index
        self.state.update()

    def _set_plane(self, name: str) -> None:
        self._plane = name
        self.state.update()

    def _point(self, axes: int, xy: XY, is_click: bool) -> None:
        QToolTip.hideText()
        drawn = self.canvas.request
        if not isinstance(drawn, _HeatMap) or not 0 <= axes < len(drawn.subjects) * len(
            drawn.slices
        ):
            return
        row, column = divmod(axes, len(drawn.slices))
        structure, value = heat_map.value_at(
            drawn.results, drawn.subjects[row], drawn.slices[column], xy
        )
        if structure:
            QToolTip.showText(QCursor.pos(), plain_tip(f"{structure.name}: {number_text(value)}"))
            if is_click and drawn.results.regions.row_of(structure.id) is not None:
                self.state.choose([structure.id])


class _HeatMap:
    """A request for a heat map, which keeps its slices for the mouse once they are cut."""

    def __init__(
        self,
        results: Results,
        subjects: list[heat_map.Subject],
        plane: str,
        count: int,
        by_side: bool,
    ) -> None:
        self.results, self.subjects, self._cutting = results, subjects, (count, plane, by_side)
        self.slices: list[heat_map.Slice] = []

    def __call__(self, inches: XY, is_for_file: bool, progress: Progress) -> Figure:
        self.slices = self.slices or heat_map.cut_slices(self.results, *self._cutting)
        return heat_map.heat_map(
            self.results, self.subjects, self.slices, None if is_for_file else inches
        )
