import numpy as np
import pytest

from registra.benchmarks.atlas_paper.dataset import (
    Slicer,
    accuracy,
    augmented,
    decoded,
    distance_errors,
    encoded,
)
from registra.core.atlas.synthetic.phantom import phantom_atlas


def test_pitch_wraps_round_with_the_distance_negated():
    poses = np.array([[-200, 0], [37, 90], [120, 179]])
    assert decoded(encoded(poses)) == pytest.approx(poses, abs=1e-3)
    found, true = (
        encoded(np.array([[-103, 1], [-100, 61]])),
        encoded(np.array([[100, 179], [100, 60]])),
    )
    assert distance_errors(found, true) == pytest.approx([3, 200], abs=1e-3)
    assert accuracy(found, true) == 0.5

    slicer = Slicer(phantom_atlas(), 20)
    assert (slicer.cut(40, 0).labels == slicer.cut(-40, 180).labels[::-1]).mean() > 0.97


def test_cuts_are_of_distinct_planes_and_list_what_they_show():
    atlas = phantom_atlas()
    slicer = Slicer(atlas, 20)
    cuts = slicer.random_cuts(40, np.random.default_rng(0))
    assert len(np.unique(cuts.poses, axis=0)) == 40
    assert cuts.structures.shape == (40, 20) and cuts.structures.any(axis=1).all()
    # At pitch 0 the plane is horizontal: the top of the embryo holds the midbrain, not the tail.
    top = {atlas.structures.at(i).name for i in np.unique(slicer.cut(-180, 0).labels)[1:]}
    assert "midbrain" in top and "tail" not in top

    views = augmented(cuts.images, np.random.default_rng(0)).numpy()
    assert views.shape == (40, 1, 128, 128) and 0 <= views.min() < views.max() <= 1
    assert views.sum() == pytest.approx(cuts.images.sum() / 255, rel=0.05)
