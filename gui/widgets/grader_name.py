"""Asking for the grader's name once, and remembering it between runs."""

from PySide6.QtWidgets import QWidget

from ..state.grader import Grader
from . import dialogs
from .settings import settings

_QUESTION = "Your name or initials. They are saved with your outlines, and with what you accept."


def remember_grader(grader: Grader, window: QWidget) -> None:
    """Bring back the last grader. A blind one stays blind, also in a project that opens later."""

    def store() -> None:
        stored.setValue("grader", grader.name)
        stored.setValue("blind", grader.is_blind)

    def ask() -> None:
        name = dialogs.ask_name(window, _QUESTION, [grader.name, *grader.others()])
        grader.is_asked = True
        grader.set(grader.name if name is None else name, grader.is_blind)
        store()

    stored = settings()
    grader.is_asked = stored.contains("grader")
    grader.set(str(stored.value("grader", "", str)), bool(stored.value("blind", False, bool)))
    grader.changed.connect(store)
    grader.name_requested.connect(ask)
