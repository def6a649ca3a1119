from pathlib import Path

import pytest
from PIL import Image
from skimage import data


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_image_gets_a_row_and_what_is_not_in_view_is_empty(registra, rows):
    pixels = data.retina()[::3, ::3]
    for path, part in (("a/eye.png", pixels), ("b/eye.png", pixels[120:340, 140:360])):
        Path(path).parent.mkdir()
        Image.fromarray(part).save(path)
    Path("b/torn.png").write_bytes(b"no picture")
    call = registra("anatomy a b --out tables/anatomy.csv --jobs 1")
    whole, crop, torn = rows("tables/anatomy.csv")
    assert call.status == 1 and "2 ok, 1 failed" in call.out and "torn.png" in call.errors
    assert (whole["file"], whole["eye"], whole["status"]) == ("a/eye.png", "left", "ok")
    places = [float(whole[name]) for name in ("fovea_x", "fovea_y", "disc_x", "disc_y")]
    assert places == pytest.approx([233, 232, 75, 215], abs=8)
    assert (crop["disc_x"], crop["eye"], crop["status"]) == ("", "", "ok")
    assert (torn["fovea_x"], torn["status"]) == ("", "failed") and torn["message"]


def test_neither_a_users_table_nor_an_input_is_replaced(registra, picture):
    picture("eye.png", 1)
    Path("mine.csv").write_text("mine")
    assert registra("anatomy eye.png --out mine.csv").status == 2
    assert Path("mine.csv").read_text() == "mine"
    assert registra("anatomy eye.png --out eye.png --replace-files").status == 2
    registra("anatomy eye.png --out mine.csv --replace-files --jobs 1")
    assert Path("mine.csv").read_text().startswith("file,fovea_x")
