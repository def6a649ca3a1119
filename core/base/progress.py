"""How long jobs report progress and learn that they are cancelled."""

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Called with the fraction done and the current step. It raises `Cancelled` to stop the job."""


def silent(fraction: float, step: str) -> None:
    """Ignore progress."""


def portion(progress: Progress, start: float, end: float) -> Progress:
    """Return a callback for a sub-task that covers `start` to `end` of the whole job."""
    return lambda fraction, step: progress(start + fraction * (end - start), step)
