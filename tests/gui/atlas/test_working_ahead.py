"""Work that the window does before it is asked for, which must never show anything outdated."""

import numpy as np
import pytest
from PIL import Image

from registra.core.atlas.synthetic import phantom
from registra.core.data.source import Source
from registra.core.workflows.study import measuring


def write_disc(path, grey):
    y, x = np.mgrid[:60, :80]
    Image.fromarray(np.where(np.hypot(x - 40, y - 30) < 20, grey, 255 - grey).astype("u1")).save(
        path
    )


@pytest.fixture
def discs(section_at, show, tmp_path):
    paths = [tmp_path / f"{number}.png" for number in range(4)]
    for path in paths:
        write_disc(path, 230)
    show(*(section_at(id=path.stem, source=Source(path=path), size=None) for path in paths))
    return paths


def test_the_neighbours_are_there_as_soon_as_the_key_is_pressed(discs, tab, keys, settle):
    for key, path in (("PgDown", discs[1]), ("PgDown", discs[2]), ("PgUp", discs[1])):
        keys(key)
        assert tab.state.loader.picture.path == path and tab.state.item.size == (80, 60)
        assert tab.views.flat_cut is not None
        settle()
    keys("PgDown", "PgDown")  # The second is still being read ahead.
    settle()
    assert tab.state.loader.picture.path == discs[3]
    assert not tab.state.document.history.modified


def test_a_file_that_changed_after_it_was_read_ahead_is_read_again(discs, tab, keys, settle):
    assert tab.state.loader.pixels[30, 40, 0] > 200
    write_disc(discs[1], 20)
    keys("PgDown")
    settle()
    assert tab.state.loader.pixels[30, 40, 0] < 50
    discs[2].unlink()
    keys("PgDown")
    settle()
    assert tab.state.loader.pixels is None and "2.png" in tab.state.loader.problem


def test_an_edited_section_is_measured_for_the_table(
    section_at, show, tab, keys, settle, qtbot, monkeypatch
):
    tab.state.measuring._quiet.setInterval(0)
    show(section_at(phantom.example_plane()))
    keys("A")
    qtbot.wait(10)
    settle()
    monkeypatch.setattr(measuring, "_with_mask", lambda *_: pytest.fail("It is measured late."))
    study = measuring.measure_study(tab.state.document.committed, tab.state.atlas)
    assert study.sections[0].sums.doubtful_share == 0
