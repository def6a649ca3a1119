"""The speed of the retinal engine, on the clock, beside its yardsticks.

python -m benchmarks.retina_speed [--peers PEERS/bin/python]
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from skimage.measure import ransac
from skimage.transform import AffineTransform

from registra.core.base.compute import one_thread
from registra.core.base.types import Array, Points
from registra.core.geometry.pixels import resizing
from registra.core.geometry.resampling import resize_image
from registra.core.io.images import open_image
from registra.core.io.oct import open_scan
from registra.core.project.eye_images import eye_maps
from registra.core.retina.baselines import paper
from registra.core.retina.baselines.methods import paper_window, window_points
from registra.core.retina.images.maps import EyeMaps, prepare_maps
from registra.core.retina.registration import register_scan
from registra.core.workflows.eyes import register_eye

from .retina_cases import Case, Protocol, held_out_photographs, landmark_pairs, simulated
from .retina_jobs import run_peer, write_job


def plain_roi_search(en_face: Array, fundus: Array) -> paper.Window:
    """The paper's search as it is written: enlarge every window, and correlate it."""
    centred = (en_face - en_face.mean()).ravel()

    def correlation(window: paper.Window) -> float:
        left, top, side = window
        patch = resize_image(fundus[top : top + side, left : left + side], (256, 256)).ravel()
        patch -= patch.mean()
        return float(patch @ centred / np.linalg.norm(patch))

    windows = [
        (x - side // 2, y - side // 2, side)
        for side in paper.WINDOW_SIDES
        for y in paper.CENTRES
        for x in paper.CENTRES
    ]
    return max(windows, key=correlation)


def _seconds(
    work: Callable[[], object], repeats: int = 1, clock: Callable[[], float] = time.perf_counter
) -> float:
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return float(np.median(times))


def _topcon_sized(photograph: Path, seed: int) -> Case:
    """Return a 128 x 650 x 512 volume with a 1536 x 2048 photograph."""
    case = simulated(photograph, Protocol("speed", depth=650, flips=False, offset=0.03), seed)
    image = Image.open(photograph)
    size = (2048, round(2048 * image.height / image.width))
    canvas = Image.new("RGB", (2048, 1536))
    canvas.paste(image.resize(size))
    canvas.save(path := case.scan.with_suffix(".jpg"), quality=95)
    targets = resizing(image.size, size).forward(case.targets)
    return replace(case, fundus=path, targets=targets, unit=case.unit * image.width / 2048)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, help="the interpreter of the peers' environment")
    python = parser.parse_args().peers
    cases = [_topcon_sized(path, seed) for seed, path in enumerate(held_out_photographs()[:10])]
    register_eye(cases.pop().eye())  # loads the network
    results: dict[str, list[tuple[Points, float]]] = defaultdict(list)
    for case in cases:  # in turn, so that both meet the same load on the machine
        eye = case.eye()
        open_scan(eye.source)
        start = time.perf_counter()
        eye = eye.replace(automatic=register_eye(eye))
        results["Registra"].append((eye.map(case.sources), time.perf_counter() - start))
        if python:
            job = write_job(case, eye_maps(eye), case.sources, whole=True)
            run_peer(python, "retinalysis", [job])
            results["retinalysis-registration"].append(job.result("retinalysis"))
    for name, runs in results.items():
        errors = [
            np.linalg.norm(mapped - case.targets, axis=1).mean() * case.unit
            for (mapped, _), case in zip(runs, cases, strict=True)
        ]
        seconds = float(np.median([run[1] for run in runs]))
        print(f"{name}: {seconds:.2f} s a volume; errors {np.round(errors, 1)} µm")

    _compare_mismatched("Volumes", cases[:4])
    _compare_mismatched("Pictures", [*landmark_pairs()][::3])
    _papers_stages(eye_maps(cases[-1].eye()))


def _compare_mismatched(kind: str, cases: list[Case]) -> None:
    """Time true pairs, and each scan on the next eye's photograph, in CPU-seconds."""
    others = [replace(case, fundus=cases[n - 1].fundus) for n, case in enumerate(cases)]
    true, wrong = (
        [_seconds(partial(_register_afresh, case), clock=time.process_time) for case in group]
        for group in (cases, others)
    )
    ratios = np.array([np.median(wrong), max(wrong)]) / np.median(true)
    print(f"{kind}: {np.median(true):.2f} CPU-seconds; mismatched, {ratios.round(1)} times that")


def _register_afresh(case: Case) -> None:
    """Register copies that no cache knows."""
    eye = case.eye()
    scan = replace(open_scan(eye.source))
    register_scan(prepare_maps(scan, open_image(case.fundus)))


@one_thread()
def _papers_stages(maps: EyeMaps) -> None:
    scan, photo = maps.scan_image, maps.photo
    pairs = paper.nearest_pairs(*window_points(scan, photo, paper_window(scan, photo)))
    fuzzy = _seconds(partial(paper.fuzzy_fit, *pairs), 9)
    trials = _seconds(partial(ransac, pairs, AffineTransform, 3, 3, max_trials=100), 9)
    print(
        f"{len(pairs[0])} pairs: fuzzy stage {1000 * fuzzy:.0f} ms, RANSAC {1000 * trials:.0f} ms"
    )

    vessels = [resize_image(view.probability, (256, 256)) for view in (scan, photo)]
    fast = _seconds(partial(paper.roi_search, *vessels), 5)
    start = time.perf_counter()
    same = plain_roi_search(*vessels) == paper.roi_search(*vessels)
    plain = time.perf_counter() - start - fast
    print(f"ROI search {fast:.3f} s, plain loop {plain:.1f} s, {plain / fast:.0f} x; same: {same}")


if __name__ == "__main__":
    main()
