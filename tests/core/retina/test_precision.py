from dataclasses import replace

import numpy as np
import pytest

from registra.benchmarks.retina_precision import follow_lesion
from registra.core.geometry.pixels import pixel_grid
from registra.core.retina.nonrigid.solver import WarpModel


def test_a_growing_lesion_keeps_its_area_through_two_cameras(shared_data):
    result, errors = follow_lesion(shared_data / "vessels/fives/images/18_A.jpg", True, 5)
    assert result.verdict.status == "ok"
    assert np.abs(errors).max() < 0.02


@pytest.mark.parametrize("count", [12, 24])
def test_the_stiffest_warp_follows_a_lens_without_ripples(count):
    size, rng = (600, 600), np.random.default_rng(0)
    points = rng.uniform(0, 600, (3000, 2))
    points = points[np.linalg.norm(points - 300, axis=1) > 110]  # The macula has no vessels.

    def barrel(at):
        return 0.1 * (at - 300) * np.square(at / 600 - 0.5).sum(axis=1, keepdims=True)

    model = WarpModel.covering(points, count, size, None)
    design = np.kron(np.eye(2), model.basis(points))
    normal = design.T @ design + replace(model, stiffness=30).penalty()
    solution = np.linalg.solve(normal, design.T @ barrel(points).T.ravel()).reshape(2, -1).T
    grid = pixel_grid((400, 400), (30, 30)).reshape(-1, 2) + 100
    here, right, below = (
        model.basis(grid + step) @ solution - barrel(grid + step) for step in (0, (1, 0), (0, 1))
    )
    assert np.abs((right - here)[:, 0] + (below - here)[:, 1]).max() < 0.005
