"""Cell detection on the fields left out of training, beside scikit-image's `blob_log`.

    python -m benchmarks.cells_accuracy WEIGHTS [--rough] [--blob-log]

WEIGHTS must come from `cells_training split`: the shipped ones have seen every field. F1 is pooled
over the fields, with each mark matched once. Where there is no consensus, it is the mean over the
experts. `--rough` also gives diameters that are off by a quarter.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import permutations
from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage.feature import blob_log

from registra.core.atlas.cells.network import CellNet, decode_network
from registra.core.atlas.cells.search import Search
from registra.core.atlas.cells.tiles import find_cells_in
from registra.core.base.types import Array
from registra.core.data.pictures.picture import Picture
from registra.core.data.stains import CellSettings

from .cells_data import OTHER_LAB, Labelled, brightened, read_fields
from .cells_planted import count_matches

_SIGMAS = ((0.25, 0.35), (0.3, 0.45), (0.4, 0.6))
"""The ranges that `blob_log` is tuned over, in diameters."""
_SCALES = 3
_THRESHOLDS = np.geomspace(0.02, 12, 36)


def with_network(network: CellNet, field: Labelled, off_by: float = 1) -> Array:
    picture = Picture.of_array(field.pixels)
    search = Search(picture.size, field.diameter_px * off_by, dark=field.dark)
    least = CellSettings().least_score
    return np.concatenate(
        [find_cells_in(picture, search, b, least, network) for b in search.tiles()]
    )


def normalised(field: Labelled, by_noise: bool) -> Array:
    """Scale a field by its bright end, or by its noise at a cell's scale."""
    grey = brightened(field)
    if not by_noise:
        return np.asarray(grey / np.percentile(grey, 99.9))
    step = max(round(field.diameter_px / 2), 1)
    coarse = ndimage.uniform_filter(grey, step)[::step, ::step]
    return np.asarray(grey / (np.median(np.abs(coarse - ndimage.uniform_filter(coarse, 3))) + 0.05))


def with_blob_log(by_noise: bool, sigmas: Sequence[float], least: float, field: Labelled) -> Array:
    low, high = np.multiply(sigmas, field.diameter_px)
    return np.asarray(blob_log(normalised(field, by_noise), low, high, _SCALES, least)[:, 1::-1])


def tune_blob_log(fields: Sequence[Labelled]) -> Callable[[Labelled], Array]:
    """Return `blob_log` with the scaling, sizes and threshold that do best on these fields.

    Its responses are computed once for all the thresholds, without its slow pruning of overlaps.
    """
    scores = {}
    for sigmas in _SIGMAS:
        peaks = [_log_peaks(field, sigmas) for field in fields]
        for by_noise in (False, True):
            gains = [normalised(f, by_noise).max() / brightened(f).max() for f in fields]
            for least in _THRESHOLDS:
                found = [p[p[:, 2] * gain > least] for p, gain in zip(peaks, gains, strict=True)]
                if sum(map(len, found)) < 500 * len(fields):
                    scores[by_noise, sigmas, least] = pooled_f1(fields, found)
    return partial(with_blob_log, *max(scores, key=scores.__getitem__))


def _log_peaks(field: Labelled, sigmas: Sequence[float]) -> Array:
    grey, scales = brightened(field), np.linspace(sigmas[0], sigmas[1], _SCALES) * field.diameter_px
    best = np.max([-ndimage.gaussian_laplace(grey, each) * each**2 for each in scales], axis=0)
    rows, columns = np.nonzero((best == ndimage.maximum_filter(best, 5)) & (best > 0))
    return np.column_stack([columns, rows, best[rows, columns]])


def pooled_f1(fields: Sequence[Labelled], found: Sequence[Array]) -> float:
    return float(np.mean(list(f1_by_rater(fields, found).values())))


def f1_by_rater(fields: Sequence[Labelled], found: Sequence[Array]) -> dict[str, float]:
    sums: dict[str, Array] = defaultdict(lambda: np.zeros(2))
    for field, cells in zip(fields, found, strict=True):
        truths = field.experts if field.consensus is None else {"": field.consensus}
        for rater, truth in truths.items():
            sums[rater] += (
                2 * count_matches(cells, truth, field.tolerance_px),
                len(cells) + len(truth),
            )
    return {rater: float(matched / total) for rater, (matched, total) in sums.items()}


def experts_agreement(fields: Sequence[Labelled]) -> str:
    pairs = [(a, b, f.tolerance_px) for f in fields for a, b in permutations(f.experts.values(), 2)]
    matched = sum(count_matches(*pair) for pair in pairs)
    return f"{2 * matched / sum(len(a) + len(b) for a, b, _ in pairs):.3f}" if pairs else ""


def measure(find: Callable[[Labelled], Array], fields: Sequence[Labelled]) -> str:
    """Return the F1, with its range over the experts, and the CPU time for a megapixel."""
    find(fields[0])
    start = time.process_time()
    found = [find(field) for field in fields]
    speed = (time.process_time() - start) / sum(np.prod(f.pixels.shape[:2]) for f in fields)
    each = list(f1_by_rater(fields, found).values())
    spread = f" ({min(each):.2f} to {max(each):.2f})" if len(each) > 1 else ""
    return f"{np.mean(each):.3f}{spread}, {speed * 1e9:.0f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path)
    parser.add_argument("--rough", action="store_true")
    parser.add_argument("--blob-log", action="store_true")
    options = parser.parse_args()
    network = decode_network(options.weights.read_bytes())
    print("| Left out | Fields | Experts | Registra | blob_log | Diameter × 0.8 and × 1.25 |")
    for kind in ("cfos", "parvalbumin", "nuclei"):
        fields = read_fields(kind)
        rival = options.blob_log and tune_blob_log([f for f in fields if not f.is_left_out])
        for is_other in (False, True):
            group = [
                f for f in fields if f.is_left_out and f.name.startswith(OTHER_LAB) == is_other
            ]
            if not group:
                continue
            factors = (0.8, 1.25) if options.rough else ()
            rough = (measure(partial(with_network, network, off_by=k), group)[:5] for k in factors)
            cells = (
                kind + f", {OTHER_LAB}" * is_other,
                str(len(group)),
                experts_agreement(group),
                measure(partial(with_network, network), group),
                measure(rival, group) if rival else "",
                ", ".join(rough),
            )
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
