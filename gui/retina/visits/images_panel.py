"""The list of an eye's images: which is the reference, and how each of the others joined."""

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import (
    QHBoxLayout,
    QHeaderView,
    QPushButton,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from ....core.project.eye import Eye
from ....core.project.frame.edits import set_reference
from ...panels.tree_rows import STATUS_WORDS
from ...state.examples import open_visits_example
from ...widgets import theme
from ...widgets.drawing.changes import Changes
from ...widgets.labels import WholeWords, plain_label, plain_tip
from .image_fields import ImageFields
from .visits_state import Choice, VisitsState

_ID = Qt.ItemDataRole.UserRole


class ImagesPanel(QWidget):
    """Each visit with its images. A click on an image shows it alone."""

    def __init__(self, state: VisitsState) -> None:
        super().__init__()
        self._state, self._changes = state, Changes()
        self.tree = QTreeWidget()
        self.tree.setIndentation(10)
        self.tree.setRootIsDecorated(False)
        self.tree.setItemsExpandable(False)
        self.tree.setHeaderLabels(["Image", "Status", "Joined through"])
        self.tree.setItemDelegate(WholeWords(self.tree))
        self.tree.setMinimumHeight(120)
        header = self.tree.header()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
        header.resizeSection(2, header.sectionSizeHint(2))
        self.rows: dict[str | int, QTreeWidgetItem] = {}
        self.reason = plain_label()
        self.make_reference = QPushButton("Make reference")
        self.make_reference.setToolTip("Lay all the others on this image. No edit is lost.")
        self.correct = QPushButton("Check it…")
        self.correct.setToolTip("Open this image in the Retina tab, beside the one that it lies on")
        self.example = QPushButton("Open the example: an eye with three visits")
        self.fields = ImageFields(state.tab)
        self.remove = QPushButton("Remove")
        self.remove.setToolTip("Take this image out of the project. Its file stays as it is.")
        buttons = QHBoxLayout()
        for each in (self.make_reference, self.correct, self.remove):
            buttons.addWidget(each)
        column = QVBoxLayout(self)
        column.setContentsMargins(2, 4, 2, 2)
        column.addWidget(self.example)
        column.addWidget(self.tree, 1)
        column.addWidget(self.reason)
        column.addLayout(buttons)
        column.addWidget(self.fields)
        self.remove.clicked.connect(self._remove)
        self.tree.itemClicked.connect(self._choose)
        self.tree.itemActivated.connect(self._choose)
        self.make_reference.clicked.connect(self._set_reference)
        self.example.clicked.connect(lambda: open_visits_example(state.document, state.tab.worker))
        self.correct.clicked.connect(state.tab_requested)

    def refresh(self) -> None:
        """List the images, and explain the selected one."""
        state, tab = self._state, self._state.tab
        images = state.study_eye.images if state.study_eye else ()
        statuses = [state.status_of(image)[0] for image in images]
        if self._changes.any_in("rows", state.study_eye, statuses, tab.grader.is_blind):
            self._list(dict(zip((image.id for image in images), statuses, strict=True)))
        image = next((each for each in images if tab.item and each.id == tab.item.id), None)
        if image and self.tree.currentItem() is not self.rows[image.id]:
            with QSignalBlocker(self.tree):
                self.tree.setCurrentItem(self.rows[image.id])
        self.reason.setText(tab.grader.masked(self._explain(image)) if image else "")
        self.correct.setEnabled(image is not None)
        self.remove.setEnabled(image is not None)
        self.make_reference.setEnabled(bool(image and image.base and not self._is_reference(image)))
        self.fields.refresh()
        document = state.document
        is_spare = (
            document.is_example or not document.committed.items
        ) and not document.history.modified
        self.example.setVisible(is_spare and len(state.visits) < 2)
        self.example.setEnabled(not tab.worker.working)

    def _is_reference(self, image: Eye) -> bool:
        eye = self._state.study_eye
        return bool(eye and image.base and eye.frames[0].reference.id == image.id)

    def _route(self, image: Eye) -> str:
        """Name the next picture on the way to the reference."""
        eye = self._state.study_eye
        assert eye is not None
        if self._is_reference(image):
            return "★ reference"
        if eye.frame_of(image) is not eye.frames[0] or not image.base:
            return "not joined"
        through = eye.frames[0].through(image)
        if through is None or self._is_reference(through):
            return "the reference"
        return self._state.tab.file_name(through)

    def _list(self, statuses: dict[str, str]) -> None:
        state, scrolled = self._state, self.tree.verticalScrollBar().value()
        self.tree.clear()
        self.rows = {}
        for number, visit in enumerate(state.visits):
            heading = self.rows[number] = QTreeWidgetItem(self.tree, [state.name_of(number)])
            heading.setData(0, _ID, number)
            heading.setFirstColumnSpanned(True)
            font = heading.font(0)
            font.setBold(True)
            heading.setFont(0, font)
            for image in visit.images:
                status = statuses[image.id]
                texts = [
                    ": ".join(filter(None, (image.modality, state.tab.file_name(image)))),
                    STATUS_WORDS.get(status, status),
                    self._route(image),
                ]
                row = self.rows[image.id] = QTreeWidgetItem(heading, texts)
                row.setData(0, _ID, image.id)
                row.setForeground(1, QColor(theme.colour(status.replace("excluded", "waiting"))))
                for column, text in enumerate(texts):
                    row.setToolTip(column, plain_tip(text))
        self.tree.expandAll()
        self.tree.verticalScrollBar().setValue(scrolled)

    def _explain(self, image: Eye) -> str:
        tab, route = self._state.tab, self._route(image)
        (status, problem), verdict = self._state.status_of(image), image.verdict()
        name = (
            f"{tab.file_name(image)} ({image.id})" if tab.file_name(image) != image.id else image.id
        )
        if status == "waiting":
            return f"{name} is being joined…" if tab.worker.working else f"{name}: press Join."
        if self._is_reference(image):
            how = "is the reference. The other images are laid on it."
        elif route == "not joined":
            how = "is not joined to the others."
        elif verdict.status != "ok":
            how = f"may not fit on {route}. If it shows another eye, press Remove."
        else:
            error = "" if image.error_um is None else f", to within about {image.error_um:.0f} µm"
            how = f"is joined through {route}{error}."
        return " ".join(filter(None, (name, how, problem, verdict.message)))

    def _choose(self, row: QTreeWidgetItem) -> None:
        state, chosen = self._state, row.data(0, _ID)
        if isinstance(chosen, int):
            state.set(current=Choice(chosen))
            return
        for picture in [each for each in state.pictures if each.image.id == chosen][-1:]:
            state.current, state.kind = Choice(picture.visit, picture.key), picture.kind
        state.tab.selection.choose(chosen)
        state.go_to_scan(chosen)

    def _remove(self) -> None:
        state, image = self._state, self._state.tab.item
        if image and state.study_eye and state.document.is_unlocked(image):
            for other in [each for each in state.study_eye.ids if each != image.id][:1]:
                state.tab.selection.choose(other)  # The page stays on this eye.
            state.document.commit("Remove the image", state.document.committed.without([image.id]))

    def _set_reference(self) -> None:
        project, image = self._state.document.committed, self._state.tab.item
        if image:
            edits = set_reference(project.study_eye_of(image), image)
            self._state.document.edit_many("Choose the reference", edits, despite_locks=True)
