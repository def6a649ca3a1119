"""Retinal registration with default settings, and without being told the scan's size.

python -m benchmarks.retina_accuracy [real] [pictures] [standard] [variants] [mismatched]
"""

import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from registra.core.geometry.pixels import pixel_grid
from registra.core.geometry.transform import Transform
from registra.core.workflows.eyes import register_eye

from . import retina_cases as cases
from .retina_cases import Case


class _Outcome(NamedTuple):
    """`error` is the mean, which is infinite if there is no result and NaN with no reference."""

    status: str
    error: float
    seconds: float
    transform: Transform | None


def _run(case: Case) -> _Outcome:
    eye, start = case.eye(), time.process_time()
    eye = eye.replace(automatic=register_eye(eye))
    seconds, verdict, error = time.process_time() - start, eye.verdict(), np.nan
    if len(case.sources):
        misses = np.linalg.norm(eye.map(case.sources) - case.targets, axis=1)
        error = float(np.nan_to_num(misses.mean() * case.unit, nan=np.inf))
    line = f"{case.name}: {verdict.status} {verdict.confidence:.2f} {error:.1f} {verdict.message}"
    print(line, file=sys.stderr)
    return _Outcome(verdict.status, error, seconds, eye.transform())


def _print_row(name: str, outcomes: Sequence[_Outcome], has_errors: bool = True) -> None:
    figures = ["", "", ""]
    if errors := [each.error for each in outcomes if has_errors and not np.isnan(each.error)]:
        worst_ok = np.nanmax([0, *(each.error for each in outcomes if each.status == "ok")])
        figures = [f"{value:.1f}" for value in (np.median(errors), max(errors), worst_ok)]
    counts = Counter(each.status for each in outcomes)
    statuses = ", ".join(f"{counts[s]} {s}" for s in ("ok", "check", "failed") if counts[s])
    seconds = f"{np.median([each.seconds for each in outcomes]):.1f}"
    print("|", " | ".join((name, *figures, statuses, seconds)), "|", flush=True)


def _row(name: str, chosen: Iterable[Case]) -> None:
    _print_row(f"{name}, µm", [_run(case) for case in chosen])


def _both_ways() -> None:
    """Register each pair of pictures in both orders, and carry points there and back."""
    pairs = list(cases.picture_pairs())
    there, back = [_run(case) for case in pairs], [_run(case.reverse()) for case in pairs]
    _print_row("Pairs of pictures, px", there)
    _print_row("The same, reversed, px", back)
    for case, first, second in zip(pairs, there, back, strict=True):
        if first.transform and second.transform:
            points = pixel_grid(Image.open(case.scan).size, (20, 20)).reshape(-1, 2)
            mapped, size = first.transform(points), Image.open(case.fundus).size
            shared = (np.abs(mapped / size - 0.5) < 0.4).all(axis=1)
            gap = np.median(np.linalg.norm(second.transform(mapped) - points, axis=1)[shared])
            print(f"{case.name}: there and back, {gap:.1f} px", file=sys.stderr)


def main() -> None:
    wanted = sys.argv[1:] or ["real", "pictures", "standard", "variants", "mismatched"]
    print("| Cases | Median | Worst | Worst that is `ok` | Status | CPU s |")
    print("|---|---|---|---|---|---|")
    if "real" in wanted:
        for case in cases.spectralis():
            _row(case.name, [case])
        _row("macula-6mm on its warped angiogram", cases.macula())
    if "pictures" in wanted:
        _both_ways()
    if "standard" in wanted:
        _row("Synthetic, 6 mm, 128 x 512", cases.standard())
    if "variants" in wanted:
        for protocol in cases.VARIANTS:
            _row(f"Synthetic, {protocol.name}", cases.varied(protocol))
    if "mismatched" in wanted:
        by_kind = defaultdict(list)
        for kind, case in cases.mismatched():
            by_kind[kind].append(_run(case))
        for kind, results in by_kind.items():
            _print_row(f"Mismatched: {kind}", results, has_errors=False)


if __name__ == "__main__":
    main()
