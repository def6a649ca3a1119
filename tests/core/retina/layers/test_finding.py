from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from skimage import data

from registra.benchmarks.retina_layers import (
    Case,
    add_mirror_image,
    labelled_by_devices,
    labelled_by_people,
    overexpose,
)
from registra.core.base.errors import RegistraError
from registra.core.data.scan import Scan
from registra.core.retina.layers.boundaries import DEVICE, REGISTRA
from registra.core.retina.layers.finding import find_layers, survey_layers
from registra.core.retina.layers.of_scans import scan_boundaries
from registra.core.retina.layers.phantom import draw_bscan
from registra.core.retina.layers.training import train_layers


@pytest.fixture(scope="module")
def phantom():
    return draw_bscan(np.random.default_rng(1), (300, 384), 3.9, disease=0)


def error(found, depths, exists=True):
    return np.abs(found.depths[:, 0] - depths).mean(axis=1, where=exists).max()


@pytest.mark.parametrize("depth_um", [None, 3.9, 0.39], ids=["unknown", "known", "wrong"])
@pytest.mark.parametrize("inverted", [False, True])
def test_any_scale_and_polarity_gives_the_boundaries(phantom, depth_um, inverted):
    pixels = 255 - phantom.pixels if inverted else phantom.pixels
    assert error(find_layers(pixels[None], depth_um), phantom.depths, phantom.exists) < 1


def test_the_survey_is_near(phantom):
    assert error(survey_layers(phantom.pixels[None]), phantom.depths, phantom.exists) < 2


def test_real_bscans_agree_with_people_and_the_device(shared_data):
    for case in (*list(labelled_by_people())[:2], *labelled_by_devices()):
        found = find_layers(case.pixels[None], case.depth_um)
        assert error(found, case.truth, np.isfinite(case.truth)) < 1.5
        assert found.verdict().status == "ok"


def test_where_a_wedge_cuts_the_retina_is_doubtful(phantom):
    pixels = phantom.pixels.copy()
    edge = phantom.depths[0, 100] + 0.8 * (100 - np.arange(384))
    pixels[np.arange(300)[:, None] < edge] = 255
    found = find_layers(pixels[None])
    assert found.doubtful[0, :90].all() and not found.doubtful[0, 130:280].any()


def test_a_mirror_image_in_the_vitreous_is_not_the_retina(phantom):
    for seed in range(3):
        case = add_mirror_image(Case(phantom.pixels, phantom.depths), np.random.default_rng(seed))
        assert error(find_layers(case.pixels[None]), case.truth, phantom.exists) < 1.5


@pytest.mark.parametrize("gain", [1.5, 2, 3])
def test_no_overexposed_ascan_is_both_ok_and_wrong(shared_data, gain):
    case = overexpose(next(labelled_by_devices()), gain)
    found = find_layers(case.pixels[None])
    is_wrong = (np.abs(found.depths[:, 0] - case.truth) > 6).any(axis=0)
    assert not (is_wrong & ~found.doubtful[0]).any()
    assert gain < 2 or found.verdict().status != "ok"


def test_what_shows_no_upright_retina_fails(phantom):
    photograph = np.asarray(Image.fromarray(data.retina()[..., 1]).resize((384, 300)))
    noise = np.random.default_rng(0).integers(0, 255, (300, 384), np.uint8)
    for pixels in (noise, 0 * noise, 0 * noise + 255, photograph, phantom.pixels[::-1]):
        found = find_layers(pixels[None])
        assert found.verdict().status == "failed"
        assert ((found.ilm >= 0) & (found.ilm <= found.bm) & (found.bm < 300)).all()
    with pytest.raises(RegistraError, match="too small"):
        find_layers(noise[None, :20])


def test_neighbours_bridge_a_gap_and_a_blink_stays_doubtful(phantom):
    shifts = np.array([0, 3, -4, 6, 2, 0, -3])
    volume = np.array([np.roll(phantom.pixels, shift, axis=0) for shift in shifts])
    volume[2, :, 150:215] = volume[5] = np.percentile(phantom.pixels, 15)
    found = find_layers(volume, 3.9, use_neighbours=True)
    misses = np.abs(found.depths - phantom.depths[:, None] - shifts[:, None])
    assert misses[:, 2, 150:215].mean() < 1.5
    assert found.doubtful[2, 165:200].all() and found.doubtful[5].all()
    assert not found.doubtful[3, 150:215].any()


def test_the_files_own_boundaries_come_first(phantom):
    ilm, bm = phantom.depths[:, None].astype(np.float32) + 5
    scan = Scan(volume=phantom.pixels[None], layers={"ILM": ilm, "BM": bm})
    assert scan_boundaries(scan, find=None).whose() == "the device"
    gapped = np.where(np.arange(384) < 192, bm, np.nan)
    mixed = scan_boundaries(replace(scan, layers={"ILM": ilm, "BM": gapped}))
    assert (mixed.ilm == ilm).all() and (mixed.bm == bm)[0, :192].all()
    assert np.median(bm[0, 192:] - mixed.bm[0, 192:]) == pytest.approx(5, abs=1)
    assert mixed.authors[:, 0, -1].tolist() == [DEVICE, REGISTRA]
    assert mixed.whose() == "the device (75%) and Registra (25%)"


def test_training_writes_weights_that_it_can_go_on_from(tmp_path):
    first = train_layers(tmp_path / "a", 0.01, 1e-3, 0)
    second = train_layers(tmp_path / "b", 0.01, 1e-3, 0, tmp_path / "a")
    assert second[0] < first[0]
