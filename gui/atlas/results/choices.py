"""The row of choices above the results."""

from collections.abc import Callable, Mapping
from itertools import permutations
from typing import Any

from PySide6.QtWidgets import QCheckBox, QComboBox, QHBoxLayout, QPushButton, QWidget

from ....core.analysis.groups.regions import Level, deepest_level
from ....core.analysis.groups.results import study_groups
from ....core.atlas.structures import StructureTree
from ....core.workflows.exporting.export import FORMATS, ExportOptions
from ...panels.export_dialog import export_with
from ...widgets import theme
from ...widgets.controls import WholeWordsBox, set_choices
from .groups_dialog import GroupsDialog
from .results_state import ResultsState

_MEASURES = {"density": "Density", "count": "Count", "area": "Area"}
_SIDES = {"both": "Both sides", "left": "Left side", "right": "Right side"}
_MOST_PAIRED_GROUPS = 6


class Choice(WholeWordsBox):
    """A combo box of values with their texts. It hides while there is nothing to choose from."""

    def __init__(self, tip: str, chosen: Callable[[Any], None]) -> None:
        super().__init__()
        self.setMinimumWidth(70)
        self.setMaximumWidth(230)
        self.setToolTip(tip)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self._values: list[Any] = []
        self.currentIndexChanged.connect(lambda index: chosen(self._values[index]))

    def offer(self, texts: Mapping[Any, str], current: Any, fewest: int = 2) -> None:
        """List these values, and show the current one, without taking that for a choice."""
        self._values = list(texts)
        set_choices(self, [*texts.values()], self._values.index(current) if current in texts else 0)
        if self.parentWidget() or len(texts) < fewest:  # Shown with no parent, it is a window.
            self.setVisible(len(texts) >= fewest)


def level_texts(tree: StructureTree, has_regions: bool) -> dict[Level, str]:
    """Return the levels that can be chosen, with their texts."""
    texts: dict[Level, str] = {"all": "All structures"}
    texts |= {depth: f"Level {depth}" for depth in range(1, deepest_level(tree))}
    return texts | ({"regions": "My regions"} if has_regions else {})


class ChoiceBar(QWidget):
    """Sets the question, and exports its answer."""

    def __init__(self, state: ResultsState) -> None:
        super().__init__()
        self._state = state
        self.cells = Choice("The cells to count, or the stain to measure", self._choose_cells)
        self.measure = Choice(
            "Density allows for how much of a structure each animal's sections show",
            lambda measure: state.ask(measure=measure),
        )
        self.level = Choice(
            "How finely to divide the atlas. Fewer rows are fewer tests, so q is lower.",
            lambda level: state.ask(level=level),
        )
        self.side = Choice("The hemisphere on show", lambda side: state.show(side=side))
        self.groups = Choice("The groups to compare", lambda groups: state.ask(groups=groups))
        self.specimen = Choice("Whose figures to show", lambda name: state.show(specimen=name))
        self.without_doubtful = QCheckBox("Leave out doubtful tissue")
        self.without_doubtful.setToolTip("Sections that are not ok, and parts that fit badly")
        self.without_doubtful.clicked.connect(lambda on: state.ask(without_doubtful=on))
        self.export = QPushButton(theme.icon("export"), "Export the tables…")
        self.export.clicked.connect(self._export)
        self.set_groups = QPushButton("Set the groups…")
        self.set_groups.clicked.connect(lambda: GroupsDialog(state.document, self).open())
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        boxes = self.cells, self.measure, self.level, self.side, self.groups, self.specimen
        for widget in (*boxes, self.without_doubtful):
            row.addWidget(widget)
        row.addStretch()
        row.addWidget(self.set_groups)
        row.addWidget(self.export)

    def refresh(self) -> None:
        """Offer what the study has."""
        state, question, results = self._state, self._state.question, self._state.results
        self.setVisible(results is not None)
        if results is None:
            return
        study, groups = results.study, study_groups(results.study)
        cells: dict[tuple[str, str | None], str] = {
            (name, kind): f"{name}: {kind}" if kind else name
            for name, classes in study.classes.items()
            for kind in ("", *classes)
        }
        is_stain = question.measure == "stained"
        self.measure.offer(_MEASURES if cells and not is_stain else {}, question.measure)
        stains = {
            (name, None): f"{name}, stained share" for name in state.document.committed.stains
        }
        offered = (cells or ({("", ""): "Area"} if stains else {})) | stains
        self.cells.offer(offered, (question.cells, None if is_stain else question.cell_class), 1)
        self.level.offer(
            level_texts(study.atlas.structures, bool(study.own_regions)), question.level
        )
        self.side.offer(_SIDES if len(results.sides) > 1 else {}, state.side)
        pairs = permutations(groups[:_MOST_PAIRED_GROUPS], 2)
        compared = {(): "All groups"} | {pair: f"{pair[1]} minus {pair[0]}" for pair in pairs}
        self.groups.offer(compared, question.groups)
        specimens = {"": "All specimens"} | {each.name: each.name for each in results.specimens}
        self.specimen.offer(specimens, state.specimen, fewest=3)
        self.without_doubtful.setChecked(question.without_doubtful)

    def _choose_cells(self, choice: tuple[str, str | None]) -> None:
        """A stain's channel comes with None for its class."""
        (name, kind), measure = choice, self._state.question.measure
        measure = "stained" if kind is None else "density" if measure == "stained" else measure
        self._state.ask(cells=name, cell_class=kind or "", measure=measure)

    def _export(self) -> None:
        question = self._state.question
        options = ExportOptions(
            point_sets=[question.cells] * bool(question.cells),
            cell_class=question.cell_class,
            measure=question.measure,
            level=question.level,
            groups=question.groups,
            without_doubtful=question.without_doubtful,
        )
        export_with(self._state.tab, self, FORMATS["groups"], options)
