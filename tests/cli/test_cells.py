import functools
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from registra.benchmarks.cells_planted import count_matches, draw_cells, plant_cells
from registra.core import api
from registra.core.atlas.cells import tiles
from registra.core.atlas.cells.search import Search
from registra.core.data.source import Source
from registra.core.geometry.stages import Plane
from registra.core.geometry.transform import flat_section
from registra.core.project.point_edits import PointEdit
from registra.core.project.project import Project
from registra.core.project.section import Section
from registra.core.project.sources import with_digests
from registra.core.project.storage import load_project, save_project
from registra.core.workflows.study.point_sets import with_point_edit

SIZE = (240, 160)
TRUTH = plant_cells(SIZE, 8)
IS_LEFT = TRUTH[:, 0] < 120


@pytest.fixture
def study(lab):
    """Two sections over the lab's atlas. Channel 2 has cells, and channel 1 the left-hand ones."""
    planes = [draw_cells(SIZE, TRUTH[IS_LEFT], 8, 1), draw_cells(SIZE, TRUTH, 8)]
    placement = flat_section(Plane(origin=(50, -4, -4), across=(0, 0, 1.25), down=(0, 1.25, 0)))
    sections = []
    for name in ("a", "b"):
        path = Path(f"{name}.ome.tif").absolute()
        about = {"axes": "CYX", "Channel": {"Name": ["PV", "Fos"]}}
        about |= {"PhysicalSizeX": 1.25, "PhysicalSizeY": 1.25}
        tifffile.imwrite(path, np.stack(planes), metadata=about)
        section = Section(id=name, source=Source(path=path), size=SIZE, manual=placement)
        sections.append(with_digests(section.replace(specimen=name)))
    link = api.link_to(api.open_atlas("atlas/reference.tif", voxel_um=(10, 10, 10)))
    Path("out").mkdir()
    save_project(Project(atlas=link, sections=sections), "out/project.registra")


def saved(index=0):
    return load_project("out").sections[index].point_sets[0]


def edit_first(*edits):
    project = load_project("out")
    section = project.sections[0]
    for action, xy in edits:
        section = with_point_edit(section, "cells", PointEdit(action=action, place=[tuple(xy)]))
    save_project(project.with_items([section]), "out/project.registra")


def test_the_table_has_each_images_cells_and_a_bad_file_fails_alone(study, registra, rows):
    Path("bad.png").write_text("no picture")
    done = registra("cells a.ome.tif bad.png --channel 2 --out cells.csv")
    assert done.status == 1 and "failed: bad.png" in done.errors and "check" not in done.errors
    found = np.array([[float(row["x"]), float(row["y"])] for row in rows("cells.csv")])
    assert count_matches(found, TRUTH, 1.5) == len(found) == len(TRUTH)
    assert "is an input" in registra("cells a.ome.tif --out a.ome.tif --replace-files").errors
    assert "the first of 2" in registra("cells a.ome.tif --out cells.csv").errors
    assert "no channel 3" in registra("cells a.ome.tif --channel 3 --out cells.csv").errors


def test_dark_cells_with_no_pixel_size_in_files_of_one_name(lab, registra, rows):
    for folder in ("m1", "m2"):
        Path(folder).mkdir()
        grey = 255 - draw_cells(SIZE, TRUTH, 8)
        Image.fromarray(np.dstack([grey, grey * 0.9, grey * 0.8]).astype("u1")).save(
            f"{folder}/s.png"
        )
    refused = registra("cells m1 m2 --out c.csv")
    assert refused.status == 2 and "--diameter-px" in refused.errors and not Path("c.csv").exists()
    assert "must be 2 to 500" in registra("cells m1 --pixel-um 25 --out c.csv").errors
    assert "spots look dark" in registra("cells m1 --diameter-px 8 --out c.csv").errors
    assert registra("cells m1 m2 --diameter-px 8 --dark-stain --out c.csv").status == 0
    files = [row["file"] for row in rows("c.csv")]
    assert files == ["m1/s.png"] * len(TRUTH) + ["m2/s.png"] * len(TRUTH)


def test_detected_cells_are_counted_and_edits_outlast_a_new_detection(study, registra, rows):
    assert f"{len(TRUTH)} cells on 1 " in registra("detect out --channel 2 --specimen a").out
    edit_first(("delete", TRUTH[0]), ("delete", TRUTH[1]), ("add", (32, 32)))
    assert "1 of 2 were done already" in registra("detect out --channel 2").errors
    registra("detect out --channel 2 --diameter-um 11 --sensitivity 45")
    expected = np.vstack([TRUTH[2:], (32, 32)])
    assert count_matches(saved().xy, expected, 1.5) == len(saved()) == len(expected)
    assert registra("export out --format structures --out tables").status == 0
    totals = [int(row["input"]) for row in rows("tables/point_totals.csv")]
    assert totals[:2] == [len(TRUTH) - 1, len(TRUTH)]

    Path("a.ome.tif").unlink()
    assert registra("detect out --channel 2").status == 1 and len(saved()) == len(expected)


def test_a_threshold_gives_shares_and_marks_positive_cells(study, registra, rows):
    def positives():
        cells = saved()
        names = np.array(cells.classes)[cells.values["class_index"]]
        assert set(names) <= {"PV+", "PV-"}
        return cells.xy[names == "PV+"]

    registra("detect out --channel 2")
    edit_first(("add", TRUTH[0] + 1))
    assert "no threshold" in registra("mark-positive out PV").errors
    assert "They have: PV, Fos" in registra("threshold out GFP 9").errors
    registra("threshold out pv 250")
    registra("mark-positive out 1")
    assert not len(positives())
    assert "PV above 60" in registra("threshold out 1 60").out
    registra("mark-positive out PV")
    assert count_matches(positives(), TRUTH[IS_LEFT], 2) == len(positives()) == IS_LEFT.sum()
    registra("detect out --channel 2 --sensitivity 40")
    assert len(positives()) == IS_LEFT.sum()

    registra("export out --format structures --out tables --item a")
    shares = {r["structure_id"]: r["share_above_60_PV"] for r in rows("tables/specimen.csv")}
    expected = (tifffile.imread("a.ome.tif")[0, :, :120] > 60).mean()
    assert float(shares["7"]) == pytest.approx(expected, rel=0.1) and float(shares["9"]) < 0.003
    assert [name for name in rows("tables/specimen.csv")[0] if "share_" in name] == [
        "share_above_60_PV"
    ]


def test_a_stopped_run_keeps_its_sections_and_its_tiles(study, monkeypatch):
    monkeypatch.setattr(Search, "tiles", functools.partialmethod(Search.tiles, side=71))
    searched, find = [], tiles.find_cells_in

    def counting(picture, search, box):
        searched.append(picture.path.name[0])
        return find(picture, search, box)

    def stop(fraction, step):
        if len(searched) == 10:
            raise api.Cancelled

    monkeypatch.setattr(tiles, "find_cells_in", counting)
    with pytest.raises(api.Cancelled):
        api.detect("out", channel=2, progress=stop)
    assert [len(each.point_sets) for each in load_project("out").sections] == [1, 0]
    api.detect("out", channel=2)
    assert searched == ["a"] * 6 + ["b"] * 6 and len(saved(1)) == len(TRUTH)


def test_a_mask_of_a_smaller_copy_becomes_the_sections_points(study, registra):
    mask = np.zeros((80, 120), np.uint8)
    mask[10:14, 20:24], mask[50:52, 100:102] = 1, 2
    Image.fromarray(mask).save("b.ome_cp_masks.png")
    assert registra("add-points out b.ome_cp_masks.png").status == 0
    assert saved(1).xy.tolist() == [[43.5, 23.5], [201.5, 101.5]]
