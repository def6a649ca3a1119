"""The text model: a small random forest from ticked structures to the planes that hold them.

The paper's forest reads a complete vector of twenty structures. A person ticks three of hundreds,
so this one reads where the ticked structures lie, which also serves any other labelling of the
same volume. Each leaf keeps one of its training planes, so the forest answers with several.
"""

from collections.abc import Sequence

import numpy as np

from ...base.progress import Progress
from ...base.types import Array, Points
from ..normals import random_normals
from ..ticks import structure_points, structures_cut
from ..volume import Atlas
from .space import Space

Forest = dict[str, Array]
"""`roots`, and for every node `feature` (-1 at a leaf), `threshold`, `children` and `plane`."""

_TREES = 24
_LEAVES = 400
_TICK_SETS_A_PLANE = 4
_WRONG_SHARE = 0.08


def structure_extent(points_um: Points, space: Space) -> Array:
    """Return a structure's (low, middle, high) along each axis, as shares of the box."""
    points = np.array(points_um, float)
    if (axis := space.mirror_axis) is not None:
        points[:, axis] = space.mirror_um - np.abs(points[:, axis] - space.mirror_um)
    return np.asarray((np.percentile(points, [2, 50, 98], axis=0) - space.low_um) / space.length_um)


def proposed_planes(forest: Forest, ticked: Sequence[Array], space: Space) -> tuple[Array, Array]:
    """Return each tree's (normal, offset in µm) for these extents, the most agreed first."""
    features = _features(np.array(ticked))
    nodes = forest["roots"].astype(np.intp)
    while (inner := forest["feature"][nodes] >= 0).any():
        at = nodes[inner]
        goes_right = features[forest["feature"][at]] > forest["threshold"][at]
        nodes[inner] = forest["children"][at, goes_right.astype(np.intp)]
    planes = forest["plane"][nodes].astype(float)
    places = _embed(planes)
    support = np.exp(-np.linalg.norm(places[:, None] - places, axis=2) / 0.05).sum(axis=1)
    planes = planes[np.argsort(-support, kind="stable")]
    normals = planes[:, :3] / np.linalg.norm(planes[:, :3], axis=1, keepdims=True)
    return normals, planes[:, 3] * space.length_um + normals @ _middle(space)


def train_forest(
    atlas: Atlas, space: Space, cloud: Array, plane_count: int, progress: Progress
) -> Forest | None:
    """Learn from planes through random points of the (3, n) `cloud`. It needs labels."""
    from sklearn.ensemble import RandomForestRegressor

    tree = atlas.structures
    known = {
        structure.id: structure_extent(points, space)
        for structure in tree
        if (points := structure_points(atlas, structure.id)) is not None
    }
    rng = np.random.default_rng(0)
    everything = list(known.values())
    features, targets = [], []
    for index, normal in enumerate(random_normals(atlas, None, rng, plane_count if known else 0)):
        progress(0.8 * index / plane_count, "Training the text model")
        offset = normal @ cloud[:, rng.integers(cloud.shape[1])]
        visible = [i for i in structures_cut(atlas, normal, offset, 0.001, 64) if i in known]
        for _ in range(_TICK_SETS_A_PLANE if visible else 0):
            chosen = rng.permutation(visible)[: rng.geometric(0.25)].tolist()
            # People often tick the parent of what they see, and sometimes what isn't there.
            named = [tree.lineage(i)[::-1][: rng.geometric(0.6)][-1].id for i in chosen]
            ticked = [
                everything[rng.integers(len(known))] if rng.random() < _WRONG_SHARE else known[i]
                for i in named
            ]
            features.append(_features(np.array(ticked)))
            targets.append([*normal, (offset - normal @ _middle(space)) / space.length_um])
    if len(features) < _TREES:
        return None
    inputs, planes = np.array(features), np.array(targets)
    places = _embed(planes)
    model = RandomForestRegressor(
        _TREES, max_features=0.3, max_leaf_nodes=_LEAVES, min_samples_leaf=4, random_state=0
    ).fit(inputs, places)

    parts, start = [], 0
    for estimator in model.estimators_:
        nodes, leaves = estimator.tree_, estimator.apply(inputs)
        # The mean of planes on both sides of a structure misses it, so keep a real one.
        oddness = np.linalg.norm(places - nodes.value[leaves, :, 0], axis=1)
        order = np.lexsort((oddness, leaves))
        reached, firsts = np.unique(leaves[order], return_index=True)
        plane = np.zeros((nodes.node_count, 4), np.float16)
        plane[reached] = planes[order[firsts]]
        children = np.column_stack([nodes.children_left, nodes.children_right]) + start
        parts.append(
            {
                "roots": np.array([start], np.int32),
                "feature": np.maximum(nodes.feature, -1).astype(np.int8),
                "threshold": nodes.threshold.astype(np.float32),
                "children": children.astype(np.int32),
                "plane": plane,
            }
        )
        start += nodes.node_count
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _features(ticked: Array) -> Array:
    """Summarise (ticks, 3, 3) extents: where they all reach, and the plane through them."""
    lows, middles, highs = ticked.transpose(1, 0, 2)
    weights = 1 / (np.linalg.norm(highs - lows, axis=1) + 0.02) ** 2
    centre = weights @ middles / weights.sum()
    flattest = np.linalg.svd((middles - centre) * np.sqrt(weights)[:, None])[2][-1]
    reach = [lows.max(axis=0), highs.min(axis=0), np.median(middles, axis=0), centre]
    through = np.outer(flattest, flattest)[np.triu_indices(3)] * (len(ticked) > 2)
    return np.concatenate([[len(ticked)], *reach, np.ptp(middles, axis=0), through]).astype("f4")


def _embed(planes: Array) -> Array:
    """Give (normal, offset) rows coordinates that don't depend on the normal's sign."""
    normals = planes[:, :3]
    return np.hstack(
        [
            normals * planes[:, 3:],
            normals[:, [0, 0, 0, 1, 1, 2]] * normals[:, [0, 1, 2, 1, 2, 2]] / 8,
        ]
    )


def _middle(space: Space) -> Array:
    return np.asarray(np.add(space.low_um, space.high_um) / 2)
