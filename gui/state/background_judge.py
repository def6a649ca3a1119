"""Judging each corrected result against its images, in the background."""

from functools import partial

from PySide6.QtCore import QObject

from ...core.base.progress import Progress
from ...core.data.atlas_link import AtlasLink
from ...core.project.item import Item
from ...core.project.sources import sources_of
from .document import Document
from .worker import Worker


class BackgroundJudge(QObject):
    """Keeps the status of every corrected item up to date. A judgement is no undo step."""

    def __init__(self, document: Document, worker: Worker) -> None:
        super().__init__(document)
        self._document, self._worker = document, worker
        self._seen: dict[str, Item] = {}
        self._unjudgeable: set[object] = set()
        self._is_busy = False
        document.replaced.connect(self._forget)
        document.changed.connect(self._judge_next)

    def _judge_next(self) -> None:
        if self._is_busy or self._document.previewing:
            return
        project = self._document.committed
        for item in project.items:
            if self._seen.get(item.id) is item:
                continue
            if item.needs_judging and _request_of(item) not in self._unjudgeable:
                self._is_busy = True
                done = partial(self._keep, item)
                job = partial(_judge, item, project.atlas)
                self._worker.latest(self, job, done, partial(self._fail, item))
                return
            self._seen[item.id] = item

    def _keep(self, asked: Item, judged: Item) -> None:
        self._is_busy = False
        project = self._document.committed
        now = project.find(asked.id)
        if judged.needs_judging:
            self._unjudgeable.add(_request_of(asked))
        elif now and now.mapping_hash == asked.mapping_hash:
            self._document.amend(project.with_items([now.replace(judgement=judged.judgement)]))
        self._judge_next()

    def _fail(self, asked: Item, error: Exception) -> None:
        self._worker.reason(error)
        self._keep(asked, asked)

    def _forget(self) -> None:
        self._seen, self._unjudgeable, self._is_busy = {}, set(), False


def _request_of(item: Item) -> object:
    return item.id, item.mapping_hash, *sources_of(item).values()


def _judge(item: Item, link: AtlasLink | None, progress: Progress) -> Item:
    from ...core.workflows.batch.jobs import linked_atlas
    from ...core.workflows.judging import judge

    return judge(item, linked_atlas(link) if link and item.kind == "section" else None)
