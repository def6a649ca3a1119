from dataclasses import replace

import numpy as np
import pytest

from registra.core.atlas.structures import Structure, StructureTree
from registra.core.atlas.synthetic.phantom import phantom_atlas
from registra.core.atlas.ticks import (
    planes_holding,
    structures_cut,
    tick_evidence,
    visible_structures,
)
from registra.core.atlas.volume import Atlas
from registra.core.data.placement import Ticks
from registra.core.geometry.stages import Plane

BODY, PAIR, FRONT, BACK, SPECK, UNDRAWN = 1, 2, 2**25, 4, 5, 6


@pytest.fixture(scope="module")
def blocks():
    labels = np.ones((100, 30, 20), np.uint16)
    labels[10:30, 5:25, 4:12] = 3
    labels[70:90, 5:15, 4:12] = 4
    labels[50, 20:23, 10:13] = 5
    parents = {BODY: None, PAIR: BODY, FRONT: PAIR, BACK: PAIR, SPECK: BODY, UNDRAWN: BODY}
    tree = StructureTree(Structure(i, str(i), parent=parent) for i, parent in parents.items())
    grey = labels.astype(np.uint8)
    return Atlas("blocks", grey, "tick blocks", (10, 20, 40), True, labels, tree, "asr")


def at(index):
    return Plane(origin=(10 * index, 0, 0), across=(0, 0, 1), down=(0, 1, 0))


def test_visible_structures_come_largest_first(blocks):
    assert visible_structures(blocks, at(20)) == [BODY, FRONT]
    assert visible_structures(blocks, at(50)) == [BODY, SPECK]
    assert visible_structures(blocks, at(50), least_share=0.05) == [BODY]
    assert visible_structures(blocks, at(200)) == []


def test_present_and_absent_pull_opposite_ways(blocks):
    inside, outside = tick_evidence(blocks, [at(20), at(60)], Ticks(present=(FRONT,)))
    assert inside > 0.5 and outside < -1.5
    inside, outside = tick_evidence(blocks, [at(20), at(60)], Ticks(absent=(FRONT,)))
    assert inside < -1 and outside == pytest.approx(0, abs=1e-6)


def test_a_parent_covers_its_children(blocks):
    front, between, back = tick_evidence(blocks, [at(20), at(50), at(80)], Ticks(present=(PAIR,)))
    assert min(front, back) > between + 2


def test_a_small_structure_near_the_plane_counts_softly(blocks):
    on, near, far = tick_evidence(blocks, [at(50), at(52), at(60)], Ticks(present=(SPECK,)))
    assert on > near + 0.3 > far + 1.3


def test_one_wrong_tick_does_bounded_harm(blocks):
    right = tick_evidence(blocks, [at(20)], Ticks(present=(FRONT, BODY)))
    mistaken = tick_evidence(blocks, [at(20)], Ticks(present=(FRONT, BODY, BACK)))
    assert 0 < right - mistaken < 1.9


@pytest.mark.parametrize("ticks", [Ticks(), Ticks(present=(UNDRAWN, 999), absent=(UNDRAWN,))])
def test_ticks_that_say_nothing_change_nothing(blocks, ticks):
    assert tick_evidence(blocks, [at(20), at(50)], ticks).tolist() == [0, 0]
    assert len(planes_holding(blocks, ticks, "any", 3)[1]) == 0


def test_an_unlabelled_atlas_and_no_planes_are_harmless(blocks):
    ticks = Ticks(present=(FRONT,))
    assert tick_evidence(replace(blocks, labels=None), [at(20)], ticks).tolist() == [0]
    assert tick_evidence(blocks, [], ticks).shape == (0,)


def test_ticks_alone_choose_the_child_that_is_not_absent(blocks):
    normals, offsets = planes_holding(blocks, Ticks(present=(PAIR,), absent=(FRONT,)), "coronal", 3)
    assert len(offsets) == 3 and normals[:, 0].min() > 0.9
    assert all(
        BACK in structures_cut(blocks, *plane) for plane in zip(normals, offsets, strict=True)
    )


def test_ticks_alone_give_a_plane_that_holds_them():
    atlas = phantom_atlas()
    rng = np.random.default_rng(0)
    drawn = atlas.structures.ids[np.unique(atlas.labels)[2:]]
    for _ in range(12):
        ticked = rng.choice(drawn, 3, replace=False).tolist()
        normals, offsets = planes_holding(atlas, Ticks(present=ticked), "any", 1)
        cut = structures_cut(atlas, normals[0], offsets[0])
        assert set(ticked) <= {s.id for shown in cut for s in atlas.structures.lineage(shown)}
