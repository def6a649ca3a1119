import numpy as np
import pytest
from PySide6.QtCore import Qt

from registra.gui.state.layers import Layer
from registra.gui.widgets.drawing.canvas import Canvas


@pytest.fixture
def canvas(qtbot):
    canvas = Canvas("section")
    qtbot.addWidget(canvas)
    canvas.resize(400, 300)
    canvas.show()
    return canvas


def seen(canvas, xy):
    x, y = canvas.to_screen(xy).astype(int)
    return canvas.grab().toImage().pixelColor(x, y).getRgb()[:3]


@pytest.mark.parametrize("mirrored", [(False, False), (True, True)])
def test_pixel_centres_are_at_integers_with_x_across(canvas, mouse, qtbot, mirrored):
    pixels = np.zeros((5, 12, 3), np.uint8)
    pixels[1, 9] = 255, 0, 0
    canvas.set_extent((12, 5), aspect=1.5)
    canvas.set_mirrored(*mirrored)
    canvas.set_image("picture", pixels)
    assert seen(canvas, (9, 1))[0] > 235 and seen(canvas, (8, 1))[0] < 20
    step = np.abs(canvas.to_screen((1, 1)) - canvas.to_screen((0, 0)))
    assert step[1] / step[0] == pytest.approx(1.5, rel=0.01)
    assert (canvas.to_screen((9, 1))[0] > 200) != mirrored[0]
    with qtbot.waitSignal(canvas.clicked) as click:
        mouse.click(canvas, (9, 1))
    assert click.args[0] == pytest.approx((9, 1))


def test_zoom_and_pan_keep_the_point_under_the_mouse_and_move_linked_views(canvas, mouse, qtbot):
    other = Canvas("cut")
    qtbot.addWidget(other)
    other.resize(400, 300)
    other.show()
    canvas.link(other)
    for each in (canvas, other):
        each.set_extent((900, 500))
    spot, scale = canvas.to_screen((700, 100)), canvas.per_screen_pixel()
    mouse.wheel(canvas, (700, 100), 3)
    assert canvas.to_screen((700, 100)) == pytest.approx(spot, abs=0.1)
    assert canvas.per_screen_pixel() == pytest.approx(scale / 1.25**3)
    goal = canvas.to_screen((650, 150))
    mouse.press(canvas, (700, 100), Qt.MouseButton.RightButton)
    mouse.move(canvas, (650, 150), Qt.MouseButton.RightButton)
    assert other.to_screen((700, 100)) == pytest.approx(goal, abs=0.1)


def test_layers_fade_and_hide(canvas):
    canvas.layers.add(Layer("Top", z=5, opacity=0.5))
    canvas.set_extent((10, 10))
    canvas.set_image("Top/part", np.full((2, 2), 200, np.uint8))
    canvas.set_image("base", np.full((2, 2), 100, np.uint8))
    assert seen(canvas, (5, 5))[0] == pytest.approx(150, abs=2)
    canvas.layers.set("Top", visible=False)
    canvas.restyle()
    assert seen(canvas, (5, 5))[0] == 100


def test_zooming_into_a_huge_image_reads_only_what_is_seen_at_full_detail(canvas, window, qtbot):
    size, spot, reads = (30_000, 20_000), (21_003, 7_002), []

    def read(region, side):
        reads.append((region, side))
        pixels = np.zeros(region[:1:-1], np.uint8)
        pixels[spot[1] - region[1], spot[0] - region[0]] = 255
        return pixels

    canvas.set_extent(size)
    canvas.set_image("slide", np.zeros((400, 600), np.uint8))
    canvas.show_detail("slide", window.worker, size, read)
    canvas.frame(np.add(spot, [(-5, -5), (5, 5)]))
    qtbot.waitUntil(lambda: canvas.drawn("slide/detail") is not None)
    ((region, side),) = reads
    assert side == max(region[2:]) < 25
    assert seen(canvas, spot)[0] > 235 and seen(canvas, np.add(spot, 1))[0] < 20
