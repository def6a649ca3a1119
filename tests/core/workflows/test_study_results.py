"""A study of planted cells in the toy atlas, from its project to its tables and pictures."""

import csv
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats

from registra.cli.main import run
from registra.core import api
from registra.core.analysis.groups.results import compute_results
from registra.core.analysis.groups.study import Question
from registra.core.base.caches import clear_caches, entries_folder
from registra.core.base.errors import RegistraError
from registra.core.data.placement import Placement
from registra.core.data.strokes import Stroke
from registra.core.data.verdict import Verdict
from registra.core.exports.figures import heat_map
from registra.core.exports.figures.group_plot import group_plot
from registra.core.geometry.sheet import Spline
from registra.core.geometry.trust import LocalTrust
from registra.core.io.atlases import link_to
from registra.core.project.naming import Naming, Relabelling
from registra.core.project.points import SavedPoints
from registra.core.project.project import Project
from registra.core.project.sources import with_digests
from registra.core.project.specimen import Specimen
from registra.core.project.tissue_mask import TissueMask
from registra.core.workflows.study import measuring

NUCLEUS, CORTEX, ROOT = 5, 8, 997
IN_NUCLEUS, IN_CORTEX = (140, 95), (60, 48)
PLANTED = {"t1": 30, "t2": 36, "t3": 33, "c1": 10, "c2": 13, "c3": 8}
NUCLEUS_MM2 = 6 * 0.040 * 6 * 0.025


def cells(in_nucleus, in_cortex=20, name="fos"):
    xy = [IN_NUCLEUS] * in_nucleus + [IN_CORTEX] * in_cortex
    return SavedPoints.of(name, xy, np.arange(len(xy)) < 3, classes=("", "double"))


@pytest.fixture
def study(toy_atlas, toy_section, tmp_path, monkeypatch):
    """Two sections for each of six animals. The treated ones come first, and have more cells."""
    monkeypatch.chdir(tmp_path)
    base = toy_section(accepted=True)
    base = base.replace(tissue=TissueMask.of(np.ones((15, 20), bool), base.source, None))
    sections = [
        base.replace(id=f"{name}-{number}", specimen=name, point_sets=[cells(count)])
        for name, count in PLANTED.items()
        for number in (1, 2)
    ]
    groups = [Specimen(name=n, group="=drug" if n[0] == "t" else "Control") for n in PLANTED]
    return Project(atlas=link_to(toy_atlas), specimens=groups, sections=sections)


def changed(project, section_id, **fields):
    return project.with_items([project.find(section_id).replace(**fields)])


def export(project, format="groups", **options):
    api.save_project(project, "study.registra")
    return api.export("study.registra", format, format, **options)


def rows(path, structure=NUCLEUS, side="both"):
    with open(path, encoding="utf-8") as file:  # noqa: PTH123
        found = list(csv.DictReader(file))
    chosen = (str(structure), side)
    return [r for r in found if structure is None or (r["structure_id"], r["hemisphere"]) == chosen]


def test_planted_counts_and_their_effect_are_recovered(study):
    assert not export(study).warnings
    animals = {row["specimen"]: row for row in rows("groups/specimens.csv")}
    assert {name: int(row["count"]) / 2 for name, row in animals.items()} == PLANTED
    density = {name: float(row["density_per_mm2"]) for name, row in animals.items()}
    assert density["t1"] == pytest.approx(30 / NUCLEUS_MM2, rel=0.02)
    (row,) = rows("groups/groups.csv")
    treated, control = ([density[f"{group}{n}"] for n in "123"] for group in "tc")
    right = stats.ttest_ind(treated, control, equal_var=False)
    found = [float(row[key]) for key in ("p", "difference_low", "difference_high")]
    assert found == pytest.approx([right.pvalue, *right.confidence_interval()])
    assert (row["n_Control"], row["comparison"]) == ("3", "'=drug minus Control")
    everything = rows("groups/groups.csv", None)
    p, q = np.array([[float(r["p"]), float(r["q"])] for r in everything if r["p"]]).T
    assert q == pytest.approx(stats.false_discovery_control(p))
    assert not rows("groups/groups.csv", NUCLEUS, "left") and not rows("groups/groups.csv", 6)


def test_the_densities_are_those_of_the_table_of_structures(study):
    study = study.with_only(study.sections[:2])
    export(study), export(study, "structures")
    for structure in (NUCLEUS, CORTEX, ROOT):
        (ours,) = rows("groups/specimens.csv", structure, "right")
        (theirs,) = rows("structures/specimen.csv", structure, "right")
        assert [ours[k] for k in ("count", "density_per_mm2")] == [
            theirs[k] for k in ("count", "density_per_mm2")
        ]


def test_what_was_not_sampled_or_not_searched_is_missing_and_none_found_is_zero(study):
    torn = [Stroke(points=[IN_NUCLEUS], radius=40)]
    for number in "12":
        study = changed(study, f"c1-{number}", damage_strokes=torn)
        study = changed(study, f"c2-{number}", point_sets=[])
        study = changed(study, f"t1-{number}", point_sets=[cells(0, 0)])
    study = changed(study, "t2-1", point_sets=[])
    assert any("not searched" in warning for warning in export(study).warnings)
    found = {
        r["specimen"]: (r["count"], r["density_per_mm2"]) for r in rows("groups/specimens.csv")
    }
    assert (found["c1"], found["c2"], found["t1"]) == (("", ""), ("", ""), ("0", "0"))
    assert float(found["t2"][1]) == pytest.approx(36 / NUCLEUS_MM2, rel=0.02)
    (row,) = rows("groups/groups.csv")
    assert (row["n_Control"], row["p"], row["q"]) == ("1", "", "") and "two animals" in row["note"]


def test_doubtful_sections_are_shown_and_can_be_left_out(study):
    study = changed(study, "c1-1", accepted=False, point_sets=[cells(90)])
    for leave_out, count in ((False, "100"), (True, "10")):
        export(study, without_doubtful=leave_out)
        row = rows("groups/specimens.csv")[0]
        assert (row["specimen"], row["count"], row["doubtful_share"]) == ("c1", count, "0.9")
    assert float(row["density_per_mm2"]) == pytest.approx(10 / NUCLEUS_MM2, rel=0.02)


@pytest.mark.parametrize("status", ["ok", "check"])
def test_a_doubtful_part_is_left_out_and_the_rest_of_its_section_stays(study, status):
    doubt = Spline.of(np.array([[0, 2.0]]), (0, 0), (200, 200), 0.1)  # It passes 1 at x = 100.
    trust = LocalTrust(doubt=doubt, doubtful_share=0.5, sole_message="A part is off.")
    verdict = Verdict(status=status, message="A part is off.")
    placement = Placement(transform=study.sections[0].manual, verdict=verdict, trust=trust)
    study = study.with_only(study.sections[:1])
    study = changed(study, "t1-1", automatic=placement, manual=None, accepted=False)
    found = []
    for leave_out in (False, True):
        assert not export(study, without_doubtful=leave_out).warnings
        found.append([rows("groups/specimens.csv", each)[0] for each in (NUCLEUS, CORTEX)])
    assert [[row["count"] for row in each] for each in found] == [["30", "20"], ["", "20"]]
    whole, trusted = (float(each[1]["area_mm2"]) for each in found)
    left_edge = (885.1 - 27.5 * 25) / 5
    assert trusted / whole == pytest.approx((100 - left_edge) / 120, abs=0.01)
    assert float(found[0][1]["doubtful_share"]) == pytest.approx(1 - trusted / whole)


def test_levels_classes_sets_and_groups_can_be_chosen(study):
    study = changed(study, "c1-1", point_sets=[cells(10), cells(7, name="PV")])
    export(study, level=1, cell_class="Double", point_sets=["FOS"], groups=["=drug", "control"])
    assert {row["structure_id"] for row in rows("groups/groups.csv", None)} == {"5", "8"}
    assert {row["count"] for row in rows("groups/specimens.csv")} == {"6"}
    assert rows("groups/groups.csv")[0]["comparison"] == "Control minus =drug"
    export(study)
    found = {(r["point_set"], r["specimen"]): r["count"] for r in rows("groups/specimens.csv")}
    assert (found["fos", "c1"], found["PV", "c1"], found["PV", "c2"]) == ("20", "7", "")
    for wrong in ({"groups": ["sham"]}, {"cell_class": "triple"}, {"point_sets": ["Arc"]}):
        with pytest.raises(RegistraError, match="They have"):
            export(study, **wrong)


def test_points_from_a_file_take_the_place_of_the_saved_ones(study, tmp_path):
    (tmp_path / "cells.csv").write_text("item,x,y\nc1-1,140,95\nc1-2,140,95\n")
    export(study, points=[tmp_path / "cells.csv"])
    assert rows("groups/specimens.csv")[0]["count"] == "2"


def test_an_image_that_changed_makes_its_section_doubtful(study, toy_section):
    study = study.with_only([with_digests(study.sections[0].replace(tissue=None))])
    study = changed(
        study, "t1-1", tissue=TissueMask.of(np.ones((2, 2), bool), study.sections[0].source, None)
    )
    shares = []
    for grey in (100, 7):
        toy_section(pixels=np.full((150, 200), grey, np.uint8))
        export(study)
        shares.append(rows("groups/specimens.csv")[0]["doubtful_share"])
    assert shares == ["0", "1"]


def test_a_stains_share_is_compared_too(study, toy_section):
    for name, rows_stained in (("t1", 150), ("c1", 95)):
        pixels = np.zeros((150, 200), np.uint8)
        pixels[:rows_stained] = 200
        source = toy_section(f"{name}.png", pixels=pixels).source
        study = changed(study, f"{name}-1", source=source)
    export(study, measure="stained", threshold=100, items=["t1-1", "c1-1"])
    found = [float(row["stained_percent"]) for row in rows("groups/specimens.csv")]
    top, bottom = ((voxel * 40 + 45.1) / 7 + 0.5 for voxel in (12.5, 18.5))
    assert found == pytest.approx([100 * (95 - top) / (bottom - top), 100], abs=2)


def test_only_what_changed_is_measured_again(study, toy_atlas, monkeypatch):
    measured, real = [], measuring._with_mask

    def record(job, section, *rest):
        measured.append(f"{job.__name__} {section.id}")
        return real(job, section, *rest)

    monkeypatch.setattr(measuring, "_with_mask", record)

    def measure(project):
        measured.clear()
        results = compute_results(measuring.measure_study(project, toy_atlas), Question("fos"))
        return results.count[0, results.regions.row_of(NUCLEUS), 0]

    study = study.with_only(study.sections[6:8])
    clear_caches()
    assert measure(study) == 20 and measured
    assert measure(changed(study, "c1-1", contrast=(0, 0.5), looks=[{}])) == 20 and not measured
    moved = study.sections[0].manual.mapped(np.eye(3, 4) + np.eye(3, 4, 3) * 750)
    assert measure(changed(study, "c1-1", manual=moved)) == 10
    assert measured == ["sum_areas c1-1", "sum_cells c1-1"]
    assert measure(changed(study, "c1-1", point_sets=[cells(0)])) == 10
    assert measured == ["sum_cells c1-1"]
    (file,) = entries_folder().glob("section-sums-*/*.sqlite")
    file.write_bytes(b"damaged" * 1000)
    assert [measure(study) for _ in range(3)] == [20] * 3 and not measured


def test_names_parents_and_regions_are_saved_and_reach_the_tables(study, tmp_path, capsys):
    api.save_project(study.with_only(study.sections[:2]), "study.registra")
    table = "structure;name;parent;region\n5;Red nucleus;CTX;Mine\nL1;;;mine\n"
    (tmp_path / "names.csv").write_text(table)
    assert run(["name-structures", "study.registra", "names.csv"]) == 0
    project = api.load_project("study.registra")
    export(project), export(project, "structures")
    for path in ("groups/specimens.csv", "structures/specimen.csv"):
        assert rows(path)[0]["structure"] == "Red nucleus"
        assert rows(path, CORTEX)[0]["count"] == "100"
    assert (
        run(
            ["export", "study.registra", "--format", "groups", "--out", "own", "--level", "regions"]
        )
        == 0
    )
    own = rows("own/specimens.csv", None)
    assert {row["structure"] for row in own} == {"Mine"} and own[0]["count"] == "60"
    for text, problem in (("8,RN", "part of itself"), ("77,8", "line 2: The atlas has no")):
        (tmp_path / "names.csv").write_text(f"structure,parent\n{text}\n")
        assert run(["name-structures", "study.registra", "names.csv"]) == 2
        assert problem in capsys.readouterr().err
    assert api.load_project("study.registra") == project


def test_names_for_another_atlas_are_not_used(toy_atlas):
    naming = Naming().relabel(toy_atlas, [Relabelling(id=NUCLEUS, name="mine")])
    assert naming.apply(toy_atlas).structures.by_id(NUCLEUS).name == "mine"
    assert naming.replace(atlas="another").apply(toy_atlas) is toy_atlas


def test_the_plot_has_a_dot_for_each_animal_and_a_hollow_one_for_doubt(study, toy_atlas):
    study = changed(study, "t1-1", accepted=False)
    results = compute_results(
        measuring.measure_study(study, toy_atlas), Question("fos", "", "count")
    )
    axes = group_plot(results, results.regions.row_of(NUCLEUS), 0).axes[0]
    dots = [line for line in axes.lines if line.get_label() in PLANTED]
    assert [dot.get_ydata()[0] for dot in dots] == [20, 26, 16, 60, 72, 66]
    assert [dot.get_markerfacecolor() == "white" for dot in dots] == [0, 0, 0, 1, 0, 0]
    assert [bar.get_height() for bar in axes.patches] == pytest.approx([62 / 3, 66])


def test_the_heat_map_paints_each_structure_with_its_own_value(study, toy_atlas):
    results = compute_results(measuring.measure_study(study, toy_atlas), Question("fos"))
    (where,) = heat_map.cut_slices(results, 6, by_side=True)
    difference = heat_map.group_subjects(results)[2]
    painted = np.where(where.is_tissue, difference.values[where.rows, where.sides], 0)
    # The root's own tissue holds no cell, though the root's total differs between the groups.
    assert np.unique(painted) == pytest.approx([0, (33 - 31 / 3) / NUCLEUS_MM2], rel=0.02)
    y, x = np.argwhere(painted).mean(axis=0)
    structure, value = heat_map.value_at(results, difference, where, (x, y))
    assert x > painted.shape[1] / 2 and (structure.id, value) == (NUCLEUS, painted.max())


@pytest.mark.parametrize(
    ("format", "options", "word"),
    [
        ("heatmap", {"specimens": ["t2"], "slices": 1}, "t2"),
        ("group-plots", {"structures": ["RN"]}, "right-only nucleus, both sides"),
        ("montage", {"specimens": ["c3"], "show_cells": True}, "c3"),
    ],
)
def test_pictures_are_written_with_their_text_as_text(study, format, options, word):
    png, svg, *_ = export(study, format, **options).files
    assert png.read_bytes().startswith(b"\x89PNG")
    assert word in [text.text for text in ElementTree.parse(svg).iterfind(".//{*}text")]


def test_adding_points_leaves_the_table_nothing_to_measure(study, tmp_path, monkeypatch):
    first = study.sections[0]
    placed = Placement(transform=first.manual, verdict=Verdict(status="ok"))
    first = first.replace(manual=None, automatic=placed)
    api.save_project(study.with_only([first]), "study.registra")
    (tmp_path / "points.csv").write_text("x,y\n" + "140,95\n" * 7)
    clear_caches()
    assert run(["add-points", "study.registra", "points.csv", "--name", "fos"]) == 0
    monkeypatch.setattr(measuring, "_with_mask", lambda *_: pytest.fail("It is measured late."))
    export(api.load_project("study.registra"))
    assert rows("groups/specimens.csv")[0]["count"] == "7"
