import numpy as np
import pytest


@pytest.fixture
def colours():
    """A non-square picture of 40 colours with no symmetry, so that a palette holds it exactly."""
    random = np.random.default_rng(1)
    palette = random.integers(10, 200, (40, 3), np.uint8)
    return palette[random.integers(0, 40, (37, 53))]


@pytest.fixture
def greys(colours):
    return colours[..., 1].copy()
