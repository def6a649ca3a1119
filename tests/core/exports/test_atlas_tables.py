import csv
from dataclasses import replace

import numpy as np
import pytest

from registra.core.data.placement import Placement
from registra.core.data.source import Source
from registra.core.data.stains import Stain
from registra.core.data.strokes import Stroke
from registra.core.data.verdict import Verdict
from registra.core.exports.tables.points import write_point_table
from registra.core.exports.tables.structures import write_structure_tables
from registra.core.geometry.sheet import Spline
from registra.core.geometry.stages import Affine
from registra.core.geometry.transform import Transform
from registra.core.geometry.trust import LocalTrust
from registra.core.io.points import read_points
from registra.core.project.eye import Eye
from registra.core.project.locating.locate import locate_points
from registra.core.project.project import Project
from registra.core.project.section_edits import split_off
from registra.core.project.sources import with_digests
from registra.core.workflows.exporting.export import export

NUCLEUS_MM2 = 6 * 0.040 * 6 * 0.025
POINTS = """file,x,y,class
a.png,140,95,neuron
a.png,141,96,glia
a.png,60,25,neuron
a.png,60,95,neuron
a.png,1,1,neuron
a.png,,,neuron
b.png,140,95,glia
unknown.png,140,95,glia
"""


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def located(tmp_path, items, *texts):
    for name, text in texts:
        (tmp_path / name).write_text(text, "utf-8")
    return locate_points([read_points(tmp_path / name) for name, _ in texts], items)


def point_table(points, atlas, out):
    return write_point_table(Project().with_items(points.items), points, atlas, out)


def tables(tmp_path, atlas, sections, *texts, stain=None):
    points = located(tmp_path, sections, *texts) if texts else None
    files = write_structure_tables(Project(sections=sections), atlas, tmp_path / "t", points, stain)
    per_section, specimen, *totals = map(rows_of, files)
    return per_section, {(row["acronym"], row["hemisphere"]): row for row in specimen}, *totals


def test_points_keep_their_rows_and_gain_their_places(tmp_path, toy_atlas, toy_section):
    """ABBA 93: x and y in, structure out. allenCCF 79: coordinates need a stated frame."""
    text = "Note;X;Y;status\n=1+1;140,5;95;dead\n-3;;;\né;1;1;\n"
    points = located(tmp_path, [toy_section()], ("p.csv", text))
    first, empty, outside = rows_of(*point_table(points, toy_atlas, tmp_path / "out.csv"))
    assert list(first.values())[:6] == [
        "'=1+1",
        "140.5",
        "95",
        "dead",
        "id-brain_s001.png",
        "check",
    ]
    assert first["input_status"] == "dead" and empty["Note"] == "-3"
    assert [float(first[f"atlas_{axis}_um"]) for axis in range(3)] == [1000, 619.9, 182.6]
    assert (first["structure_id"], first["hemisphere"]) == ("5", "right")
    assert (first["frame"], first["units"]) == ("array axes from front/top/right", "um")
    assert first["atlas_version"] == f"1.0 #{toy_atlas.identity[:8]}"
    assert [empty[key] for key in ("atlas_0_um", "structure_id", "structure")] == ["", "", ""]
    assert (outside["structure_id"], outside["tally"]) == ("0", "unassigned")


def test_a_users_item_column_stays(tmp_path, toy_atlas, toy_section):
    points = located(tmp_path, [toy_section(id="a")], ("p.csv", "item,x,y\na,1,1\nlost,1,1"))
    rows = rows_of(*point_table(points, toy_atlas, tmp_path / "out.csv"))
    assert [(row["item"], row["status"]) for row in rows] == [("a", "check"), ("lost", "")]


def test_eyes_failed_items_and_several_files(tmp_path, toy_atlas, toy_section):
    shift = Transform(
        source="scan_px", target="fundus_px", stages=[Affine(matrix=((1, 0, 5), (0, 1, 0)))]
    )
    items = [
        toy_section("a.png", manual=None),
        Eye(id="e", source=Source(path="/od.vol"), manual=shift),
    ]
    points = located(tmp_path, items, ("a.csv", "x,y\n1,2"), ("od.csv", "y,x,z\n3,4,k"))
    failed, eye = rows_of(*point_table(points, toy_atlas, tmp_path / "out.csv"))
    assert (failed["status"], failed["atlas_0_um"], failed["fundus_x"], failed["z"]) == (
        "failed",
        "",
        "",
        "",
    )
    assert (eye["x"], eye["points_file"], eye["atlas_0_um"]) == ("4", "", "")
    assert (float(eye["fundus_x"]), float(eye["fundus_y"])) == (9, 3)


@pytest.mark.parametrize(
    ("changes", "side"),
    [
        ({"axes": "asl"}, "left"),
        ({"axes": None}, ""),
        ({"hemispheres": np.ones((40, 24, 32), np.uint8)}, "left"),
    ],
)
def test_sides_follow_the_atlas(tmp_path, toy_atlas, toy_section, changes, side):
    points = located(tmp_path, [toy_section()], ("p.csv", "x,y\n140,95"))
    (row,) = rows_of(*point_table(points, replace(toy_atlas, **changes), tmp_path / "o.csv"))
    assert row["hemisphere"] == side


def test_counts_areas_and_totals(tmp_path, toy_atlas, toy_section):
    damage = Stroke(points=[(60, 95)], radius=10)
    sections = [toy_section("a.png", damage_strokes=[damage]), toy_section("b.png", excluded=True)]
    per_section, specimen, totals = tables(tmp_path, toy_atlas, sections, ("p.csv", POINTS))
    nucleus = specimen["RN", "right"]
    assert float(nucleus["atlas_area_mm2"]) == pytest.approx(NUCLEUS_MM2, rel=0.06)
    assert (nucleus["count"], nucleus["count_glia"], nucleus["density_area"]) == ("2", "1", "atlas")
    assert float(nucleus["density_per_mm2"]) == pytest.approx(2 / float(nucleus["atlas_area_mm2"]))
    assert [specimen["CTX", side]["count"] for side in ("both", "left", "right")] == ["1", "1", "0"]
    assert (specimen["CTX", "both"]["own_count"], specimen["root", "both"]["count"]) == ("0", "3")
    whole = 20 * 0.040 * 28 * 0.025 - np.pi * 10.5**2 * 35e-6
    assert float(specimen["root", "both"]["atlas_area_mm2"]) == pytest.approx(whole, rel=0.02)
    for unsampled in (specimen["RN", "left"], specimen["FAR", "both"]):
        assert unsampled["count"] == unsampled["atlas_area_mm2"] == ""
    assert specimen["FAR", "both"]["structure"] == "'=far bulb"
    assert {row["file"] for row in per_section} == {"a.png"}
    sums = [[int(row[k]) for k in ("input", "counted", "unassigned", "excluded")] for row in totals]
    assert sums == [[6, 3, 2, 1], [1, 0, 0, 1], [1, 0, 1, 0], [8, 3, 3, 2]]


def test_a_section_without_a_points_file_does_not_dilute_density(tmp_path, toy_atlas, toy_section):
    sections = [toy_section(name, pixel_um=10) for name in ("a.png", "b.png", "c.png")]
    files = [("a.csv", "x,y\n140,95"), ("b.csv", "x,y\n")]
    per_section, specimen, _ = tables(tmp_path, toy_atlas, sections, *files)
    counts = [
        row["count"] for row in per_section if (row["acronym"], row["hemisphere"]) == ("RN", "both")
    ]
    assert counts == ["1", "0", ""]
    nucleus = specimen["RN", "both"]
    each = float(nucleus["specimen_area_mm2"]) / 3
    assert each == pytest.approx(NUCLEUS_MM2 * 100 / 35, rel=0.06)
    assert float(nucleus["density_per_mm2"]) == pytest.approx(1 / (2 * each))
    assert nucleus["density_area"] == "specimen"


def test_a_sparse_stain_is_measured_at_full_resolution(tmp_path, toy_atlas, toy_section):
    pixels = np.where(np.indices((150, 200)).sum(axis=0) % 4, 100, 4000).astype(np.uint16)
    sections = [toy_section(pixels=pixels)]
    _, specimen = tables(tmp_path, toy_atlas, sections, stain=Stain(3000))
    assert float(specimen["RN", "both"]["share_above_3000_Grey"]) == pytest.approx(0.25, abs=0.01)
    assert float(specimen["RN", "both"]["mean_intensity_Grey"]) == pytest.approx(1075, rel=0.02)
    sections[0].source.path.unlink()
    _, specimen = tables(tmp_path, replace(toy_atlas, calibrated=False), sections)
    assert float(specimen["RN", "both"]["atlas_area_voxels2"]) > 0
    assert specimen["RN", "both"]["units"] == "voxels (size unknown)"


def test_every_table_doubts_accepted_work_on_a_changed_image(tmp_path, toy_atlas, toy_section):
    project = Project(sections=[with_digests(toy_section(accepted=True))])
    toy_section(pixels=np.zeros((150, 200), np.uint8))
    names = {"structures": "sections.csv", "woolz": "woolz.csv", "resampled": "planes.csv"}
    for kind, name in names.items():
        export(project, kind, tmp_path / kind, atlas=toy_atlas)
        assert {row["status"] for row in rows_of(tmp_path / kind / name)} == {"check"}


def test_a_format_that_loses_pieces_says_so(tmp_path, toy_atlas, toy_section):
    whole = toy_section()
    for section, count in ((whole, 0), (split_off(whole, [(9, 9), (60, 9), (9, 60)]), 1)):
        done = export(
            Project(sections=[section]), "visualign", tmp_path / "a.json", atlas=toy_atlas
        )
        assert sum("pieces" in warning for warning in done.warnings) == count


@pytest.mark.parametrize(("message", "left"), [("A part is off.", "ok"), ("Unclear.", "check")])
def test_a_doubtful_part_is_flagged_at_its_points_and_in_its_structures(
    tmp_path, toy_atlas, toy_section, message, left
):
    section = toy_section()
    doubt = Spline.of(np.array([[0, 0, 2.0, 2]]), (85, 0), (10, 10), 0.1)
    placement = Placement(
        transform=section.base,
        verdict=Verdict(status="check", message=message),
        trust=LocalTrust(doubt=doubt, doubtful_share=0.5, sole_message="A part is off."),
    )
    section = section.replace(automatic=placement, manual=None, accepted=False)
    points = located(tmp_path, [section], ("p.csv", "x,y\n140,95\n60,95\n,\n"))
    rows = rows_of(*point_table(points, toy_atlas, tmp_path / "out.csv"))
    assert [row["local_status"] for row in rows][:2] == ["check", left]
    shares = [row["doubtful_share"] for row in tables(tmp_path, toy_atlas, [section])[0]]
    assert max(map(float, shares)) == 1
    assert min(map(float, shares)) == (left == "check")
