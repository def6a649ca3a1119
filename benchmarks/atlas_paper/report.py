"""The paper's tables as Markdown, and its figures as PNG."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from skimage.metrics import structural_similarity

from registra.core.base.types import Array

from .dataset import TOLERANCE, Cuts, Slicer, decoded
from .experiment import Results, Scores, Sizes

_SHIFTS = (0, 1, 2, 3, 5, 7, 10, 15, 20, 30, 40, 50)
_SSIM_PLANES = 40
_GALLERY_PAIRS = 12


def tables(slicer: Slicer, sizes: Sizes, results: Results, similarity: dict[int, float]) -> str:
    """Return Tables I, IV and V, with what a reader needs to judge them."""
    atlas = slicer.atlas
    notes = [
        "All images are clean cuts of the atlas itself, so every figure is synthetic.",
        f"Errors are of distance, in units of {slicer.unit_um:.1f} "
        f"{'µm' if atlas.calibrated else 'voxels'}. Accuracy is the share within {TOLERANCE}.",
        f"Cuts {TOLERANCE} units apart have a mean SSIM of {similarity[TOLERANCE]:.2f}.",
        f"Sizes: {', '.join(f'{k} {v}'.replace('_', ' ') for k, v in vars(sizes).items())}.",
        *["The atlas has only labels: its grey values are made up."] * atlas.synthetic_grey,
        *results.notes,
    ]
    searches = (
        (
            kind,
            f"{s.papers_error:.0f}",
            f"{s.best_error:.0f}",
            str(s.best_settings).replace("'", ""),
        )
        for kind, s in results.searches.items()
    )
    parts = [
        f"# The atlas paper's experiment on {atlas.name}",
        "\n".join(f"- {note}" for note in notes),
        "## Table I: image models",
        _scores_table(results.images),
        "## Table IV: text models",
        _scores_table(results.texts),
        _table(("Cross-validated MSE", "Paper's settings", "Best", "Best settings"), searches),
        "## Table V: combining both",
        _scores_table(results.stacks),
    ]
    return "\n\n".join(parts) + "\n"


def similarity_by_distance(slicer: Slicer, cuts: Cuts) -> dict[int, float]:
    """Return the mean SSIM between a cut and the one a given distance nearer the middle."""
    scores = [
        [
            structural_similarity(image, slicer.image(slicer.cut(d - np.copysign(shift, d), pitch)))
            for shift in _SHIFTS
        ]
        for image, (d, pitch) in zip(cuts.images[:_SSIM_PLANES], cuts.poses, strict=False)
    ]
    return dict(zip(_SHIFTS, np.mean(scores, axis=0).tolist(), strict=True))


def draw_similarity(similarity: dict[int, float], path: Path) -> None:
    """Draw the paper's Figure 3."""
    figure = Figure((5, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.plot(list(similarity), list(similarity.values()), marker=".")
    axes.axvline(TOLERANCE, color="grey", linestyle=":")
    axes.set(xlabel="Change of distance, units", ylabel="Mean SSIM")
    figure.savefig(path, dpi=130)


def draw_learning_curves(results: Results, path: Path) -> None:
    """Draw the paper's Figures 7 and 8, and the networks' errors by epoch."""
    figure = Figure((13, 6), layout="constrained")
    trees: dict[str, object] = {
        "xlabel": "Trees",
        "ylabel": "Accuracy",
        "xscale": "log",
        "ylim": (0, 1.02),
    }
    networks: dict[str, object] = {"xlabel": "Epoch", "ylabel": "Mean absolute error, units"}
    for row, (curves, style) in enumerate(
        ((results.accuracy_curves, trees), (results.error_curves, networks))
    ):
        for column, (title, curve) in enumerate(curves.items()):
            axes = figure.add_subplot(2, 4, 4 * row + column + 1)
            points = np.array(curve)
            axes.plot(points[:, 0], points[:, 1:], label=["training", "testing"])
            axes.set(title=title, **style)
            axes.legend()
    figure.savefig(path, dpi=110)


def draw_gallery(slicer: Slicer, queries: Array, poses: Array, found: Array, path: Path) -> None:
    """Draw the first test queries, unselected, each beside the cut at its predicted pose."""
    figure = Figure((13, 5.6), layout="constrained")
    grid = figure.subplots(3, 2 * _GALLERY_PAIRS // 3).reshape(-1, 2)
    for pair, query, true, pose in zip(grid, queries, poses, decoded(found), strict=False):
        shown = (("Query", query, true), ("Found", slicer.image(slicer.cut(*pose)) / 255, pose))
        for axes, (title, image, (distance, pitch)) in zip(pair, shown, strict=True):
            axes.imshow(image, cmap="gray", vmin=0, vmax=1)
            axes.set_title(f"{title} [{distance:.0f}, {pitch:.0f}]", fontsize=10)
            axes.set_axis_off()
    figure.savefig(path, dpi=110)


def _scores_table(scores: dict[str, Scores]) -> str:
    rows = (
        (name, f"{s.training_error:.1f}", f"{s.testing_error:.1f}", f"{s.testing_accuracy:.1%}")
        for name, s in scores.items()
    )
    return _table(("Model", "Training MAE", "Testing MAE", "Testing accuracy"), rows)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
