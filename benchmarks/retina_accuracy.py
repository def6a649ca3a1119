"""Retinal registration with default settings, and without being told the scan's size.

python -m benchmarks.retina_accuracy [real] [standard] [variants] [mismatched]
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from registra.core.workflows.eyes import register_eye

from . import retina_cases as cases
from .retina_cases import Case


def _run(case: Case) -> tuple[str, float]:
    """Return the status, and the mean error, which is infinite if there is no result."""
    eye = case.eye()
    eye = eye.replace(automatic=register_eye(eye))
    error = np.linalg.norm(eye.map(case.sources) - case.targets, axis=1).mean() * case.unit
    verdict = eye.verdict()
    line = f"{case.name}: {verdict.status} {verdict.confidence:.2f} {error:.1f} {verdict.message}"
    print(line, file=sys.stderr)
    return verdict.status, float(error) if np.isfinite(error) else np.inf


def _statuses(results: Iterable[tuple[str, float]]) -> str:
    counts = Counter(status for status, _ in results)
    return ", ".join(f"{counts[s]} {s}" for s in ("ok", "check", "failed") if counts[s])


def _row(name: str, chosen: Iterable[Case], unit: str = "µm") -> None:
    results = [_run(case) for case in chosen]
    errors = [error for _, error in results]
    worst_ok = max((error for status, error in results if status == "ok"), default=np.nan)
    figures = " | ".join(f"{value:.1f}" for value in (np.median(errors), max(errors), worst_ok))
    print(f"| {name}, {unit} | {figures} | {_statuses(results)} |", flush=True)


def main() -> None:
    wanted = sys.argv[1:] or ["real", "standard", "variants", "mismatched"]
    print("| Cases | Median | Worst | Worst that is `ok` | Status |\n|---|---|---|---|---|")
    if "real" in wanted:
        for case in cases.spectralis():
            _row(case.name, [case])
        _row("landmark-pairs", cases.landmark_pairs(), "px")
        _row("macula-6mm on its warped angiogram", cases.macula())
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
            print(f"| Mismatched: {kind} | | | | {_statuses(results)} |")


if __name__ == "__main__":
    main()
