from dataclasses import replace

import numpy as np
import pytest

from registra.core.atlas.normals import random_normals
from registra.core.atlas.synthetic.phantom import phantom_atlas
from registra.core.atlas.synthetic.sections import synthetic_section
from registra.core.base.errors import RegistraError
from registra.core.geometry.pixels import pixel_grid
from registra.core.geometry.transform import flat_section

VARIANTS = {
    "labelled": lambda atlas: atlas,
    "unlabelled, light, anisotropic": lambda atlas: replace(
        atlas, grey=255 - atlas.grey[::2], labels=None, voxel_um=(50, 25, 25), axes=None
    ),
    "a brain": lambda atlas: replace(atlas, is_brain=True),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_true_plane_takes_the_pictured_tissue_to_the_atlas_tissue(variant):
    phantom = phantom_atlas()
    atlas = VARIANTS[variant](phantom)
    rng = np.random.default_rng(0)
    exact, flat, light = [], [], []
    for _ in range(16):
        section = synthetic_section(atlas, rng, side=128)
        points = flat_section(section.plane)(pixel_grid((128, 128)))
        exact.append((phantom.labels_at(section.points_um[section.mask]) > 0).mean())
        flat.append((phantom.labels_at(points[section.mask]) > 0).mean())
        grey = section.pixels.mean(axis=2)
        light.append(np.median(grey[~section.mask]) > 0.5)
        assert (np.median(grey[section.mask]) < np.median(grey[~section.mask])) == light[-1]
    assert np.median(exact) > 0.88
    assert np.median(flat) > 0.85
    assert 0 < sum(light) < len(light)


def test_a_seed_gives_the_same_section():
    first, second = (synthetic_section(phantom_atlas(), np.random.default_rng(3)) for _ in "ab")
    assert np.array_equal(first.pixels, second.pixels)
    assert first.plane == second.plane


def test_tearing_loses_a_tenth_to_a_half():
    def area(seed, torn):
        rng = np.random.default_rng(seed)
        return synthetic_section(phantom_atlas(), rng, side=128, torn=torn).mask.sum()

    assert 0.55 < np.median([area(seed, True) / area(seed, False) for seed in range(12)]) < 0.85


@pytest.mark.parametrize(
    ("orientation", "axis"), [("horizontal", 0), ("coronal", 1), ("sagittal", 2)]
)
def test_normals_follow_the_atlas_axes(orientation, axis):
    normals = random_normals(phantom_atlas(), orientation, np.random.default_rng(0), 500)
    tilts = np.degrees(np.arccos(normals[:, axis]))
    assert 4 < np.median(tilts) < 9
    assert tilts.max() < 23


def test_an_empty_atlas_is_refused():
    empty = replace(phantom_atlas(), grey=np.zeros((20, 30, 40), np.uint8), labels=None)
    with pytest.raises(RegistraError, match="too little tissue"):
        synthetic_section(empty, np.random.default_rng(0))
