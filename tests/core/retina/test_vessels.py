import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage

from registra.core.base.errors import InputError
from registra.core.geometry.resampling import resize_image
from registra.core.io.images import open_image
from registra.core.io.vessel_weights import read_vessel_network
from registra.core.retina.images.field import field_mask
from registra.core.retina.images.projection import epithelium_depth, project
from registra.core.retina.images.working_images import WorkingImage
from registra.core.retina.vessels.centrelines import Centrelines
from registra.core.retina.vessels.network import UNet
from registra.core.retina.vessels.segmentation import segment_vessels, shipped_network
from registra.core.retina.vessels.training import RECIPES
from registra.core.workflows.vessel_training import read_label, train_vessels


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def test_either_polarity_gives_the_same_mask_at_the_inputs_size(retina_green):
    image = resize_image(retina_green[200:800, 150:950], (400, 300)) / 255
    mask = segment_vessels(image[..., None])
    assert mask.shape == (300, 400)
    assert 0.04 < mask.mean() < 0.2
    assert dice(mask, segment_vessels(1 - image)) > 0.97


def test_eyelashes_do_not_reverse_an_angiograms_polarity(shared_data):
    picture = open_image(shared_data / "retina" / "widefield" / "1-angiogram.jpg")
    working = WorkingImage.of_picture(picture, shipped_network())
    assert working.polarity == -1
    assert working.is_widefield


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (50, 40, 3)])
def test_a_blank_image_has_no_vessels(shape):
    assert not segment_vessels(np.full(shape, 0.5, np.float32)).any()


def test_a_photograph_that_training_never_saw(shared_data):
    folder = shared_data / "vessels" / "hrf"
    mask = segment_vessels(open_image(folder / "images" / "15_h.jpg").read())
    assert dice(mask, read_label(folder / "labels" / "15_h.png")) > 0.8


@pytest.mark.parametrize("border", [0, 255])
def test_the_field_leaves_out_the_border_and_its_text(border):
    y, x = np.indices((300, 420))
    disc = np.hypot(x - 230, y - 150) < 160
    image = Image.fromarray(np.where(disc, 90 + x // 6, border).astype(np.uint8))
    ImageDraw.Draw(image).text((4, 140), "DOE, J.", 255 - border, font_size=16)
    field = field_mask(np.asarray(image) / 255)
    assert dice(field, disc) > 0.98
    assert not field[:, :68].any()


def test_the_field_leaves_out_a_bar_under_a_square_picture(retina_green):
    image = Image.fromarray(np.pad(retina_green[400:900, 400:900], ((0, 60), (0, 0))).astype("u1"))
    ImageDraw.Draw(image).text((40, 520), "DOE, JANE 01/02/1950 OD", 255, font_size=18)
    field = field_mask(np.asarray(image) / 255)
    assert field[5:490, 5:495].all()
    assert not field[502:].any()
    assert field_mask(retina_green[400:900, 400:900]).all()


@pytest.mark.parametrize("width", [0.9, 3])
def test_centrelines_are_located_to_a_tenth_of_a_pixel(width):
    y, x = np.indices((80, 120))
    normal = np.array([-np.sin(0.3), np.cos(0.3)])
    probability = np.exp(-0.5 * np.square((x * normal[0] + y * normal[1] - 20.3) / width))
    lines = Centrelines.of(probability, np.ones((80, 120), bool))
    assert len(lines) > 90
    assert np.abs(lines.points @ normal - 20.3).mean() < 0.1
    assert np.abs(lines.tangents @ normal).mean() < 0.08


def test_projections_match_numpys():
    volume = np.random.default_rng(0).integers(0, 256, (5, 40, 70), np.uint8)
    for kind in ("std", "mean", "max", "min"):
        assert project(volume, kind) == pytest.approx(getattr(volume, kind)(axis=1), abs=1e-2)


def test_the_rpe_is_found_under_a_brighter_nerve_fibre_layer():
    rpe = 200 + np.linspace(-40, 40, 256) + np.arange(4)[:, None] * 9
    height = rpe[:, None] - np.arange(400)[:, None]
    layers = np.interp(height, (-30, -6, 0, 8, 70, 76, 82), (5, 90, 200, 70, 70, 240, 5))
    assert np.abs(epithelium_depth(layers.astype(np.uint8)) - rpe).mean() < 3


def test_the_papers_network_has_its_published_size():
    network = UNet(RECIPES["paper"].widths, 256)
    assert [block[0].out_channels for block in network.down] == [64, 128, 256, 512, 1024]


def test_training_learns_from_a_users_folder(tmp_path):
    label = np.zeros((200, 200), bool)
    label[20::25] = label[:, 20::25] = True
    label = ndimage.binary_dilation(label)
    for name, pixels in (("images", 180 - 90 * label), ("labels", 255 * label)):
        (tmp_path / name).mkdir()
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / name / "Eye.png")
    losses = []

    def stop_soon(fraction, step):
        if "loss" in step:
            losses.append(float(step.split()[-1]))
        if len(losses) == 12:
            raise KeyboardInterrupt

    train_vessels([tmp_path], tmp_path / "own.safetensors", minutes=1e-5)
    assert read_vessel_network(tmp_path / "own.safetensors").widths == RECIPES["small"].widths
    with pytest.raises(KeyboardInterrupt):
        train_vessels([tmp_path], tmp_path / "own.safetensors", minutes=0.5, progress=stop_soon)
    assert losses[-1] < losses[0]
    (tmp_path / "labels" / "Eye.png").rename(tmp_path / "labels" / "other.png")
    with pytest.raises(InputError, match=r"Eye\.png"):
        train_vessels([tmp_path], tmp_path / "own.safetensors")


def test_other_files_are_refused_as_weights(tmp_path):
    (tmp_path / "notes.safetensors").write_text("not weights")
    for name in ("notes.safetensors", "absent.safetensors"):
        with pytest.raises(InputError, match=name):
            read_vessel_network(tmp_path / name)
