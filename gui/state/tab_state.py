"""All that a tab's panels and tools share."""

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Generic

from PySide6.QtCore import QObject, Signal

from ...core.base.progress import Progress
from ...core.base.types import Array
from ...core.data.verdict import Verdict
from ...core.geometry.transform import Transform
from ...core.project.annotation import Annotation
from ...core.project.item import Item
from ...core.project.locks import Edits
from ...core.project.project import Project
from .document import Document
from .geometry import CanvasGeometry
from .grouping import Branch, Grouping
from .layers import Layers
from .selection import ItemT, Selection
from .statuses import Statuses
from .worker import Work, Worker


class TabState(QObject, Generic[ItemT]):
    """The document as one tab sees it. Whoever draws it listens to `changed`, and changes nothing.

    Attributes
    ----------
    branches
        The headings above each item, by its id.
    listed
        The same for the rows of the tree, after its search and its sorting.
    annotation_colour
        The colour of the next shape: the one last chosen.
    """

    noun: str
    grouping: Grouping
    geometry: CanvasGeometry[ItemT]

    changed = Signal()
    interrupted = Signal()
    """Any gesture in progress must end, without an edit."""
    marks_requested = Signal()
    """The page of landmarks should come to the front."""
    annotations_requested = Signal()
    """The same for the annotations."""
    spot_requested = Signal()
    """The view should go to the most doubtful spot of the item on show."""
    reveal_requested = Signal(Annotation)
    """The image that an annotation was drawn on should be shown."""

    def __init__(self, document: Document, worker: Worker) -> None:
        super().__init__()
        self.document, self.worker, self.grader = document, worker, document.grader
        self.selection: Selection[ItemT] = Selection()
        self.layers, self.statuses = Layers(), Statuses(worker)
        self.branches: dict[str, Branch] = {}
        self.listed: dict[str, Branch] = {}
        self.annotation_colour: str = Annotation.model_fields["colour"].default
        self._search: list[str] = []
        self._least_confident_first = self._is_shown = self._is_held = False
        self._listed_project: Project | None = None
        document.replaced.connect(self.selection.clear)
        document.replaced.connect(self.statuses.clear)
        document.changed.connect(self.update)
        for signal in (document.interrupted, self.selection.leaving):
            signal.connect(self.interrupt)
        for signal in (self.selection.changed, worker.started, worker.finished):
            signal.connect(self.update)
        self.statuses.changed.connect(self._list_again)

    @property
    def item(self) -> ItemT | None:
        """The item on show, with the preview of any drag."""
        return self.selection.item

    @property
    def transform(self) -> Transform | None:
        """That item's transform in force."""
        return self.selection.transform

    def items(self) -> Sequence[ItemT]:
        """Return this tab's items in `document.project`."""
        raise NotImplementedError

    def label(self, item: ItemT) -> str:
        """Return an item's name in the tree."""
        raise NotImplementedError

    def rating(self, item: ItemT, verdict: Verdict) -> str:
        """Return the figure that the tree shows beside an item's status."""
        return f"{verdict.confidence:.0%}" if item.origin == "automatic" else ""

    def details(self, item: ItemT) -> str:
        """Return what else tells an item from its neighbours in the tree."""
        return ""

    @staticmethod
    def read_thumbnail(item: Any) -> Array:
        """Return a small uint8 picture of an item. This runs in the worker."""
        raise NotImplementedError

    def load_images(self) -> None:
        """Start to load whatever the item on show lacks."""
        raise NotImplementedError

    def side_edits(self, ids: Collection[str], branch: Branch) -> Edits:
        """Return what else changes in items that are dropped on a branch."""
        return {}

    def may_see(self, annotation: Annotation) -> bool:
        """Whether one of this tab's marks may be shown to the person at the window."""
        return True

    def signed(self, annotation: Annotation) -> Annotation:
        """Return a new shape with whatever this tab records of who drew it, and when."""
        return annotation

    def editable_item(self) -> ItemT | None:
        """Return the item on show, unless it is locked, which the user is then told."""
        return self.item if self.item and self.document.is_unlocked(self.item) else None

    def interrupt(self) -> None:
        """End the gesture in progress, without an edit."""
        self.interrupted.emit()
        self.document.end_preview()

    def set_shown(self, shown: bool) -> None:
        """Say whether the tab is on screen. A hidden one reads no image."""
        self._is_shown = shown
        self.update() if shown else self.interrupt()

    def set_listing(self, search: str, least_confident_first: bool) -> None:
        """Choose the items that the tree lists, and their order."""
        self._search, self._least_confident_first = search.casefold().split(), least_confident_first
        self._list_again()

    def run_each(
        self,
        step: str,
        items: Sequence[ItemT],
        job: Callable[[ItemT, Progress], ItemT],
        merge_key: Hashable = None,
        is_wanted: Callable[[], bool] = lambda: True,
    ) -> None:
        """Run a job on each item, as it is when its turn comes. The results undo together.

        `is_wanted` is asked on the window's thread, before each job and before its result is taken.
        """
        merge_key = merge_key or object()

        def prepare(item_id: str) -> Work[tuple[Item, Item]] | None:
            item: Any = self.document.committed.find(item_id)
            if item is None or item.locked or not is_wanted():
                return None
            return lambda progress: (item, job(item, progress))

        def receive(result: tuple[Item, Item]) -> None:
            if is_wanted():
                self.document.apply_results(step, [result], merge_key)

        self.worker.run_each(step, [item.id for item in items], prepare, receive)

    def update(self) -> None:
        """Follow the document, start any loads, and then have the tab drawn."""
        order, project = self.selection.order, self.document.committed
        is_new = project is not self._listed_project and not self.document.previewing
        if is_new:
            self._listed_project, self.branches = project, self.grouping.branches(project)
            self.listed = self._listing()
            order = list(self.listed)
        self.selection.follow(self.items(), order)
        if not self.document.previewing:
            self.statuses.check_files(self.items() if is_new else (), self.item)
        if self._is_shown:
            self.load_images()
            if not self._is_held:
                self.changed.emit()

    @contextmanager
    def drawn_once(self) -> Iterator[None]:
        """Draw the tab only after all of a command's steps."""
        self._is_held = True
        try:
            yield
        finally:
            self._is_held = False
            self.update()

    def _list_again(self) -> None:
        self._listed_project = None
        self.update()

    def _listing(self) -> dict[str, Branch]:
        if not (self._search or self._least_confident_first):
            return self.branches
        found = [item for item in self.items() if not self._search or self._matches(item)]
        if self._least_confident_first:
            return {item.id: () for item in sorted(found, key=self.statuses.urgency)}
        ids = {item.id for item in found}
        return {item_id: branch for item_id, branch in self.branches.items() if item_id in ids}

    def _matches(self, item: ItemT) -> bool:
        names = (heading.name for heading in self.branches[item.id])
        text = " ".join((*names, self.label(item), self.details(item))).casefold()
        whole_words = item.id, self.statuses.status(item)[0]
        return all(word in text or word in whole_words for word in self._search)
