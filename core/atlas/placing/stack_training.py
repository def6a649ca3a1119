"""Training the meta-learner, on synthetic sections that the base models never saw."""

import json
import time

import numpy as np
from scipy import ndimage

from ...base.compute import one_thread
from ...base.progress import Progress, portion, silent
from ...base.types import Array
from ...data.placement import Ticks
from ..learned.model import AtlasModel
from ..matcher.search import RIVAL_RADII, Matcher
from ..pose import usual_orientation
from ..synthetic.fields import smooth_noise
from ..synthetic.sections import synthetic_section
from ..tissue.segmentation import LEAST_PIXELS, find_tissue
from ..volume import Atlas
from . import stack

_SEED = 20_221_001  # any that the CNN's training does not use
_MOST_TREES = 80
_WEAKENED_SHARE = 0.5
_FOREIGN_SHARE = 0.2


def train_meta_learner(
    atlas: Atlas, model: AtlasModel, seconds: float, progress: Progress = silent
) -> dict[str, Array]:
    """Place synthetic sections for `seconds`, and return trees that tell the right candidates."""
    features, truths = meta_examples(atlas, model, seconds, portion(progress, 0, 0.97))
    return fit_trees(np.vstack(features), np.concatenate(truths), len(features))


@one_thread()
def meta_examples(
    atlas: Atlas, model: AtlasModel | None, seconds: float, progress: Progress = silent
) -> tuple[list[Array], list[Array]]:
    """Return, for each section, its candidates' features and how right each is, from 0 to 1."""
    rng = np.random.default_rng(_SEED)
    orientation = usual_orientation(atlas)
    matcher = Matcher(atlas, stack.search_axis(atlas, orientation))
    features: list[Array] = []
    truths = []
    start = time.monotonic()
    while (spent := time.monotonic() - start) < seconds or not features:
        progress(min(spent / max(seconds, 1e-9), 1), "Training the meta-learner")
        section = synthetic_section(atlas, rng, orientation)
        foreign = rng.random() < _FOREIGN_SHARE
        tissue = find_tissue(_foreign(section.pixels, rng) if foreign else section.pixels)
        if tissue.mask.sum() < LEAST_PIXELS:
            continue
        belief = model.belief(tissue.grey, tissue.mask, tissue.size) if model else None
        evidence = stack.gather_candidates(
            matcher, atlas, model, belief, tissue, Ticks(), orientation
        )
        truth = matcher.starts(evidence.matches.fitter.section, [section.plane])
        misses = matcher.separations(truth, evidence.matches.candidates)[0].cpu().numpy()
        # The CNN knows its own synthetic stains better than it will know real ones. Weakening its
        # opinion at times keeps the meta-learner from counting on so much.
        if rng.random() < _WEAKENED_SHARE:
            evidence.column("cnn")[:] -= rng.exponential(0.7)
            evidence.column("cnn_lead")[:] *= rng.random()
            evidence.column("cnn_spread")[:] *= rng.uniform(1, 1.5)
        features.append(evidence.features)
        truths.append((not foreign) / (1 + (misses / RIVAL_RADII) ** 4))
    return features, truths


def _foreign(pixels: Array, rng: np.random.Generator) -> Array:
    """Return a picture that lies in no plane: a section twisted past recognition, or blobs."""
    side = len(pixels)
    y, x = np.mgrid[:side, :side] - side / 2
    if rng.random() < 0.5:
        twist = rng.choice([-1, 1]) * rng.uniform(7, 12) * np.hypot(x, y) / side
        place = (x + 1j * y) * np.exp(1j * twist) + side / 2 * (1 + 1j)
        at = [part + side / 12 * smooth_noise(rng, side, 5) for part in (place.imag, place.real)]
        return np.asarray(ndimage.map_coordinates(pixels.mean(axis=2), at, order=1, mode="nearest"))
    shape = np.hypot(x, y * rng.uniform(1, 1.7)) / side
    inside = shape + rng.uniform(0, 0.1) * smooth_noise(rng, side, 6) < 0.33
    texture = np.tanh(rng.uniform(0.5, 4) * smooth_noise(rng, side, int(rng.integers(5, 40))))
    return np.asarray(inside * np.exp(rng.uniform(0.1, 0.8) * texture) / 2.3)


def fit_trees(features: Array, truths: Array, sections: int) -> dict[str, Array]:
    """Boost shallow, monotone trees on top of the linear model, and return them as arrays.

    A short training has seen few `sections`, so it gets few trees and changes little.
    """
    import xgboost

    count = min(1 + sections // 4, _MOST_TREES)
    data = xgboost.DMatrix(features, truths, base_margin=stack.linear_log_odds(features))
    settings = {
        "objective": "reg:logistic",
        "monotone_constraints": tuple(direction for direction, _ in stack.FEATURES.values()),
        "max_depth": 3,
        "eta": 0.05,
        "min_child_weight": 5,
        "nthread": 1,
    }
    saved = json.loads(xgboost.train(settings, data, count).save_raw("json"))
    trees = saved["learner"]["gradient_booster"]["model"]["trees"]
    roots = np.cumsum([0] + [len(tree["left_children"]) for tree in trees[:-1]])
    children = [np.column_stack([tree["left_children"], tree["right_children"]]) for tree in trees]
    return {
        "roots": roots.astype(np.int32),
        "children": np.vstack(
            [np.where(own < 0, -1, own + root) for own, root in zip(children, roots, strict=True)]
        ).astype(np.int32),
        "feature": np.concatenate([tree["split_indices"] for tree in trees]).astype(np.int32),
        # XGBoost keeps a split's threshold and a leaf's value in the same list.
        "value": np.concatenate([tree["split_conditions"] for tree in trees]).astype(np.float32),
    }
