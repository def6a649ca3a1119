"""Adding eyes: from dropped files, from a table of pairs, or through a dialog."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from PySide6.QtWidgets import (
    QDialog,
    QListWidget,
    QVBoxLayout,
    QWidget,
)

from ....core.base.errors import RegistraError
from ....core.base.progress import Progress
from ....core.data.source import Source
from ....core.io.oct import OCT_SUFFIXES, is_volume, list_series
from ....core.io.tables.reading import TABLE_SUFFIXES
from ....core.project.eye import Eye
from ....core.workflows.items import as_source
from ....core.workflows.pairs import Pair, PairTable, read_pairs
from ....core.workflows.study.subjects import groups_in, with_groups, with_known_subjects
from ...state.retina_state import RetinaState
from ...widgets import dialogs
from ...widgets.labels import plain_label
from .add_dialog import AddEyeDialog


def ask_for_eye(
    state: RetinaState, parent: QWidget, scan: Path | None = None, photograph: Path | None = None
) -> None:
    """Open the dialog that adds an eye, with any files that are known."""
    dialog = AddEyeDialog(parent, scan, photograph)
    dialog.pair_chosen.connect(lambda pair: add(state, parent, [pair]))
    dialog.table_chosen.connect(lambda path: add_paths(state, parent, [path]))
    dialog.open()


def add_paths(state: RetinaState, parent: QWidget, paths: list[Path]) -> None:
    """Add what is plain from the files themselves, and ask about the rest."""

    def add_table(table: PairTable) -> None:
        add(state, parent, table.pairs)
        if table.notes:
            dialogs.warn(parent, " ".join(table.notes))

    if len(paths) == 1 and paths[0].suffix.lower() in TABLE_SUFFIXES:
        state.worker.run("Reading the table", lambda _: read_pairs(paths[0]), add_table)
        return

    def decide(volumes: list[Path]) -> None:
        pictures = [path for path in paths if path not in volumes]
        is_lone_folder = not pictures and len(volumes) == 1 and _lacks_photograph(volumes[0])
        if len(volumes) == len(pictures) == 1:
            add(state, parent, [Pair(volumes[0], pictures[0])])
        elif is_lone_folder:
            ask_for_eye(state, parent, volumes[0])
        elif not pictures:
            add(state, parent, [Pair(volume) for volume in volumes])
        elif not volumes and len(pictures) > 2:  # the B-scans themselves
            ask_for_eye(state, parent, pictures[0].parent)
        elif len(paths) == 1 and state.item and state.item.fundus is None:
            ask_for_eye(state, parent, state.item.source.path, pictures[0])
        elif not volumes:
            photograph = max(pictures, key=lambda p: ("fundus" in p.name.lower(), _bytes(p)))
            scan = next((path for path in pictures if path != photograph), None)
            ask_for_eye(state, parent, scan, photograph)
        else:
            dialogs.warn(
                parent,
                "These files do not say which photograph belongs to which scan. Drop one pair at "
                "a time, or a table with the columns oct and fundus.",
            )

    state.worker.run(
        "Looking at the files", lambda p: [f for f in paths if is_volume(f, p)], decide
    )


def add(state: RetinaState, parent: QWidget, pairs: Sequence[Pair]) -> None:
    """Add an eye for each pair, and register them. A lone file's series is the user's choice."""

    def list_each(progress: Progress) -> list[list[str]]:
        found = []
        for index, pair in enumerate(pairs):
            progress(index / len(pairs), "")
            found.append([""])
            with suppress(RegistraError):  # registering it gives the reason, in its own row
                found[-1] = list_series(pair.oct)
        return found

    def choose(found: list[list[str]]) -> None:
        chosen = []
        for pair, names in zip(pairs, found, strict=True):
            scenes = [pair.series - 1] if pair.series else list(range(len(names)))
            if len(scenes) > 1 and len(pairs) == 1:
                scenes = _choose_series(parent, pair.oct, names)
            chosen += [(pair, scene) for scene in scenes]
        if chosen:
            _commit(state, chosen)

    state.worker.run("Listing series", list_each, choose)


def _commit(state: RetinaState, chosen: list[tuple[Pair, int]]) -> None:
    state.document.leave_example()
    project = state.document.committed
    eyes = [
        Eye(
            id=new_id,
            source=as_source(Source(path=pair.oct, scene=scene)),
            fundus=as_source(pair.fundus) if pair.fundus else None,
            scan_mm=pair.scan_mm,
            side=pair.side,
            subject=pair.subject,
            visit=pair.visit,
            date=pair.date,
            modality=pair.modality,
        )
        for new_id, (pair, scene) in zip(project.new_ids("eye", len(chosen)), chosen, strict=True)
    ]
    project = project.with_items(with_known_subjects(project, eyes))
    state.document.commit(
        "Add eye" + "s" * (len(eyes) > 1),
        with_groups(project, groups_in(pair for pair, _ in chosen)),
    )
    state.selection.choose(eyes[0].id)
    state.register(eyes)


def _lacks_photograph(volume: Path) -> bool:
    return volume.suffix.lower() not in OCT_SUFFIXES


def _bytes(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _choose_series(parent: QWidget, path: Path, names: list[str]) -> list[int]:
    dialog, series = QDialog(parent), QListWidget()
    dialog.setWindowTitle("Choose the series")
    series.addItems(names)
    series.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
    buttons, ok = dialogs.ok_and_cancel(dialog, "Add")
    ok.setEnabled(False)
    series.itemSelectionChanged.connect(lambda: ok.setEnabled(bool(series.selectedItems())))
    series.itemDoubleClicked.connect(dialog.accept)
    column = QVBoxLayout(dialog)
    column.addWidget(plain_label(f"{path.name} holds {len(names)} series. Choose one or more."))
    column.addWidget(series)
    column.addWidget(buttons)
    chosen = sorted(map(series.row, series.selectedItems())) if dialog.exec() else []
    dialog.deleteLater()
    return chosen
