"""Exports of two specimens, and of two subjects, through the commands."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from registra.core.project.annotation import Annotation
from registra.core.project.storage import ProjectFile

PLACE = "--atlas atlas/reference.tif --voxel-um 10 --out out --pixel-um 10"
NAME = "=../<b>B"
AREA_MM2 = 15 * 20 * 0.01**2  # Structure 7 is the left half of each section.


@pytest.fixture
def study(lab, picture, registra):
    """Specimen A has s1, s2 and s10. The other has a different s1, and s5."""
    for name, depth in (("s1", 3), ("s5", 5)):
        picture(f"second/{name}.png", depth)
    registra(f"place sections {PLACE} --series --specimen A --group control")
    registra(f"place second {PLACE} --group treated --specimen", NAME)


def add_points(registra, name, *rows):
    Path("points.csv").write_text("\n".join(["item,x,y,class", *rows]))
    items = " ".join(f"--item {row.split(',')[0]}" for row in rows)
    assert registra(f"add-points out points.csv --name {name} {items}").status == 0


def of_structure_7(rows, key):
    return {row[key]: row for row in rows if row["structure_id"] == "7"}


def test_two_specimens_are_never_pooled(study, registra, rows):
    add_points(registra, "cells", "section-001,5,5,", "section-002,5,5,", "section-004,6,6,")
    assert registra("export out --format structures --out t").status == 0
    first, second = of_structure_7(rows("t/specimen.csv"), "specimen").values()
    columns = ("specimen", "group", "count", "sections")
    assert [first[key] for key in columns] == ["A", "control", "2", "3"]
    assert [second[key] for key in columns] == [f"'{NAME}", "treated", "1", "2"]
    assert float(second["specimen_area_mm2"]) == pytest.approx(2 * AREA_MM2, rel=0.02)
    assert float(second["density_per_mm2"]) == pytest.approx(1 / AREA_MM2, rel=0.02)


def test_every_table_of_sections_names_the_specimen(study, registra, rows):
    add_points(registra, "cells", "section-001,5,5,", "section-004,6,6,")
    file = ProjectFile(Path("out/project.registra"))
    mark = Annotation(name="", shape="point", image="section", points=[(1, 1)])
    project = file.load()
    file.save(project.with_items(each.replace(annotations=[mark]) for each in project.sections))
    for format in ("points", "annotations", "summary"):
        registra(f"export out --format {format} --out t/{format}.csv")
    for format in ("structures", "woolz", "resampled", "annotations-geojson"):
        registra(f"export out --format {format} --out t")
    tables = [path for path in Path("t").rglob("*.csv") if path.name != "specimen.csv"]
    assert len(tables) == 9
    for row in (row for path in tables for row in rows(path) if row["item"] != "(all)"):
        expected = ("A", "control") if row["item"] < "section-004" else (f"'{NAME}", "treated")
        assert (row["specimen"], row["group"]) == expected


def test_a_set_says_nothing_of_sections_that_it_does_not_cover(study, registra, rows):
    add_points(registra, "fos", "section-001,5,5,", "section-002,25,5,")
    add_points(registra, "pv", "section-001,5,5,large", "section-001,6,6,")
    registra("export out --format structures --out t")
    sections = of_structure_7(rows("t/sections.csv"), "item")
    columns = ("count", "count_fos", "count_pv", "count_pv large", "count_pv (no class)")
    assert [[sections[f"section-00{n}"][key] for key in columns] for n in (1, 2, 3)] == [
        ["3", "1", "2", "1", "1"],
        ["0", "0", "", "", ""],
        ["", "", "", "", ""],
    ]
    assert float(sections["section-001"]["density_per_mm2"]) == pytest.approx(3 / AREA_MM2, 0.02)
    first, second = of_structure_7(rows("t/specimen.csv"), "specimen").values()
    assert float(first["density_per_mm2_fos"]) == pytest.approx(1 / (2 * AREA_MM2), rel=0.02)
    assert float(first["density_per_mm2_pv"]) == pytest.approx(2 / AREA_MM2, rel=0.02)
    assert first["density_per_mm2"] == second["count"] == second["count_fos"] == ""


@pytest.mark.parametrize("format", ["quicknii", "visualign"])
def test_each_specimen_gets_its_own_alignment(study, registra, format):
    assert registra(f"export out --format {format} --out t/series.json").status == 0
    found = {
        path.parent.name: [each["filename"] for each in json.loads(path.read_text())["slices"]]
        for path in Path().rglob("series.json")
    }
    assert found == {
        f"{format}-A": ["s1.png", "s2.png", "s10.png"],
        f"{format}-_____b_B": ["s1.png", "s5.png"],
    }
    assert all(Path("t", folder, name).is_file() for folder in found for name in found[folder])
    assert registra(f"export out --format {format} --out t/series.json").status == 0
    registra(f"export out --format {format} --out one/series.json --item section-004")
    assert Path("one/series.json").is_file()


def test_each_specimen_gets_its_own_volume(study, registra):
    registra("export out --format resampled --out t")
    volumes = map(tifffile.imread, Path("t").rglob("volume.tif"))
    depths = sorted(np.flatnonzero(volume.any(axis=(1, 2))).tolist() for volume in volumes)
    assert depths == [[1, 2, 10], [3, 5]]


def test_the_report_says_how_each_specimen_was_placed(study, registra):
    registra("export out --format report --out r.html --item section-001 --item section-004")
    page = Path("r.html").read_text("utf-8")
    assert "A&#34; were placed as one series" in page
    assert "&lt;b&gt;B&#34; were placed each on its own" in page
    assert "<b>" not in page


def test_tables_of_eyes_name_the_subject_but_no_file_or_date(lab, registra, rows):
    Path("points").mkdir()
    for seed, patient in enumerate(("Doe", "Roe")):
        pixels = np.random.default_rng(seed).integers(0, 255, (32, 64, 64), np.uint8)
        np.save(f"{patient}.npy", pixels)
        Image.fromarray(pixels[0]).save(f"{patient}.png")
        Path(f"points/{patient}.csv").write_text(f"x,y\n{seed},2")
    Path("points/Unknown patient.csv").write_text("x,y\n3,3")
    Path("pairs.csv").write_text(
        "oct,fundus,subject,eye,visit,date\n"
        "Doe.npy,Doe.png,P1,left,baseline,2020-03-04\nRoe.npy,Roe.png,P2,right,year 1,2020-05-06"
    )
    assert registra("batch pairs.csv --out out").status == 0
    registra("map-points out points --out t/points.csv")
    registra("export out --format ascans --out t")
    tables = {path.name: rows(path) for path in Path("t").glob("*.csv")}
    assert len(tables) == 4
    expected = {"eye-001": ["P1", "left", "baseline"], "eye-002": ["P2", "right", "year 1"]}
    for row in (row for table in tables.values() for row in table):
        assert [row[key] for key in ("subject", "eye", "visit")] == expected.get(
            row["item"], [""] * 3
        )
        assert "modality" in row
    assert not [word for word in ("Doe", "Roe", "patient", "2020-") if word in str(tables)]
    registra("export out --format points --points points --out named.csv --identified")
    first = rows("named.csv")[0]
    assert (first["points_file"], first["date"]) == ("Doe.csv", "2020-03-04")
