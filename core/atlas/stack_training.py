"""Training the meta-learner, on synthetic sections that the base models never saw."""

import json
import time

import numpy as np
import safetensors.numpy

from ..progress import Progress, portion, silent
from ..project.atomic import write_atomically
from ..project.section import Orientation, Ticks
from ..types import Array
from . import stack
from .learned.model import AtlasModel
from .matcher.search import RIVAL_RADII, Matcher
from .synthetic import synthetic_section
from .tissue import LEAST_PIXELS, find_tissue
from .volume import Atlas

_SEED = 20_221_001  # any that the CNN's training does not use
_TREES = 80
_HANDICAPPED_SHARE = 0.3


def train_meta_learner(
    atlas: Atlas, model: AtlasModel, seconds: float, progress: Progress = silent
) -> None:
    """Place synthetic sections for `seconds`, and learn which candidates turn out right."""
    features, truths = meta_examples(atlas, model, seconds, portion(progress, 0, 0.97))
    trees = fit_trees(np.vstack(features), np.concatenate(truths))
    write_atomically(model.folder / stack.META_LEARNER, safetensors.numpy.save(trees))


def meta_examples(
    atlas: Atlas, model: AtlasModel | None, seconds: float, progress: Progress = silent
) -> tuple[list[Array], list[Array]]:
    """Return, for each section, its candidates' features and how right each is, from 0 to 1."""
    rng = np.random.default_rng(_SEED)
    orientation: Orientation = "coronal" if atlas.is_brain else "any"
    matcher = Matcher(atlas, stack.search_axis(atlas, orientation))
    features: list[Array] = []
    truths = []
    start = time.monotonic()
    while (spent := time.monotonic() - start) < seconds or not features:
        progress(min(spent / max(seconds, 1e-9), 1), "Training the meta-learner")
        section = synthetic_section(atlas, rng, orientation)
        tissue = find_tissue(section.pixels)
        if tissue.mask.sum() < LEAST_PIXELS:
            continue
        evidence = stack.gather(matcher, atlas, model, tissue, Ticks(), orientation)
        truth = matcher.starts(evidence.matches.fitter.specimen, [section.plane])
        misses = matcher.separations(truth, evidence.matches.candidates)[0].cpu().numpy()
        # The CNN knows its own synthetic stains better than it will know real ones. Hiding its
        # opinion at times keeps the meta-learner from trusting it blindly.
        if rng.random() < _HANDICAPPED_SHARE:
            evidence.column("cnn")[:] = rng.uniform(-12, -3)
            evidence.column("cnn_lead")[:] = 0
        features.append(evidence.features)
        truths.append(1 / (1 + (misses / RIVAL_RADII) ** 4))
    return features, truths


def fit_trees(features: Array, truths: Array) -> dict[str, Array]:
    """Boost shallow, monotone trees on top of the linear model, and return them as arrays."""
    import xgboost

    data = xgboost.DMatrix(features, truths, base_margin=stack.linear_log_odds(features))
    settings = {
        "objective": "reg:logistic",
        "monotone_constraints": tuple(direction for direction, _ in stack.FEATURES.values()),
        "max_depth": 3,
        "eta": 0.05,
        "min_child_weight": 5,
        "nthread": 1,
    }
    saved = json.loads(xgboost.train(settings, data, _TREES).save_raw("json"))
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
