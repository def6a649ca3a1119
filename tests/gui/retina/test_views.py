import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter

from registra.core.data.source import Source
from registra.core.geometry.landmarks import Landmark
from registra.core.geometry.stages import Affine
from registra.gui.retina.views import eye_layers as layers
from registra.gui.retina.views.tone import Tone
from registra.gui.retina.views.warping import Lookup
from registra.gui.widgets.drawing import captions


def placed(eye, *matrix):
    transform = eye.automatic.transform.replace(stages=[Affine(matrix=matrix)])
    return eye.replace(automatic=eye.automatic.replace(transform=transform))


def test_the_arrow_keys_move_on_the_photograph_however_the_raster_lies(
    retina, example_eye, window, keys, mouse
):
    def cursor():
        return retina.state.transform((retina.views.bscan.a_scan, retina.views.bscan.row))

    for matrix in (
        ((1.7, 0, 360), (0, 5, 370)),
        ((-1.7, 0, 1000), (0, -5, 1000)),
        ((0, -5, 1000), (1.7, 0, 360)),
        ((0.3, 4.9, 360), (-1.67, 0.9, 950)),
    ):
        window.document.edit("Turn", "eye-001", automatic=placed(example_eye, *matrix).automatic)
        for key, way in (("Down", (0, 1)), ("Up", (0, -1)), ("Left", (-1, 0)), ("Right", (1, 0))):
            before = cursor()
            keys(key)
            assert cursor() - before == pytest.approx(5 * np.array(way), abs=1), (matrix, key)


def test_the_b_scan_fills_the_middle_and_true_scale_is_one_key(
    show_eyes, example_eye, keys, settle
):
    views = show_eyes(example_eye.replace(depth_um=10)).views
    canvas = views.bscan.canvas

    def screen_pixels_per_um():
        return np.diff(canvas.to_screen([(0, 0), (1, 1)]), axis=0)[0] / (6000 / 384, 10)

    keys("S")
    settle()
    across, down = screen_pixels_per_um()
    assert canvas.width() == views.width() > 800 and down / across == pytest.approx(3, rel=0.01)
    keys("T")
    across, down = screen_pixels_per_um()
    assert 6000 * across > 800 and down / across == pytest.approx(1, rel=0.01)
    views.enlarge_buttons[views.bscan].click()
    settle()
    assert views.photograph.height() == views.height() and "true scale" in canvas.title


def test_a_tone_changes_one_picture_and_no_result(retina, qtbot, window):
    photograph, bscan = retina.views.photograph, retina.views.bscan.canvas
    plain, scan = (canvas.drawn(layers.PICTURE).image for canvas in (photograph, bscan))
    qtbot.mouseClick(photograph.tone_button, Qt.MouseButton.LeftButton)
    controls = photograph.tone_controls
    assert controls.isVisible()
    controls.brightness.setValue(100)
    shown = photograph.drawn(layers.PICTURE).image
    assert np.abs(shown - 255 * np.cbrt(plain / 255)).max() <= 0.51
    assert bscan.drawn(layers.PICTURE).image is not None and not window.document.history.modified
    assert (bscan.drawn(layers.PICTURE).image == scan).all()
    controls.reset.click()
    assert (photograph.drawn(layers.PICTURE).image == plain).all()
    controls.window().close()
    assert Tone(contrast=1).apply(np.uint8([[64, 120, 135, 200]])).tolist() == [[0, 105, 150, 255]]


def test_a_second_photograph_keeps_its_colours_but_not_its_surround(
    show_eyes, example_eye, mouse, keys, settle
):
    second = example_eye.replace(source=example_eye.fundus, size=(1411, 1411), scan_mm=None)
    tab = show_eyes(placed(second, (0.5, 0, 350), (0, 0.5, 350)))
    photograph = tab.views.photograph
    assert [words for _, words in photograph.key][:2] == [
        "Photograph's vessels",
        "Picture's vessels",
    ]
    keys("2")
    settle()
    drawn = photograph.drawn(layers.EN_FACE)
    middle, corner = (
        drawn.image[tuple(map(int, drawn.mapFromParent(*xy).toTuple()))[::-1]]
        for xy in ((750, 750), (370, 370))
    )
    own = np.asarray(Image.open(example_eye.fundus.path))[800, 800]
    assert middle.tolist() == pytest.approx([*own.tolist(), 255], abs=6) and corner[3] == 0
    mouse.move(photograph, (700, 700))
    said = photograph._caption + tab.views.en_face.title + photograph.title
    assert "scan" not in said.lower() and "en face" not in said.lower()
    assert tab.views.bscan.isHidden() and not tab.view_actions["Thickness"].isEnabled()


def test_a_green_photograph_is_grey_under_its_green_vessels(show_eyes, example_eye, keys, tmp_path):
    pixels = np.asarray(Image.open(example_eye.fundus.path).reduce(4))
    Image.fromarray(pixels[..., [1, 0, 2]]).save(green := tmp_path / "green.png")
    tab = show_eyes(example_eye.replace(fundus=Source(path=green), fundus_size=None))

    def colourfulness():
        return np.ptp(tab.views.photograph.drawn(layers.PICTURE).image, axis=2).mean()

    assert colourfulness() == 0
    keys("6")
    assert colourfulness() > 50


def test_the_overlay_of_a_drag_lies_where_the_exact_one_does(example_eye):
    eye = example_eye.replace(landmarks=[Landmark(source=(200, 60), target=(730, 690))])
    rough = Lookup.of(eye.transform(), eye.size, is_rough=True)
    left, top, width, height = rough.region
    shares = (np.argwhere(rough.inside)[:, ::-1] + 0.5) / len(rough.x)
    places = np.column_stack([rough.x[rough.inside], rough.y[rough.inside]]) * eye.size - 0.5
    misses = eye.map(places) - ((left - 0.5, top - 0.5) + shares * (width, height))
    assert np.percentile(np.hypot(*misses.T), 95) < 2


def test_labels_keep_off_small_shapes_and_each_other(qapp):
    class Recorder(QPainter):
        def fillRect(self, plate, colour):
            plates.append(plate)

    plates, corners = [], np.random.default_rng(0).uniform(60, 300, (12, 2))
    labels = [captions.label_of([xy, xy + 15], "Drusen", QColor()) for xy in corners]
    image = QImage(400, 400, QImage.Format.Format_RGB32)
    with Recorder(image) as painter:
        captions.draw_labels(painter, QRectF(0, 0, 400, 400), labels)
    assert len(plates) >= 10
    for index, plate in enumerate(plates):
        assert not any(map(plate.intersects, [*plates[:index], *(each.subject for each in labels)]))
