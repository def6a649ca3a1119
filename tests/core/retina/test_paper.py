import numpy as np
import pytest
from scipy import ndimage
from skimage.transform import resize

from registra.core.geometry.pixels import pixel_grid
from registra.core.geometry.resampling import resize_image
from registra.core.project.eye_images import eye_maps
from registra.core.retina.baselines import paper
from registra.core.retina.baselines.methods import fit_baseline, paper_window, tps_rpm
from registra.core.retina.synthetic.simulation import KnownWarp


def blobs(seed):
    return ndimage.gaussian_filter(np.random.default_rng(seed).random((256, 256)), 1) ** 8


@pytest.mark.parametrize("window", [(73, 92, 90), (67, 48, 140), (70, 75, 113)])
def test_the_roi_search_recovers_a_window(window):
    left, top, side = window
    fundus = blobs(0)
    en_face = resize(fundus[top : top + side, left : left + side], (256, 256), 1, mode="edge")
    assert paper.roi_search(en_face, fundus) == window


def test_the_roi_search_agrees_with_the_plain_loop_where_nothing_matches(monkeypatch):
    monkeypatch.setattr(paper, "WINDOW_SIDES", range(101, 104))
    en_face, fundus = blobs(1), blobs(2)

    def correlation(window):
        left, top, side = window
        patch = resize_image(fundus[top : top + side, left : left + side], (256, 256))
        return np.corrcoef(patch.ravel(), en_face.ravel())[0, 1]

    centres, sides = paper.CENTRES, paper.WINDOW_SIDES
    windows = [(x - s // 2, y - s // 2, s) for s in sides for x in centres for y in centres]
    assert paper.roi_search(en_face, fundus) == max(windows, key=correlation)


def test_dbscan_gives_a_rule_to_each_separate_vessel():
    along = np.linspace(0, 60, 80)
    sources = np.vstack([np.column_stack([along + x, 0.3 * along]) for x in (0, 90, 180)])
    warp = paper.fuzzy_fit(sources, sources + np.array([2, -1]))
    assert len(warp.rules.centres) == 3
    assert warp.forward(sources) == pytest.approx(sources + np.array([2, -1]), abs=0.1)


def test_tps_rpm_follows_a_bend_without_pairs_and_despite_outliers():
    rng = np.random.default_rng(0)
    sources = rng.uniform(10, 246, (150, 2))
    moved = sources + 4 * np.sin(sources[:, ::-1] / 60)
    warp = tps_rpm(sources, rng.permutation(np.vstack([moved, rng.uniform(0, 256, (30, 2))])))
    assert np.linalg.norm(warp.forward(sources) - moved, axis=1).mean() < 0.6


def test_every_baseline_registers_an_upright_central_scan(en_face_eye):
    rng = np.random.default_rng(0)
    warp = KnownWarp.random((360, 340), (725, 680), (640, 640), 1, rng, bend=0.001, jump=0)
    maps = eye_maps(en_face_eye(warp))
    window, points = paper_window(maps.scan_image, maps.photo), pixel_grid(warp.size, (9, 9))
    for method in ("paper", "rigid", "similarity", "affine", "tps-rpm"):
        mapped = fit_baseline(method, maps.scan_image, maps.photo, window)(points)
        assert np.linalg.norm(mapped - warp(points), axis=2).mean() < 8, method
