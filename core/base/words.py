"""Shortening a name by leaving out whole words."""

import re
from bisect import bisect_left
from collections.abc import Callable

_WORD = re.compile(r"[^\s_,-]+")


def shorten_until(text: str, fits: Callable[[str], bool]) -> str:
    """Leave out words from the middle until a text fits. The end, where names differ, stays.

    Letters are left out only if neither the first word nor the last fits alone.
    """
    if fits(text):
        return text
    words = list(_WORD.finditer(text))

    def keeping(first: int, last: int) -> str:
        head = text[: words[first - 1].end()] if first else ""
        return f"{head}…{text[words[-last].start() :] if last else ''}"

    first = last = 0
    while first + last < len(words) - 1:
        steps = [(first, last + 1), (first + 1, last)][:: 1 if last <= first else -1]
        if not (fitting := [step for step in steps if fits(keeping(*step))]):
            break
        first, last = fitting[0]
    if first or last:
        return keeping(first, last)

    def letters(count: int) -> str:
        return f"{text[: count // 2]}…{text[len(text) - (count + 1) // 2 :]}"

    too_many = bisect_left(range(len(text)), True, key=lambda count: not fits(letters(count)))
    return letters(max(too_many - 1, 0))


def shorten_to(text: str, letters: int) -> str:
    """Leave out words from the middle until a text has at most so many letters."""
    return shorten_until(text, lambda shorter: len(shorter) <= letters)
