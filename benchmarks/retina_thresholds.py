"""Fits the retinal status's two main limits again, with each set of cases left out in turn.

    python -m benchmarks.retina_thresholds

Each limit is put at the worst wrong case of the other sets, with no margin: significance at the
strongest mismatched pair, and combined doubt at the least strained wrong fit that is stronger.
"""

from collections.abc import Iterator

import numpy as np

from registra.core.base.compute import one_thread
from registra.core.base.errors import FitError
from registra.core.base.progress import silent
from registra.core.project.eye_images import eye_maps
from registra.core.retina.registration import best_pairing

from . import retina_cases as cases
from .retina_cases import Case

_WRONG_UM, _WRONG_PX = 100, 10


def _sets() -> Iterator[tuple[str, Case]]:
    yield from (("Real volumes", case) for case in (*cases.spectralis(), *cases.macula()))
    yield from (("Landmark pairs", case) for case in cases.landmark_pairs())
    yield from (("Synthetic, 6 mm", case) for case in cases.standard())
    for protocol in cases.VARIANTS:
        yield from (("Synthetic variants", case) for case in cases.varied(protocol))
    yield from ((f"Mismatched: {kind}", case) for kind, case in cases.mismatched())


@one_thread()
def _measured(case: Case) -> tuple[float, float, bool]:
    """Return the significance and combined doubt of the vessel fit, and whether it is right."""
    maps = eye_maps(case.eye())
    try:
        found = best_pairing(maps, maps.photo, None, silent)[1]
    except FitError:
        return 0, np.inf, False
    misses = np.linalg.norm(found.fit.transform()(case.sources) - case.targets, axis=1)
    is_right = misses.mean() * case.unit < (_WRONG_PX if case.unit == 1 else _WRONG_UM)
    return (
        found.quality.significance,
        float(np.linalg.norm(found.quality.doubts_of_limits)),
        is_right,
    )


def main() -> None:
    rows = [(name, *_measured(case)) for name, case in _sets()]
    names, significance, doubt, right = map(np.array, zip(*rows, strict=True))
    mismatched = np.char.startswith(names, "Mismatched")
    right &= ~mismatched
    print(
        "| Left out | Limits: significance, doubt | Right fits that pass | Wrong fits that pass |"
    )
    print("|---|---|---|---|")
    for name in dict.fromkeys(names):
        own = names == name
        least = significance[mismatched & ~own].max()
        most = doubt[~right & ~own & (significance > least)].min(initial=np.inf)
        passes = (significance > least) & (doubt < most)
        counts = (f"{passes[own & kind].sum()} of {(own & kind).sum()}" for kind in (right, ~right))
        print(f"| {name} | {least:.1f}, {most:.2f} | {' | '.join(counts)} |")


if __name__ == "__main__":
    main()
