"""The errors that users see. Each message is a sentence that says what failed, and on what."""

import logging
import os
import traceback
import warnings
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


def describe_error(error: Exception) -> str:
    """Return a sentence for an error that reached the top of a job.

    With `REGISTRA_DEBUG` set, also print its traceback.
    """
    if os.environ.get("REGISTRA_DEBUG"):
        traceback.print_exception(error)
    if isinstance(error, RegistraError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return f"Unexpected {type(error).__name__}, which is a fault in Registra: {error}"


def silence_libraries() -> None:
    """Drop libraries' warnings and logs, which can quote a patient's details from a header."""
    if not os.environ.get("REGISTRA_DEBUG"):
        warnings.simplefilter("ignore")
        logging.disable()
