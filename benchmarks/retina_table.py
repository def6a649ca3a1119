"""Regenerates the retina paper's Table 1, and compares with other programs on real pairs.

python -m venv PEERS && PEERS/bin/pip install itk-elastix retinalysis-registration
python -m benchmarks.retina_table --peers PEERS/bin/python
"""

import argparse
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from registra.core.base.errors import FitError
from registra.core.base.types import Array, Points
from registra.core.data.registration import Method
from registra.core.project.eye_images import eye_maps
from registra.core.retina.baselines.methods import fit_baseline, paper_window
from registra.core.workflows.eyes import register_eye

from .retina_cases import (
    Case,
    Protocol,
    held_out_photographs,
    landmark_pairs,
    simulated,
    spectralis,
)
from .retina_jobs import PEERS, run_peer, write_job

_BASELINES: dict[Method, str] = {
    "paper": "The paper's method",
    "rigid": "RANSAC, rigid",
    "similarity": "RANSAC, similarity",
    "affine": "RANSAC, affine",
    "tps-rpm": "TPS-RPM",
}
# The paper's ROI search finds only an upright scan near the centre.
_LIKE_THE_PAPER = Protocol("table", degrees=3, offset=0.025, flips=False)
_PAIRING_REACH_UM = 250

Errors = dict[str, list[Array]]
"""For each method and case, the (n, 2) errors along x and y."""


def measured(cases: Iterable[Case], python: Path | None, baselines: bool) -> tuple[Errors, Errors]:
    """Return the residuals at vessel points, and the true errors at independent points."""
    residuals: Errors = defaultdict(list)
    errors: Errors = defaultdict(list)

    def record(method: str, case: Case, vessels: Points, mapped: Points) -> None:
        known = len(case.sources)
        errors[method].append(np.abs(mapped[:known] - case.targets) * case.unit)
        placed = mapped[known:][np.isfinite(mapped[known:]).all(axis=1)]
        distances, nearest = KDTree(vessels).query(placed)
        paired = distances * case.unit < _PAIRING_REACH_UM
        residuals[method].append(np.abs(placed - vessels[nearest])[paired] * case.unit)

    waiting = []
    for case in cases:
        eye = case.eye()
        eye = eye.replace(automatic=register_eye(eye))
        maps = eye_maps(eye)
        points = np.vstack([case.sources, maps.vessel_points])
        vessels = maps.photo.to_full(maps.photo.lines.points)
        record("Registra", case, vessels, eye.map(points))
        if baselines:
            window = paper_window(maps.scan_image, maps.photo)
            for method, name in _BASELINES.items():
                try:
                    mapped = fit_baseline(method, maps.scan_image, maps.photo, window)(points)
                except FitError:
                    mapped = points * np.nan
                record(name, case, vessels, mapped)
        waiting.append((case, vessels, write_job(case, maps, points)))
    for peer, name in PEERS.items() if python else ():
        assert python is not None
        run_peer(python, peer, [job for _, _, job in waiting])
        for case, vessels, job in waiting:
            record(name, case, vessels, job.result(peer)[0])
    return residuals, errors


def _means(errors: list[Array]) -> Array:
    return np.nan_to_num([np.linalg.norm(e, axis=1).mean() for e in errors], nan=np.inf)


def _print_table(title: str, errors: Errors) -> None:
    print(f"\n{title}, µm (S-I: superior-inferior; N-T: nasal-temporal)\n")
    print("| Method | S-I mean ± SD | N-T mean ± SD | S-I 5, 50, 95% | N-T 5, 50, 95% |")
    print("|---|---|---|---|---|")
    for method, by_case in errors.items():
        pooled = np.vstack(by_case)
        axes = pooled[np.isfinite(pooled).all(axis=1)].T[::-1]
        cells = [f"{axis.mean():.1f} ± {axis.std():.1f}" for axis in axes]
        cells += [", ".join(f"{p:.1f}" for p in np.percentile(axis, (5, 50, 95))) for axis in axes]
        print(f"| {method} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, help="the interpreter of the peers' environment")
    python = parser.parse_args().peers
    photographs = held_out_photographs()[::2]
    cases = (simulated(path, _LIKE_THE_PAPER, 50 + n) for n, path in enumerate(photographs))
    residuals, errors = measured(cases, python, baselines=True)
    _print_table("The paper's residual", residuals)
    _print_table("True error", errors)
    _, real = measured([*spectralis(), *landmark_pairs()], python, baselines=False)
    print(
        "\n| Method | Synthetic: median µm; under 100 µm; no result | Spectralis; moved, µm", end=""
    )
    print(" | Landmark pairs: median px; under 10 px |\n|---|---|---|---|")
    for method, by_case in errors.items():
        means = _means(by_case)
        row = f"{np.median(means):.1f}; {(means < 100).sum()} of {len(means)}"
        row += f"; {np.isinf(means).sum()}"
        if method in real:
            plain, moved, *pairs = _means(real[method])
            row += f" | {plain:.1f}; {moved:.1f} | {np.median(pairs):.2f}; "
            row += f"{np.less(pairs, 10).sum()} of {len(pairs)}"
        print(f"| {method} | {row}{' |' * (1 if method in real else 3)}")


if __name__ == "__main__":
    main()
