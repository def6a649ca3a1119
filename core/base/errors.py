"""The errors that users see. Each message is a sentence that says what failed, and on what."""

from pathlib import Path


class RegistraError(Exception):
    """A failure to show as a sentence, never as a traceback."""


class InputError(RegistraError):
    """A file that cannot be used, with the reason."""

    def __init__(self, path: str | Path, reason: str) -> None:
        # Both go to the base class so that the error survives the trip from a worker process.
        super().__init__(path, reason)
        self.path = Path(path)
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.path.name or self.path}: {self.reason}"


class FitError(RegistraError):
    """The data do not determine a result."""


class Cancelled(Exception):
    """The user stopped a job. It is not a `RegistraError`, so no per-file handler swallows it."""
