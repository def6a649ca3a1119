"""Detecting and marking cells in the background, as one undo step a run."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count

from ....core.base.errors import RegistraError
from ....core.base.progress import Progress, portion
from ....core.base.workers import Workers
from ....core.project.section import Section
from ....core.workflows.cells.detecting import SectionCells, detect_in_sections, with_cells
from ....core.workflows.cells.thresholds import mark_section, with_stain
from ....core.workflows.study.point_sets import saved_on, usable_name
from ...state.atlas_state import AtlasState
from ...state.worker import Work
from ..views.section_views import POINTS
from .choices import CellChoices

_BATCH_PIXELS, _BATCH_SECTIONS = 100_000_000, 16
"""Sections are searched several at a time, so that small ones too keep every core busy."""
_Job = Callable[[Sequence[Section], Progress], list[SectionCells]]


class CellJobs:
    """Does what `registra detect`, `threshold` and `mark-positive` do."""

    def __init__(self, state: AtlasState, choices: CellChoices) -> None:
        self._state, self._choices = state, choices

    def detect(self, sections: Sequence[Section]) -> None:
        """Find the cells of these sections. Cancelling keeps what is done, for a later run."""
        settings = self._choices.request
        try:
            name = usable_name(self._state.document.committed, self._choices.name, "cells")
        except RegistraError as error:
            self._state.document.notify(str(error))
            return

        def job(batch: Sequence[Section], progress: Progress) -> list[SectionCells]:
            return list(detect_in_sections(batch, name, settings, Workers(), progress))

        self._choices.previews_cells = False
        self._run("Detect cells", "Found", sections, job)

    def save_threshold(self, remove: bool = False) -> None:
        """Save the threshold on show for its channel, or remove that channel's."""
        choices = self._choices
        channel, stain = choices.channel_to_threshold, None if remove else choices.stain_on_show
        choices.tried_stains.pop(channel, None)
        step = "Remove the threshold" if remove else "Save the threshold"
        self._state.document.try_commit(step, partial(with_stain, channel=channel, stain=stain))

    def mark_positive(self) -> None:
        """Class the set's cells on every section by the threshold on show, which is saved too."""
        choices = self._choices
        name, sizes = choices.name, choices.request
        channel, stain = choices.channel_to_threshold, choices.stain_on_show

        def job(batch: Sequence[Section], progress: Progress) -> list[SectionCells]:
            parts = (portion(progress, n / len(batch), (n + 1) / len(batch)) for n in count())
            return [mark_section(each, name, channel, stain, sizes, next(parts)) for each in batch]

        self.save_threshold()
        marked = [each for each in self._state.items() if saved_on(each, name) is not None]
        self._run("Mark positive cells", "Marked", marked, job)

    def _run(self, step: str, verb: str, sections: Sequence[Section], job: _Job) -> None:
        state, document = self._state, self._state.document
        merge_key, counts = object(), []
        remarks: Counter[str] = Counter()

        def prepare(ids: list[str]) -> Work[list[SectionCells]]:
            return partial(job, [each for each in document.committed.sections if each.id in ids])

        def receive(results: list[SectionCells]) -> None:
            project = document.committed
            for result in results:
                project = with_cells(project, result)
                remarks.update(filter(None, [result.error, *result.doubts]))
                counts.extend([] if result.saved is None else [len(result.saved)])
            document.commit(step, project, merge_key)
            tally = f"{verb} {sum(counts):,} cells on {len(counts)} of {len(sections)} sections."
            notes = [text for text, _ in remarks.most_common(2)]
            document.notify(" ".join([tally, *(notes or ["See Atlas results for the counts."])]))

        state.layers.set(POINTS, visible=True)
        state.worker.run_each(step, list(_batches(sections)), prepare, receive)
        state.update()


def _batches(sections: Sequence[Section]) -> Iterator[list[str]]:
    batch, pixels = list[str](), 0
    for section in sections:
        batch.append(section.id)
        pixels += section.size[0] * section.size[1] if section.size else 0
        if pixels >= _BATCH_PIXELS or len(batch) == _BATCH_SECTIONS or section is sections[-1]:
            yield batch
            batch, pixels = [], 0
