"""The methods to compare with: the paper's own, RANSAC with three models, and TPS-RPM.

As in the paper, each works on vessel points in the ROI window enlarged to 256 x 256.
"""

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.spatial.distance import cdist
from skimage.measure import ransac
from skimage.transform import AffineTransform, EuclideanTransform, SimilarityTransform

from ...base.errors import FitError
from ...base.types import Array, Points
from ...data.registration import Method
from ...geometry.pixels import pixel_grid, resizing
from ...geometry.resampling import resize_image
from ...geometry.stages import Affine, PiecewiseAffine
from ...geometry.transform import AnyStage, Transform
from ..images.working_images import WorkingImage
from .paper import SIDE, fuzzy_fit, nearest_pairs, roi_search

_MODELS = {
    "rigid": EuclideanTransform,
    "similarity": SimilarityTransform,
    "affine": AffineTransform,
}
_RPM_POINTS = 350


def paper_window(scan: WorkingImage, photo: WorkingImage) -> Array:
    """Return the paper's ROI as a matrix from the scan's working image to the photograph's.

    The photograph is first cropped to the square around its field.
    """
    rows, columns = (np.flatnonzero(photo.field.any(axis=axis)) for axis in (1, 0))
    side = int(max(np.ptp(rows), np.ptp(columns))) + 1
    top, left = (int(ends[0] + ends[-1] + 1 - side) // 2 for ends in (rows, columns))
    square = np.pad(photo.probability, side)[top + side :, left + side :][:side, :side]
    x, y, width = roi_search(
        resize_image(scan.probability, (SIDE, SIDE)), resize_image(square, (SIDE, SIDE))
    )
    to_window, to_square = resizing(scan.size, (width, width)), resizing((SIDE, SIDE), (side, side))
    return np.asarray(_shift(left, top) @ to_square.array() @ _shift(x, y) @ to_window.array())


def window_points(scan: WorkingImage, photo: WorkingImage, window: Array) -> tuple[Points, Points]:
    """Return the vessel points of the scan and of the photograph, in the enlarged window."""
    enlarge = resizing(scan.size, (SIDE, SIDE))
    sources, targets = (
        working.lines.points[working.lines.weights > 0.2] for working in (scan, photo)
    )
    targets = enlarge.forward(Affine.of(window).backward(targets))
    return enlarge.forward(sources), targets[(np.abs(targets - SIDE / 2) < 0.53 * SIDE).all(axis=1)]


def fit_baseline(
    method: Method, scan: WorkingImage, photo: WorkingImage, window: Array
) -> Transform:
    """Register by one of the methods, from a window given as `paper_window` gives it."""
    sources, targets = window_points(scan, photo, window)
    pairs = nearest_pairs(sources, targets)
    stage: AnyStage
    if method == "paper":
        stage = fuzzy_fit(*pairs)
    elif method == "tps-rpm":
        stage = tps_rpm(sources, targets)
    else:
        model, _ = ransac(pairs, _MODELS[method], 3, residual_threshold=3, max_trials=100, rng=0)
        if not model:
            raise FitError("RANSAC found no model that the vessel points agree on.")
        stage = Affine.of(model.params)
    enlarge = resizing(scan.size, (SIDE, SIDE)).array()
    to_photo = np.linalg.inv(photo.scaling.array()) @ window @ np.linalg.inv(enlarge)
    gaps = [scan.gaps] if np.any(scan.gaps.shifts) else []
    stages = (*gaps, Affine.of(enlarge @ scan.scaling.array()), stage, Affine.of(to_photo))
    return Transform(source="scan_px", target="fundus_px", stages=stages)


def tps_rpm(sources: Points, targets: Points) -> PiecewiseAffine:
    """Chui and Rangarajan's robust point matching, with the spline sampled on a fine mesh.

    Soft correspondences and a thin-plate spline are found in turn, as both are anneal.
    """
    sources = sources[:: 1 + len(sources) // _RPM_POINTS]
    targets = targets[:: 1 + len(targets) // (3 * _RPM_POINTS)]
    moved = sources
    for sigma in np.geomspace(12, 1.5, 24):
        match = np.exp(-cdist(moved, targets, "sqeuclidean") / (2 * sigma**2))
        unmatched = np.exp(-2)
        for _ in range(4):
            match /= match.sum(axis=0) + unmatched
            match /= match.sum(axis=1, keepdims=True) + unmatched / 8
        mass = match.sum(axis=1) + 1e-6
        pulled = (match @ targets + 1e-6 * moved) / mass[:, None]
        spline = RBFInterpolator(sources, pulled, smoothing=3000 * sigma / mass)
        moved = spline(sources)
    mesh: Array = (1.2 * (pixel_grid((SIDE, SIDE), (20, 20)) - SIDE / 2) + SIDE / 2).reshape(-1, 2)
    return PiecewiseAffine(sources=mesh.tolist(), targets=spline(mesh).tolist())


def _shift(x: float, y: float) -> Array:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)
