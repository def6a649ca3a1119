"""Reading sections' places in a series from their file names."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from .file_names import serial_number


def section_numbers(names: Sequence[str]) -> list[float | None]:
    """Return each name's `_sNNN` or, failing that, the last number that varies among the names."""
    stems = [PurePath(name).stem for name in names]
    tagged = [None if tag is None else float(tag) for tag in map(serial_number, stems)]
    if len(set(tagged) - {None}) > 1 or (len(names) == 1 and tagged[0] is not None):
        return tagged
    digits = [[float(run) for run in re.findall(r"\d+", stem)] for stem in stems]
    if len(names) == 1:
        return [digits[0][-1] if digits[0] else None]
    # Most names set the pattern, so that one "copy (2)" or stray overview does not shift it.
    lengths = [len(runs) for runs in digits if runs]
    usual = max(set(lengths), key=lengths.count, default=0)
    for place in reversed(range(usual)):
        if len({runs[place] for runs in digits if len(runs) == usual}) > 1:
            return [runs[place] if len(runs) >= usual else None for runs in digits]
    last = [runs[-1] if runs else None for runs in digits]
    return last if len(set(last) - {None}) > 1 else [None] * len(names)
