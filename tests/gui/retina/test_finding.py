"""Telling scans from pictures in folders, as clinics export them. The images are synthetic."""

import numpy as np
import pytest
from PIL import Image

from registra.core.base.errors import RegistraError
from registra.core.base.progress import silent
from registra.core.workflows.example_visits import write_volume
from registra.gui.retina.files import finding
from registra.gui.retina.files.finding import find_images, holds_several

RNG = np.random.default_rng(0)
ROUND = np.hypot(*(np.indices((64, 64)) - 32)) < 30


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels.astype(np.uint8)).save(path)
    return path


def photograph(path, tint=(1, 1, 1)):
    return save(path, (ROUND * RNG.uniform(150, 200, (64, 64)))[..., None] * tint)


def bscans(folder):
    layers = 200 * np.exp(-np.square(np.arange(48) - 28.0) / 30)[:, None]
    return [save(folder / f"{n}.png", layers + RNG.uniform(0, 40, (48, 80))) for n in range(6)]


def test_a_patients_folder_gives_each_scan_and_picture_once(tmp_path):
    bscans(tmp_path / "first" / "oct")
    photograph(tmp_path / "first" / "oct" / "localizer.png")
    for field in range(1, 8):
        photograph(tmp_path / "second" / f"field{field}.png", (1, 0.5, 0.2))
    write_volume(tmp_path / "second" / "IM1", RNG.integers(0, 255, (9, 40, 48), np.uint8))
    (tmp_path / "second" / "notes.txt").write_text("not an image")
    (tmp_path / "second" / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    found = find_images([tmp_path, tmp_path / "second" / "field1.png"], silent)
    listed = [(each.path.name, each.modality) for each in found if not each.problem]
    fields = [(f"field{field}.png", "Colour") for field in range(1, 8)]
    assert listed == [("oct", "OCT"), ("localizer.png", ""), ("IM1", "OCT"), *fields]
    assert ["cut.jpg" in each.problem for each in found if each.problem] == [True]
    assert holds_several(tmp_path / "first", silent)
    assert not holds_several(tmp_path / "first" / "oct", silent)


def test_dropped_bscans_are_one_scan_and_grey_fields_are_not(tmp_path):
    assert [each.path for each in find_images(bscans(tmp_path / "a"), silent)] == [tmp_path / "a"]
    fields = [photograph(tmp_path / "b" / f"{number}.png") for number in range(7)]
    assert [each.path for each in find_images(fields, silent)] == fields


def test_an_empty_folder_and_too_many_images_are_refused(tmp_path, monkeypatch):
    with pytest.raises(RegistraError, match="holds no scan"):
        find_images([tmp_path], silent)
    monkeypatch.setattr(finding, "MOST_IMAGES", 2)
    for name in "abc":
        photograph(tmp_path / f"{name}.png")
    with pytest.raises(RegistraError, match="Add fewer"):
        find_images([tmp_path], silent)
