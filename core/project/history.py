"""Undo history, and the rules by which edits and automatic results change an item."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

from .eye import Eye
from .item import Item
from .project import Project
from .sources import sources_of

MAX_STEPS = 2000
"""Steps share all that they leave unchanged, so this many take a few megabytes."""
_STATED = ("side", "scan_mm", "depth_um")


@dataclass(eq=False)
class _Step:
    name: str
    project: Project
    series: Hashable = None


class History:
    """The states that a project has been through, each under the name of the step that made it."""

    def __init__(self, project: Project, saved: bool = True) -> None:
        self._done = [_Step("", project)]
        self._undone: list[_Step] = []
        self._saved = self._done[0] if saved else None

    @property
    def project(self) -> Project:
        """The current state."""
        return self._done[-1].project

    @property
    def modified(self) -> bool:
        """Whether the current state is another than the saved one."""
        return self._done[-1] is not self._saved

    @property
    def undo_count(self) -> int:
        """How many steps can be taken back."""
        return len(self._done) - 1

    @property
    def undo_name(self) -> str | None:
        """The step that `undo` would take back."""
        return self._done[-1].name if len(self._done) > 1 else None

    @property
    def redo_name(self) -> str | None:
        """The step that `redo` would repeat."""
        return self._undone[-1].name if self._undone else None

    @property
    def last_step(self) -> Hashable:
        """A `series` by which a job's result can join the step that started the job."""
        return self._done[-1]

    def push(self, name: str, project: Project, series: Hashable = None) -> None:
        """Record a step. Consecutive steps of one `series`, such as key repeats, become one."""
        last = self._done[-1]
        continues = series is not None and series in (last, last.series) and not self._undone
        if continues and last is not self._saved and len(self._done) > 1:
            self._done.pop()
        self._done.append(_Step(name, project, series))
        self._undone.clear()
        del self._done[: -MAX_STEPS - 1]

    def amend(self, project: Project) -> None:
        """Replace the current state without a step, for facts that are no one's work."""
        self._done[-1].project = project

    def undo(self) -> None:
        """Go back one step, if there is one."""
        if len(self._done) > 1:
            self._undone.append(self._done.pop())
            # An export may already name an item whose addition is now undone.
            self.amend(self.project.with_ids_used_by(self._undone[-1].project))

    def redo(self) -> None:
        """Go forward one step, if there is one."""
        if self._undone:
            self._done.append(self._undone.pop())

    def mark_saved(self) -> None:
        """Note that the current state is the one on disk."""
        self._saved = self._done[-1]


def pixels_of(item: Item) -> tuple[Hashable, ...]:
    """Return what tells the pixels that an item reads from any others, whatever their digests."""
    return tuple((s.path, s.scene, s.crop, s.channel_files) for s in sources_of(item).values())


def with_changes(item: Item, changes: Mapping[str, Any]) -> Item:
    """Return the changed item. An acceptance lapses if any number that it vouched for changes."""
    changed = item.replace(**changes)
    if isinstance(item, Eye) and item.base is not None:
        changed = changed.replace(revised=_revised(item, changes))
    if item.accepted and "accepted" not in changes and _vouched_for(changed) != _vouched_for(item):
        return changed.replace(accepted=False)
    return changed


def loses_result(before: Item, after: Item) -> bool:
    """Whether a job failed on an item that had an automatic result."""
    had, has = (bool(item.automatic and item.automatic.transform) for item in (before, after))
    return had and not has


def with_result(current: Item, before: Item, after: Item) -> Item:
    """Bring a job's result into an item that a person may have changed while the job ran.

    The job turned `before` into `after`. Where both changed a field, the person wins. The result
    is dropped if the item is locked, was accepted meanwhile, or now reads other pixels, and so is
    a failure that would replace a result.
    """
    if current.locked or current.accepted > before.accepted:
        return current
    if pixels_of(current) != pixels_of(before) or loses_result(before, after):
        return current
    old, now = dict(before), dict(current)
    changes = {
        name: value
        for name, value in after
        if value != old[name] and (name == "automatic" or now[name] == old[name])
    }
    return with_changes(current, changes) if changes else current


def _revised(eye: Eye, changes: Mapping[str, Any]) -> list[str]:
    """Return which of the eye's stated facts are a person's after the changes."""
    differing = {
        name for name in _STATED if name in changes and changes[name] != getattr(eye, name)
    }
    cleared = {name for name in differing if changes[name] is None}
    return sorted({*eye.revised, *differing} - cleared)


def _vouched_for(item: Item) -> tuple[object, ...]:
    pairs = [(pair.source, pair.target) for pair in item.landmarks if pair.active]
    mapping = item.base, pairs, item.landmarks_alone, getattr(item, "pieces", ())
    if not isinstance(item, Eye):
        return mapping
    return (
        *mapping,
        item.known_fovea.place,
        item.disc_px,
        item.layer_corrections,
        *(getattr(item, name) for name in _STATED),
    )
