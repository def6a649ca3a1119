import numpy as np
import pytest
from skimage.measure import approximate_polygon

from registra.core.geometry.paths import simplify_path


@pytest.mark.parametrize("is_closed", [False, True])
def test_a_path_is_simplified_as_scikit_image_does(is_closed):
    walk = np.random.default_rng(0).normal(size=(200, 2)).cumsum(axis=0)
    path = np.vstack([walk, walk[:is_closed]])
    assert np.array_equal(simplify_path(path, 2), approximate_polygon(path, 2))
