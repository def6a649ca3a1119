import shutil

import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QInputDialog

from registra.core.atlas.synthetic.phantom import example_plane
from registra.core.io import atlases
from registra.core.workflows import atlas_training as training
from registra.gui.atlas.files.get_atlas import GetAtlasDialog

TRUTH = example_plane()


@pytest.fixture
def drop(window, settle):
    def send(*paths):
        files = QMimeData()
        files.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        how = Qt.DropAction.CopyAction, files, Qt.MouseButton.LeftButton, Qt.KeyboardModifier(0)
        QApplication.sendEvent(window, QDragEnterEvent(QPointF(500, 300), *how))
        QApplication.sendEvent(window, QDropEvent(QPointF(500, 300), *how))
        settle()

    return send


def blobs(path, *centres):
    y, x = np.mgrid[:120, :300]
    mask = sum(np.hypot(x - centre, y - 60) < 35 for centre in centres)
    Image.fromarray((200 * mask).astype(np.uint8)).save(path)
    return path


def test_a_dropped_ome_zarr_folder_is_one_section(tab, drop, tmp_path):
    multiscale = {"axes": [{"name": "y"}, {"name": "x"}], "datasets": [{"path": "0"}]}
    path = tmp_path / "s1.ome.zarr"
    group = zarr.create_group(path, attributes={"ome": {"multiscales": [multiscale]}})
    with Image.open(blobs(tmp_path / "a.png", 150)) as image:
        group.create_array("0", data=np.asarray(image))
    drop(path)
    assert [section.source.path for section in tab.state.document.committed.sections] == [path]


def test_an_atlas_and_a_folder_dropped_together_are_told_apart(tab, drop, example, tmp_path):
    folder = tmp_path / "sections"
    folder.mkdir()
    for name in ("b_s002.png", "a_s010.png"):
        blobs(folder / name, 150)
    tifffile.imwrite(
        folder / "c_s005.tif", np.ones((5, 60, 80), np.uint8), photometric="minisblack"
    )
    drop(folder, example[0])
    assert tab.state.atlas.stage == "synthetic, like E10.5"
    assert [(tab.state.label(s), s.number) for s in tab.state.items()] == [
        ("b_s002", 2),
        ("c_s005", 5),
        ("a_s010", 10),
    ]
    drop(folder / "c_s005.tif")
    assert len(tab.state.items()) == 3


def test_a_folder_of_animals_folders_gives_a_specimen_for_each(tab, drop, tmp_path):
    for name in ("m2", "m10", "treated/m3", "notes"):
        (tmp_path / "study" / name).mkdir(parents=True)
        if name != "notes":
            blobs(tmp_path / "study" / name / "s1.png", 150)
    drop(tmp_path / "study")
    assert [section.specimen for section in tab.state.items()] == ["m2", "m10", "m3"]


def test_channel_files_are_grouped_if_the_user_agrees(tab, drop, asked, tmp_path):
    paths = [blobs(tmp_path / f"slice_{stain}.png", 150) for stain in ("DAPI", "GFP")]
    asked.answers = ["Combine the channels"]
    drop(*paths)
    assert "channels of 1 section." in asked[0]
    assert len(tab.state.items()) == 1
    assert len(tab.state.loader.picture.channel_names) == 2


def test_a_slide_is_split_into_its_sections(tab, drop, settle, tmp_path):
    drop(blobs(tmp_path / "slide.png", 60, 230))
    tab.commands.split_slide.trigger()
    settle()
    centres = [s.source.crop[0] + s.source.crop[2] / 2 for s in tab.state.items()]
    assert centres == pytest.approx([60, 230], abs=3)
    assert tab.state.item.size == tab.state.item.source.crop[2:]


def test_points_in_micrometres_raise_the_question_of_units(
    tab, show, section_at, drop, asked, tmp_path
):
    show(section_at(TRUTH, pixel_um=5.4))
    rows, columns = np.nonzero(tab.views.cut.tissue)
    pixels = np.column_stack([columns, rows])[::400] * 900 / tab.views.cut.tissue.shape[1]
    np.savetxt(tmp_path / "cells.csv", pixels * 5.4, delimiter=";", header="X;Y", comments="")
    asked.answers = ["Micrometres"]
    drop(tmp_path / "cells.csv")
    assert "µm" in asked[0]
    np.testing.assert_allclose(tab.state.item.point_sets[0].xy, pixels, atol=0.6)
    assert tab.views.section_canvas.drawn("Points/cells") is not None


def test_an_imported_alignment_spares_a_persons_work(tab, drop, asked, keys, shared_data):
    images = sorted((shared_data / "sections/immunostain").iterdir())[10:12]
    drop(shared_data / "atlases/allen_mouse_50um", *images)
    tab.views.section_canvas.setFocus()
    keys("W")
    mine = tab.state.item
    asked.answers = ["Keep my work"]
    drop(shared_data / "sections/references/immunostain.json")
    assert len(tab.state.items()) == 35
    assert tab.state.items()[0].replace(judgement=None) == mine.replace(judgement=None)
    tab.state.selection.choose(tab.state.items()[1].id)
    assert tab.corrections.pose().distance == pytest.approx(5800, abs=400)


def test_placements_never_pass_into_another_atlas_unasked(
    tab, show, section_at, drop, asked, settle, monkeypatch, example, tmp_path
):
    show(section_at(TRUTH, pixel_um=2))
    monkeypatch.setattr(QInputDialog, "getText", lambda *a, **k: ("50 x 25 x 12,5", True))
    tab.commands.voxel_size.trigger()
    settle()
    np.testing.assert_allclose(
        tab.state.transform.plane.origin, np.multiply(TRUTH.origin, (2, 1, 0.5))
    )

    resized = tab.state.item
    drop(shutil.copytree(example[0], tmp_path / "moved"))
    assert (tab.state.atlas.path.name, tab.state.atlas.voxel_um) == ("moved", (50, 25, 12.5))
    assert tab.state.item == resized

    cube = tmp_path / "cube.tif"
    tifffile.imwrite(
        cube, np.pad(np.random.default_rng(0).integers(50, 250, (30, 20, 24), "u1"), 4)
    )
    asked.answers = [None, "Clear the placements"]
    drop(cube)
    assert tab.state.transform is not None
    assert tab.state.atlas.name != "cube"
    drop(cube)
    assert (tab.state.atlas.name, tab.state.transform, tab.state.item.pixel_um) == ("cube", None, 2)
    assert "no voxel size" in tab.views.cut_canvas.title


def test_a_newcomer_is_led_to_an_atlas(tab, settle, example, monkeypatch):
    wanted = []

    def download(name, progress):
        wanted.append(name)
        return atlases.open_atlas(example[0])

    monkeypatch.setattr(atlases, "download_atlas", download)
    QTest.mouseClick(tab.views.get_atlas, Qt.MouseButton.LeftButton)
    dialog = tab.findChild(GetAtlasDialog)
    dialog.day.setValue(10.5)
    assert dialog.stages.text().index("TS17") < dialog.stages.text().index("TS16")
    assert dialog.catalogue.currentItem().text(0) == "allen_mouse_25um"
    QTest.keyClicks(dialog.search, "waxholm")
    QTest.mouseClick(dialog.take, Qt.MouseButton.LeftButton)
    settle()
    assert wanted == ["whs_sd_rat_39um"]
    assert tab.state.atlas is not None
    assert not tab.views.get_atlas.isVisible()


def test_the_train_button_offers_to_resume(tab, show, section_at, settle, asked, monkeypatch):
    trained = []
    monkeypatch.setattr(training, "can_resume", lambda atlas: True)
    monkeypatch.setattr(
        training, "train_stack", lambda a, progress, resume: trained.append((a, resume))
    )
    monkeypatch.setattr(training, "advice_after", lambda model: "Trained.")
    show(section_at(TRUTH))
    assert not tab.evidence.train.isVisible()
    QTest.mouseClick(tab.evidence.advanced, Qt.MouseButton.LeftButton)
    assert tab.evidence.train.isVisible()
    asked.answers = ["Resume"]
    QTest.mouseClick(tab.evidence.train, Qt.MouseButton.LeftButton)
    settle()
    assert trained == [(tab.state.atlas, True)]
