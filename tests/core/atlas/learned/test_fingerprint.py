from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from scipy import ndimage

from registra.core.atlas.learned.fingerprint import fingerprint_of
from registra.core.atlas.synthetic.phantom import phantom_atlas


def mapping_from_phantom(grey, voxel_um=(25, 25, 25)):
    phantom = phantom_atlas()
    other = replace(phantom, grey=grey, voxel_um=voxel_um, labels=None)
    return fingerprint_of(phantom).mapping_to(fingerprint_of(other))


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_repacked_copy_is_recognised_and_mapped(order):
    # Coarser and anisotropic, with one axis reversed, no voxel size, and a dim, light-ground scale.
    grey = phantom_atlas().grey[::-2, ::1, 1::2].transpose(order)
    mapping = mapping_from_phantom(240 - grey // 2, (1, 1, 1))
    voxels = np.array([[41, 30, 41], [131, 100, 61]])
    expected = np.column_stack([(163 - voxels[:, 0]) / 2, voxels[:, 1], (voxels[:, 2] - 1) / 2])
    found = voxels * 25 @ mapping[:, :3].T + mapping[:, 3]
    assert found == pytest.approx(expected[:, order], abs=0.4)


@pytest.mark.parametrize(
    "change",
    [
        lambda grey: ndimage.binary_fill_holes(grey > 10).astype(np.uint8) * 200,
        lambda grey: grey[:100],
        lambda grey: ndimage.rotate(grey[::2, ::2, ::2], 20, order=1),
        lambda grey: np.zeros_like(grey),
        lambda grey: grey[:1, :2, :3],
    ],
    ids=["the outline alone", "a part", "another pose", "empty", "tiny"],
)
def test_another_volume_is_not(change):
    assert mapping_from_phantom(change(phantom_atlas().grey)) is None


def test_symmetry_is_found_only_where_it_is():
    phantom = phantom_atlas()
    half = phantom.grey[:, :, :46]
    doubled = replace(phantom, grey=np.dstack([half, half[:, :, ::-1]]).transpose(0, 2, 1))
    assert fingerprint_of(phantom).mirror_axis() is None
    assert fingerprint_of(doubled).mirror_axis() == 1
