"""What a user is told when something goes wrong outside the window."""

import logging
import os
import traceback
import warnings

from .errors import RegistraError


def explained(error: Exception) -> str:
    """Return a sentence for any error. With `REGISTRA_DEBUG` set, also print its traceback."""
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
