"""Remembering what a layer was drawn from, so that it is drawn again only when that changes."""

import numpy as np


class Changes:
    """Arrays, and objects that hold them, count as the same only if they are the same object."""

    def __init__(self) -> None:
        self._inputs: dict[str, tuple[object, ...]] = {}

    def any_in(self, name: str, *inputs: object) -> bool:
        """Tell whether the inputs differ from those last given under this name."""
        last, self._inputs[name] = self._inputs.get(name), inputs
        return last is None or not all(map(_same, last, inputs))

    def forget(self, *names: str) -> None:
        """Make the next inputs under these names count as new."""
        for name in names:
            self._inputs.pop(name, None)

    def clear(self) -> None:
        """Make all the next inputs count as new."""
        self._inputs.clear()


def _same(first: object, second: object) -> bool:
    if first is second:
        return True
    return not (isinstance(first, np.ndarray) or isinstance(second, np.ndarray)) and first == second
