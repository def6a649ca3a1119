"""Adding pairs and images: from dropped files, from a table, or through a dialog."""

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
from ....core.project.frame.edits import set_reference
from ....core.project.frame.study_eye import StudyEye
from ....core.project.locks import edit_items
from ....core.project.project import Project
from ....core.project.specimen import name_key
from ....core.workflows.items import as_source
from ....core.workflows.pairs import Pair, PairTable, read_pairs
from ....core.workflows.study.subjects import groups_in, with_groups, with_known_subjects
from ...state.retina_state import RetinaState
from ...widgets import dialogs
from ...widgets.labels import plain_label
from .add_dialog import AddEyeDialog
from .finding import are_bscans, holds_several
from .images_dialog import ImagesDialog
from .joining import join_in_background


def ask_for_eye(
    state: RetinaState, parent: QWidget, scan: Path | None = None, photograph: Path | None = None
) -> None:
    """Open the dialog that adds an eye, with any files that are known."""
    dialog = AddEyeDialog(parent, scan, photograph)
    dialog.pair_chosen.connect(lambda pair: add(state, parent, [pair]))
    dialog.table_chosen.connect(lambda path: add_paths(state, parent, [path]))
    dialog.several_wanted.connect(
        lambda: ask_for_images(state, parent, [*filter(None, (scan, photograph))])
    )
    dialog.open()


def ask_for_images(
    state: RetinaState, parent: QWidget, paths: Sequence[Path] = (), beside: StudyEye | None = None
) -> None:
    """Open the dialog that adds any number of images. It suggests the eye that they go `beside`."""
    dialog = ImagesDialog(state, parent, beside)
    dialog.rows_chosen.connect(lambda rows: add(state, parent, rows))
    dialog.table_chosen.connect(lambda path: add_paths(state, parent, [path]))
    dialog.open()
    dialog.add_paths(paths)


def add_paths(
    state: RetinaState, parent: QWidget, paths: list[Path], to_visits: bool = False
) -> None:
    """Add what is plain from the files themselves, and ask about the rest.

    Files that are dropped `to_visits` are images to join, and never a pair.
    """

    def add_table(table: PairTable) -> None:
        add(state, parent, table.pairs)
        if table.notes:
            dialogs.warn(parent, " ".join(table.notes))

    if len(paths) == 1 and paths[0].suffix.lower() in TABLE_SUFFIXES:
        state.worker.run("Reading the table", lambda _: read_pairs(paths[0]), add_table)
        return
    if to_visits:
        beside = state.document.committed.study_eye_of(state.item) if state.item else None
        ask_for_images(state, parent, paths, beside)
        return

    def find_volumes(progress: Progress) -> list[Path] | None:
        """Return those of the paths that are scans, or None if they are not all meant as pairs."""
        if any(path.is_dir() and holds_several(path, progress) for path in paths):
            return None
        volumes = [path for path in paths if is_volume(path, progress)]
        pictures = [path for path in paths if path not in volumes]
        if volumes and pictures:
            return volumes if len(paths) == 2 else None
        return volumes if len(pictures) <= 2 or are_bscans(pictures) else None

    def decide(volumes: list[Path] | None) -> None:
        if volumes is None:
            ask_for_images(state, parent, paths)
            return
        pictures, item = [path for path in paths if path not in volumes], state.item
        if volumes and pictures:
            add(state, parent, [Pair(volumes[0], pictures[0])])
        elif len(volumes) == 1 and _lacks_photograph(volumes[0]):
            ask_for_eye(state, parent, volumes[0])
        elif volumes:
            add(state, parent, [Pair(volume) for volume in volumes])
        elif len(pictures) > 2:  # the B-scans themselves
            ask_for_eye(state, parent, pictures[0].parent)
        elif len(paths) == 1 and item and item.joins:
            add_paths(state, parent, paths, to_visits=True)
        elif len(paths) == 1 and item and item.fundus is None:
            ask_for_eye(state, parent, item.source.path, pictures[0])
        else:
            photograph = max(pictures, key=lambda p: ("fundus" in p.name.lower(), _bytes(p)))
            scan = next((path for path in pictures if path != photograph), None)
            ask_for_eye(state, parent, scan, photograph)

    state.worker.run("Looking at the files", find_volumes, decide)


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
            if len(scenes) > 1 and len(pairs) == 1 and not pair.joins:
                scenes = _choose_series(parent, pair.oct, names)
            chosen += [(pair, scene) for scene in scenes]
        if chosen:
            _commit(state, chosen)

    state.worker.run("Listing series", list_each, choose)


def _commit(state: RetinaState, chosen: list[tuple[Pair, int]]) -> None:
    state.document.leave_example()
    project = state.document.committed
    if not (chosen := _without_known(project, chosen)):
        state.document.notify("The project has all these images already.")
        return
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
            joins=pair.joins,
        )
        for new_id, (pair, scene) in zip(project.new_ids("eye", len(chosen)), chosen, strict=True)
    ]
    project = project.with_items(with_known_subjects(project, eyes))
    for eye in (eye for eye, (pair, _) in zip(eyes, chosen, strict=True) if pair.is_reference):
        project, _ = edit_items(project, set_reference(project.study_eye_of(eye), eye), True)
    step = ("Add image" if eyes[0].joins else "Add eye") + "s" * (len(eyes) > 1)
    state.document.commit(step, with_groups(project, groups_in(pair for pair, _ in chosen)))
    state.selection.choose(eyes[0].id)
    if eyes[0].joins:
        join_in_background(state, step, [eye.id for eye in eyes], extends_last_step=True)
        state.visits_requested.emit()
    else:
        state.register(eyes)


def _without_known(project: Project, chosen: list[tuple[Pair, int]]) -> list[tuple[Pair, int]]:
    """Pass over the images that an eye has already, so that a table can be added again."""
    known = {
        (eye.source.path, eye.source.scene, name_key(eye.subject), eye.side)
        for eye in project.eyes
        if eye.joins
    }
    return [
        (pair, scene)
        for pair, scene in chosen
        if not pair.joins
        or (as_source(pair.oct).path, scene, name_key(pair.subject), pair.side) not in known
    ]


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
