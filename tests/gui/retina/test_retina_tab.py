import numpy as np
import pytest
import tifffile
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog

from registra.core.data.source import Source
from registra.core.geometry.landmarks import Landmark
from registra.core.geometry.pixels import pixel_grid
from registra.core.project.annotation import Annotation
from registra.core.project.storage import load_project
from registra.core.retina.synthetic.example import example_warp
from registra.gui.retina.editing.crop_dialog import CropDialog
from registra.gui.retina.files import adding
from registra.gui.retina.files.images_dialog import ImagesDialog
from registra.gui.retina.pages.both_eyes_dialog import BothEyesDialog
from registra.gui.retina.views import eye_layers as layers
from registra.gui.state import retina_state
from registra.gui.widgets import dialogs

SHIFT = Qt.KeyboardModifier.ShiftModifier
GRID = pixel_grid((384, 128), (9, 9)).reshape(-1, 2)


def true_error(eye):
    return np.median(np.linalg.norm(eye.map(GRID) - example_warp()(GRID), axis=1))


@pytest.fixture
def fits(monkeypatch):
    """The eyes that were sent to be fitted. They come back as they were."""
    sent = []
    monkeypatch.setattr(retina_state, "_register", lambda eye, _: (sent.append(eye), eye)[1])
    return sent


def test_a_wrong_result_is_corrected_undone_redone_saved_and_reopened(
    show_eyes, example_eye, window, mouse, keys, settle, tmp_path, monkeypatch
):
    result = example_eye.automatic
    astray = result.transform.stages[0].replace(matrix=((1.7, 0, 600), (0, 5, 190)))
    wrong = example_eye.replace(
        automatic=result.replace(transform=result.transform.replace(stages=[astray]))
    )
    tab = show_eyes(wrong)
    assert true_error(tab.state.item) > 250
    keys("W")
    mouse.drag(tab.views.photograph, (920, 500), (690, 690))
    settle()
    assert true_error(tab.state.item) < 2 and tab.state.item.manual is None
    assert "ok" in tab.verdict_bar.badge.text() and "µm" in tab.verdict_bar.message.text()
    keys("L")
    mouse.click(tab.views.en_face, (190, 60))
    mouse.click(tab.views.photograph, truth := example_warp()(np.array([190.0, 60])))
    settle()
    keys("A")
    right = tab.state.item
    assert right.map((190, 60)) == pytest.approx(truth, abs=0.5) and right.origin == "accepted"
    keys("Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    assert tab.state.item == wrong and not window.document.history.modified
    monkeypatch.setattr(dialogs, "choose_new_file", lambda *_: tmp_path / "study.registra")
    keys("Ctrl+Shift+Z", "Ctrl+Shift+Z", "Ctrl+Shift+Z", "Ctrl+S", "Ctrl+N")
    assert tab.state.item is None
    window.open_paths([tmp_path / "study.registra"])
    settle()
    assert tab.state.item == right == load_project(tmp_path / "study.registra").eyes[0]


def test_the_window_resizes_turns_and_flips(retina, mouse, keys, settle, fits):
    photograph, start = retina.views.photograph, retina.window_tool.window()
    keys("W")
    mouse.drag(photograph, start[2], start[0] + (start[2] - start[0]) * (0.5, 0.8), modifiers=SHIFT)
    resized = start[0] + (start - start[0]) * (0.5, 0.8)
    assert np.array(retina.state.item.window) == pytest.approx(resized)
    centre = resized.mean(axis=0)
    mouse.drag(photograph, np.add(centre, (400, 0)), np.add(centre, (0, 400)))
    turned = centre + (resized - centre)[:, ::-1] * (-1, 1)
    keys("M")
    settle()
    assert np.array(fits[-1].window) == pytest.approx(turned[::-1])
    assert retina.state.transform((-0.5, -0.5)) == pytest.approx(turned[3])


def test_the_b_scan_and_the_photograph_are_linked_both_ways(retina, mouse):
    views = retina.views
    mouse.click(views.photograph, (360 + 1.7 * 300, 370 + 5 * 20))
    assert (views.bscan.a_scan, views.bscan.row) == (300, 20)
    mouse.wheel(views.bscan.canvas, (10, 10), -3)
    assert (
        views.bscan.canvas.drawn(layers.PICTURE).image
        == retina.state.loader.pictures.scan.volume[23]
    ).all()
    _, y = views.photograph.drawn("B-scan track").getData()
    assert y[:-1] == pytest.approx(370 + 5 * 23)
    mouse.click(views.photograph, (100, 100))
    assert views.bscan.row == 23


def test_blend_checkerboard_and_flicker_carry_the_en_face_image(retina, keys, settle, qtbot):
    def correlation():
        drawn = retina.views.photograph.drawn(layers.EN_FACE)
        inside = GRID.astype(int)
        x, y = np.array(
            [drawn.mapFromParent(*xy).toTuple() for xy in retina.state.item.map(inside)]
        ).T
        carried = drawn.image[y.astype(int), x.astype(int)]
        own = retina.state.loader.vessels.en_face[inside[:, 1], inside[:, 0]]
        return np.corrcoef(carried[carried > 0], own[carried > 0])[0, 1], (carried > 0).mean()

    keys("2")
    settle()
    assert correlation() == pytest.approx((1, 1), abs=0.03)
    keys("3")
    assert correlation() == pytest.approx((1, 0.5), abs=0.1)
    keys("4")
    qtbot.waitUntil(lambda: not retina.views.photograph.drawn(layers.EN_FACE).isVisible())
    keys("5")
    assert retina.views.photograph.drawn(layers.EN_FACE) is None
    assert retina.views.photograph.drawn(layers.GRID).isVisible()


def test_strokes_and_the_lasso_show_and_go_into_the_refit(retina, mouse, keys, settle, fits):
    def painted(xy):
        mask = retina.views.photograph.drawn(layers.FUNDUS_VESSELS).image
        return mask[tuple((np.array(xy[::-1]) * len(mask) / 1411).astype(int))]

    def dots_within():
        points = retina.views.photograph.drawn(layers.POINTS).points
        return ((points > 400) & (points < 700)).all(axis=1).sum()

    assert not painted((690, 690)) and dots_within()
    keys("B")
    mouse.drag(retina.views.photograph, (650, 690), (730, 690))
    assert painted((690, 690))
    keys("E")
    mouse.drag(retina.views.en_face, (20, 20), (90, 30))
    keys("R")
    mouse.drag(retina.views.photograph, (400, 400), (700, 400), (700, 700), (400, 700))
    settle()
    assert not dots_within()
    assert [s.erase for s in fits[-1].fundus_strokes + fits[-1].en_face_strokes] == [False, True]
    assert len(fits[-1].rejected) == 1
    keys("Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    settle()
    assert not painted((690, 690))


def test_the_fovea_and_disc_give_the_side_and_the_grid(retina, mouse, keys):
    retina.layers_page.rows[layers.ETDRS][0].click()
    keys("O")
    mouse.click(retina.views.bscan.canvas, (200, 80))
    mouse.click(retina.views.photograph, (1200, 680), SHIFT)
    assert retina.state.item.fovea == pytest.approx((700, 690))
    assert "right eye" in retina.views.photograph.title
    x, _ = retina.views.photograph.drawn(layers.ETDRS).getData()
    assert np.nanmax(x) - 700 == pytest.approx(np.sqrt(1.7 * 384 * 5 * 128) / 2)
    mouse.drag(retina.views.photograph, (1200, 680), (220, 640))
    assert "left eye" in retina.views.photograph.title


def test_a_typed_size_sets_the_units_and_a_bad_one_is_refused(retina, qtbot, asked, fits, settle):
    for text, size in (("4,5 x 3 mm", (4.5, 3)), ("six", (4.5, 3)), (" ", None)):
        retina.page.scan_mm.selectAll()
        qtbot.keyClicks(retina.page.scan_mm, text)
        qtbot.keyClick(retina.page.scan_mm, Qt.Key.Key_Return)
        assert retina.state.item.scan_mm == size
    assert retina.state.geometry.target_unit() == (1, "px") and len(asked) == 1


def test_both_eyes_open_right_then_left_and_mirrored(show_eyes, example_eye, window, settle):
    left = example_eye.replace(fovea=(690, 690), disc=(220, 690))
    tab = show_eyes(left, left.replace(id="eye-002", disc=(1160, 690)))
    tab.both_eyes.trigger()
    settle()
    dialog = window.findChild(BothEyesDialog)
    titles = [face.title for face in dialog.faces]
    assert titles == ["eye-002, right eye", "eye-001, left eye, mirrored"]
    first, second = (canvas.drawn(layers.PICTURE).image.astype(int) for canvas in dialog.faces)
    assert np.abs(first - second[:, ::-1]).mean() < 1


@pytest.fixture
def frames(tmp_path):
    path = tmp_path / "frames.tif"
    volume = np.random.default_rng(0).integers(40, 200, (12, 60, 100), np.uint8)
    tifffile.imwrite(path, volume, photometric="minisblack")
    return path


def test_a_crop_keeps_marks_on_their_pixels(
    show_eyes, example_eye, frames, window, mouse, settle, fits
):
    marks = {
        "landmarks": [Landmark(source=(50, 5), target=(600, 600))],
        "annotations": [
            Annotation(name="", shape="point", image="bscan", bscan=2, points=[(50, 30)])
        ],
    }
    tab = show_eyes(example_eye.replace(source=Source(path=frames), size=None, **marks))
    tab.page.crop.click()
    settle()
    dialog = window.findChild(CropDialog)
    mouse.drag(dialog.canvas, (-0.5, -0.5), (19.5, 9.5))
    dialog.accept()
    settle()
    assert tab.state.item.source.crop == (20, 10, 80, 50) and tab.state.item.size == (80, 12)
    assert tab.state.item.landmarks[0].source == (30, 5) and tab.state.item.annotations[
        0
    ].points == ((30, 20),)
    assert tab.state.item.automatic is None and fits


def test_files_become_eyes_and_the_examples_give_way(
    retina, window, example_eye, frames, tmp_path, settle, fits, asked
):
    photograph = example_eye.fundus.path
    window.document.is_example = True
    window.open_paths([photograph, frames])
    settle()
    assert [(e.source.path, e.fundus.path) for e in retina.state.items()] == [(frames, photograph)]
    table = tmp_path / "pairs.csv"
    table.write_text(f"OCT;Fundus;scan mm\nframes.tif;{photograph};3x3\ngone.vol;;\n")
    window.open_paths([table])
    settle()
    assert [eye.scan_mm for eye in retina.state.items()] == [None, (3, 3), None]
    assert [eye.id for eye in fits] == ["eye-001", "eye-002", "eye-003"]
    window.open_paths([frames, frames.parent, photograph])
    settle()
    # Nothing says which photograph goes with which scan, so they are offered as one eye's images.
    (dialog,) = (each for each in window.findChildren(ImagesDialog) if each.isVisible())
    assert len(retina.state.items()) == 3
    dialog.reject()
    retina.state.selection.choose("eye-003")
    settle()
    assert "gone.vol" in retina.state.loader.problem


def test_two_pictures_and_several_series_are_asked_about(
    retina, window, example_eye, frames, settle, fits, monkeypatch
):
    def choose_second(dialog):
        dialog.findChild(adding.QListWidget).setCurrentRow(1)
        return True

    monkeypatch.setattr(adding, "list_series", lambda _: ["Series 1", "Series 2"])
    monkeypatch.setattr(QDialog, "exec", choose_second)
    tifffile.imwrite(en_face := frames.with_name("flat.tif"), np.eye(30, dtype=np.uint8))
    window.open_paths([example_eye.fundus.path, en_face])
    settle()
    dialog = window.findChild(adding.AddEyeDialog)
    dialog.scan_mm.setText("wide")
    dialog.ok.click()
    assert dialog.isVisible()
    dialog.scan_mm.clear()
    dialog.ok.click()
    settle()
    assert retina.state.items()[-1].source == Source(path=en_face, scene=1)
    assert retina.state.items()[-1].fundus == example_eye.fundus


def test_a_wrong_landmark_ends_ok_and_undo_restores_it(retina, mouse, keys, settle):
    keys("Ctrl+R", "L")
    settle()
    assert "ok" in retina.verdict_bar.badge.text()
    mouse.drag(retina.views.photograph, (690, 690), (745, 690))  # 500 µm
    settle()
    assert retina.state.item.current_judgement and "check" in retina.verdict_bar.badge.text()
    keys("Ctrl+Z")
    assert "ok" in retina.verdict_bar.badge.text()
