"""Who is grading, and what that person may see."""

from collections.abc import Callable

from PySide6.QtCore import QObject, Signal

from ...core.project.annotation import Annotation
from ...core.project.project import Project
from ...core.project.sources import sources_of
from ...core.project.specimen import name_key


class Grader(QObject):
    """The person at the window.

    Attributes
    ----------
    name
        Recorded on that person's outlines and acceptances. Empty until it is asked for.
    is_blind
        Whether others' marks on eyes, and all file names, are hidden.
    """

    changed = Signal()
    name_requested = Signal()

    def __init__(self, project: Callable[[], Project]) -> None:
        super().__init__()
        self._project = project
        self.name, self.is_blind, self.is_asked = "", False, False

    def introduce(self) -> None:
        """Have the name asked for, unless it has been."""
        if not (self.name or self.is_asked):
            self.name_requested.emit()

    def others(self) -> list[str]:
        """Return the names of the project's other graders."""
        names = {each.grader for eye in self._project().eyes for each in eye.annotations}
        return sorted(name for name in names if name_key(name) not in ("", name_key(self.name)))

    def set(self, name: str, is_blind: bool) -> None:
        """Hand the window to a grader. Only one with a name can work blind."""
        if (name, is_blind and bool(name)) != (self.name, self.is_blind):
            self.name, self.is_blind = name, is_blind and bool(name)
            self.changed.emit()

    def owns(self, annotation: Annotation) -> bool:
        """Whether a mark bears this grader's name."""
        return name_key(annotation.grader) == name_key(self.name)

    def may_change(self, annotation: Annotation) -> bool:
        """Whether a mark is this grader's, or nobody's."""
        return not annotation.grader or self.owns(annotation)

    def may_see(self, annotation: Annotation) -> bool:
        """Whether a mark on an eye, and its measures, may be shown."""
        return not self.is_blind or self.owns(annotation)

    def masked(self, text: str) -> str:
        """Return a message as it may be shown: for a blind grader, without eyes' file names."""
        if not (self.is_blind and text):
            return text
        from ...core.exports.privacy import without_names

        eyes = self._project().eyes
        named = [
            eye
            for eye in eyes
            for source in sources_of(eye).values()
            if source.path.name in text or str(source.path.parent) in text
        ]
        # With no name that is known, it may still name one B-scan in a folder.
        for eye in named or eyes[:1]:
            text = without_names(text, eye)
        return text
