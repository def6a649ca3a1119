"""Stacked models: base models propose and score planes, and a meta-learner ranks them."""

from dataclasses import dataclass

import numpy as np

from ...base.progress import Progress, silent
from ...base.types import Array
from ...data.placement import Orientation, Ticks
from ...geometry.stages import Plane
from ...geometry.transform import flat_section
from ..learned.belief import Belief
from ..learned.model import AtlasModel
from ..matcher.search import RIVAL_RADII, Matcher, Matches
from ..pose import standard_views, usual_orientation
from ..ticks import drawn_structures, planes_holding
from ..tissue.segmentation import Tissue
from ..volume import Atlas
from .doubts import broken_ticks

# Each feature, with the direction in which it must move the odds, and its weight in the linear
# model that the meta-learner's trees correct. With no trained model, the linear one stands alone.
# The weights are rounded from logistic regressions on synthetic brain and embryo sections.
FEATURES = {
    "lead": (1, 0.6),
    "behind": (-1, -0.02),
    "gradient_match": (1, 12.0),
    "rival_gradient_match": (-1, -10.0),
    "texture": (1, 3.5),
    "outline": (1, 0.6),
    "spill": (-1, -10.0),
    "missing": (-1, -2.3),
    "penalty": (-1, -0.05),
    "cnn": (1, 0.0),
    "cnn_lead": (1, 0.25),
    "cnn_spread": (-1, 0.0),
    # This weight is set by hand. A blurred picture fits the atlas's smooth tips too well.
    "blur": (-1, -10.0),
    # So is this one. It is 0 unless the atlas has only labels, and made-up grey values.
    "label_lead": (1, 30.0),
}
_INTERCEPT = -2.3
# The meta-learner knows coronal sections. In a brain's other views, the CNN's spread is wider even
# when it is sure, and the olfactory bulbs and the medulla are often lost.
_OTHER_VIEWS_SPREAD, _OTHER_VIEWS_MISSING = 0.4, 0.6


@dataclass(frozen=True)
class CandidateFeatures:
    """A section's fitted candidates, with a row of `FEATURES` for each."""

    matches: Matches
    features: Array
    cnn_plane: Plane | None
    free_planes: list[Plane]
    """The matches that the picture led to, without those that were held to the ticks."""

    def column(self, name: str) -> Array:
        """Return one feature of every candidate."""
        return self.features[:, list(FEATURES).index(name)]


def search_axis(atlas: Atlas, orientation: Orientation | None) -> int | None:
    """Return the array axis to cut across, or None to search every plane."""
    wanted = orientation or usual_orientation(atlas)
    return next((view.axis for view in standard_views(atlas) if view.name == wanted), None)


def gather_candidates(
    matcher: Matcher,
    atlas: Atlas,
    model: AtlasModel | None,
    belief: Belief | None,
    tissue: Tissue,
    ticks: Ticks,
    orientation: Orientation | None = None,
    progress: Progress = silent,
) -> CandidateFeatures:
    """Let every base model propose planes, fit them all, and collect each model's opinion."""
    suggested = [
        plane
        for plane in (belief.planes if belief else ())
        if matcher.axis is None or abs(plane.normal()[matcher.axis]) > 0.85
    ]
    from_ticks = [planes_holding(atlas, ticks, orientation, 4)]
    if model:
        from_ticks.append(model.text_proposals(ticks, 4))
    normals, offsets = (np.concatenate(parts) for parts in zip(*from_ticks, strict=True))
    matches = matcher.search(
        tissue, [(normals, offsets)] if len(offsets) else [], suggested, progress
    )

    # A free fit may drift out of the planes that the ticks proposed.
    free_planes = matches.planes()
    best = flat_section(free_planes[0])
    if (
        drawn_structures(atlas, ticks.present)
        and broken_ticks(atlas, ticks, best, tissue.size) != Ticks()
    ):
        holding = planes_holding(atlas, ticks, orientation, 6)
        held = matcher.fit_within(matches.fitter.section, holding, best.plane)
        matches = matcher.merge([matches, held])

    scores = {name: values.cpu().numpy() for name, values in vars(matches.scores).items()}
    cnn = belief.score(matches.planes()) if belief else np.zeros_like(scores["total"])
    spread = belief.spreads_um[0] / atlas.extent_um.max() if belief and belief.planes else 1
    if atlas.is_brain and matcher.axis not in (None, atlas.axis_of("ap")):
        spread *= _OTHER_VIEWS_SPREAD
        scores["missing"] = scores["missing"] * _OTHER_VIEWS_MISSING
    rivals = matcher.separations(matches.candidates).cpu().numpy() > RIVAL_RADII

    def lead(values: Array) -> Array:
        return np.asarray(values - np.where(rivals, values, values.min()).max(axis=1))

    scores |= {
        # The lead is compressed, since one of 100 says little more than one of 50.
        "lead": np.arcsinh(lead(scores["total"]) / 5),
        "behind": scores["total"].max() - scores["total"],
        # A smooth picture matches any plane fairly well, which the rivals' scores reveal.
        "rival_gradient_match": np.array(
            [scores["gradient_match"][row | ~row.any()].mean() for row in rivals]
        ),
        "label_lead": np.minimum(lead(scores["label_fit"]), 0.1),
        "cnn": cnn,
        "cnn_lead": lead(cnn),
        "cnn_spread": np.full(len(cnn), spread),
        "blur": np.full(
            len(cnn), np.interp(matches.fitter.section.sharpness, (0.15, 0.25), (1, 0))
        ),
    }
    features = np.column_stack([scores[name] for name in FEATURES])
    return CandidateFeatures(matches, features, next(iter(suggested), None), free_planes)


def blend_depth(plane: Plane, cnn_plane: Plane, matcher: Matcher, match: Matches) -> Plane:
    """Move a fitted plane up to halfway to the CNN's depth, if the two roughly agree.

    On a stain unlike the atlas they err about equally, and independently. The closer the picture
    matches the atlas, the less the CNN has to add.
    """
    own, theirs = matcher.starts(match.fitter.section, [plane, cnn_plane]).split(1)
    if matcher.separations(own, theirs) > RIVAL_RADII:
        return plane
    centre, other = (each[0, :, 2].cpu().numpy() - matcher.field.middle for each in (own, theirs))
    if (axis := matcher.field.mirror_axis) is not None:
        other[axis] = np.copysign(other[axis], centre[axis])
    share = (1 - _closeness(match.scores.gradient_match.cpu().numpy())[0]) / 2
    shift = share * matcher.field.cell_um * (other - centre) @ plane.normal()
    return plane.replace(origin=(plane.origin + shift * plane.normal()).tolist())


def linear_log_odds(features: Array) -> Array:
    """Return the log-odds that each candidate is right, before the meta-learner's correction."""
    return np.asarray(features @ [weight for _, weight in FEATURES.values()] + _INTERCEPT)


def log_odds(features: Array, model: AtlasModel | None) -> Array:
    """Return the log-odds that each candidate is right, from the image alone."""
    odds = linear_log_odds(features)
    if model and (trees := model.meta_learner):
        odds += predict_trees(trees, features)
    # The trees are too coarse to rank similar planes, so a close match's own score does it.
    named = dict(zip(FEATURES, features.T, strict=True))
    return np.asarray(
        odds - 0.5 * _closeness(named["gradient_match"]) * np.minimum(named["behind"], 10)
    )


def _closeness(gradient_match: Array) -> Array:
    """Return 0 for a stain unlike the atlas, rising to 1 for a picture that looks just like it."""
    return np.asarray(np.interp(gradient_match, (0.5, 0.65), (0, 1)))


def predict_trees(trees: dict[str, Array], features: Array) -> Array:
    """Return the sum of the boosted trees for each row of features.

    They are evaluated here because importing XGBoost takes 1.4 CPU-seconds in every worker, which
    is longer than placing a section. A test compares the result with XGBoost's own.
    """
    nodes = np.tile(trees["roots"], (len(features), 1))
    rows = np.arange(len(features))[:, None]
    while (inner := trees["children"][nodes, 0] >= 0).any():
        right = features.astype(np.float32)[rows, trees["feature"][nodes]] >= trees["value"][nodes]
        nodes = np.where(inner, trees["children"][nodes, right.astype(int)], nodes)
    return np.asarray(trees["value"][nodes].sum(axis=1))
