"""Counts, areas and intensities go by one mask. The sections are synthetic."""

import csv

import numpy as np
import pytest

from registra.core.analysis import annotations
from registra.core.analysis.tissue import with_tissue
from registra.core.data.strokes import Stroke
from registra.core.geometry.pixels import pixel_grid
from registra.core.project.annotation import Annotation
from registra.core.project.project import Project
from registra.core.workflows.exporting.export import ExportOptions, export

Y, X = np.mgrid[:150, :200]
HOLE = np.hypot(X - 70, Y - 80) < 12
HALF = (np.hypot((X - 100) / 66, (Y - 74) / 54) < 1) & (X < 100) & ~HOLE
"""The left half of a section that is smaller than the atlas's outline, with a hole in it."""
ON, IN_HOLE, ON_ABSENT_SIDE, OUTSIDE = (85, 50), (70, 80), (140, 95), (1, 1)


@pytest.fixture
def half(toy_section):
    pixels = np.where(HALF, 90, 240).astype(np.uint8)
    return lambda **fields: toy_section(pixels=pixels, pixel_um=10, **fields)


@pytest.fixture
def exported(tmp_path, toy_atlas):
    """Export points and structures. Return the rows of each table, and the warnings."""

    def run(section, points, header="x,y", name="p.csv"):
        np.savetxt(tmp_path / name, points, "%g", ",", header=header, comments="")
        project, options = Project(sections=[section]), ExportOptions(points=[tmp_path / name])
        out = tmp_path / f"out{len(list(tmp_path.iterdir()))}"
        done = [
            export(project, "points", out.with_suffix(".csv"), options, toy_atlas),
            export(project, "structures", out, options, toy_atlas),
        ]
        files = [out.with_suffix(".csv"), out / "sections.csv", out / "point_totals.csv"]
        mapped, rows, totals = (
            list(csv.DictReader(file.read_text("utf-8").splitlines())) for file in files
        )
        structures = {(row["acronym"], row["hemisphere"]): row for row in rows}
        return mapped, structures, totals[-1], [" ".join(each.warnings) for each in done]

    return run


def lattice():
    return pixel_grid((200, 150)).reshape(-1, 2)


@pytest.mark.parametrize("warped", [False, True])
def test_an_even_lattice_has_one_density_everywhere(half, exported, warped):
    damage = [Stroke(points=[(60, 50), (90, 40)], radius=6)]
    mapped, structures, totals, _ = exported(half(warped=warped, damage_strokes=damage), lattice())
    large = [row for row in structures.values() if int(row["count"]) > 200]
    assert len(large) >= 4
    assert [float(row["density_per_mm2"]) for row in large] == pytest.approx(
        [1e4] * len(large), 0.06
    )
    assert all(row["density_per_mm2"] for row in structures.values() if int(row["count"]))
    for tally in ("counted", "unassigned", "excluded"):
        assert int(totals[tally]) == sum(row["tally"] == tally for row in mapped)
    assert totals["counted"] == structures["root", "both"]["count"]


def test_glass_is_neither_area_nor_intensity(half, exported):
    """DeepSlice 71: half sections were taken for whole ones."""
    _, structures, _, _ = exported(half(), [ON])
    whole = structures["root", "both"]
    assert float(whole["specimen_area_mm2"]) == pytest.approx(HALF.sum() * 1e-4, rel=0.01)
    assert float(whole["mean_intensity_Grey"]) == pytest.approx(90, abs=0.5)
    assert ("RN", "both") not in structures


def test_off_the_tissue_only_the_tally_changes(half, toy_section, exported):
    points = [ON, IN_HOLE, ON_ABSENT_SIDE, OUTSIDE]
    everywhere, *_ = exported(toy_section(), points)
    masked, *_ = exported(half(), points)
    assert [row.pop("tally") for row in everywhere] == [*["counted"] * 3, "unassigned"]
    assert [row.pop("tally") for row in masked] == ["counted", "excluded", "excluded", "unassigned"]
    assert masked == everywhere


def test_a_point_beyond_the_picture_is_not_counted(toy_section, exported):
    cropped = toy_section(pixels=np.full((150, 100), 100, np.uint8), size=(100, 150))
    mapped, *_ = exported(cropped, [ON, ON_ABSENT_SIDE])
    assert [(row["structure_id"], row["tally"]) for row in mapped][1] == ("5", "excluded")


def test_a_spot_that_visium_puts_off_the_tissue_is_not_counted(half, exported):
    header = "barcode,in_tissue,array_row,array_col,pxl_row_in_fullres,pxl_col_in_fullres"
    spots = [(1, in_tissue, 0, 0, *ON[::-1]) for in_tissue in (1, 0)]
    mapped, structures, _, _ = exported(half(), spots, header, "tissue_positions.csv")
    assert [row["tally"] for row in mapped] == ["counted", "excluded"]
    assert structures["root", "both"]["count"] == "1"


def test_a_persons_strokes_change_counts_and_areas_alike(half, exported):
    strokes = [Stroke(points=[ON_ABSENT_SIDE], radius=8), Stroke(points=[ON], radius=5, erase=True)]
    mapped, structures, _, _ = exported(half(tissue_strokes=strokes), [ON, ON_ABSENT_SIDE])
    assert [row["tally"] for row in mapped] == ["excluded", "counted"]
    area = float(structures["RN", "right"]["specimen_area_mm2"])
    assert area == pytest.approx(np.pi * 0.085**2, rel=0.1)


def test_a_sliver_between_the_samples_has_a_density(toy_section, toy_atlas, exported):
    # The nucleus begins 0.02 pixels short of the picture's right edge.
    section = toy_section(pixels=np.full((150, 120), 100, np.uint8), size=(120, 150))
    along = np.column_stack([np.arange(110, 130, 0.01), np.full(2000, 95)])
    ids = toy_atlas.structures.ids[toy_atlas.labels_at(section.map(along))]
    start = along[np.argmax(ids == 5), 0]
    plane = section.manual.plane
    moved = plane.replace(origin=plane.forward(np.array([[start - 119.48, 0]]))[0].tolist())
    section = section.replace(manual=section.manual.replace(stages=[moved]))
    assert ("RN", "both") not in exported(section, [ON])[1]
    nucleus = exported(section, [(119.49, 95)])[1]["RN", "both"]
    assert nucleus["count"] == "1"
    assert float(nucleus["density_per_mm2"]) == pytest.approx(1 / float(nucleus["atlas_area_mm2"]))


def test_a_stored_mask_needs_no_image(half, exported):
    section, points = with_tissue(half()), lattice()[::7]
    mapped, structures, totals, _ = exported(section, points)
    section.source.path.unlink()
    later = exported(section, points)
    assert (later[0], later[2]) == (mapped, totals)
    assert all(row.items() <= structures[key].items() for key, row in later[1].items())
    assert later[1].keys() == structures.keys() and not any(
        "no tissue mask" in text for text in later[3]
    )


def test_with_no_mask_and_no_image_counts_and_areas_agree_and_say_so(half, exported):
    section = half()
    section.source.path.unlink()
    _, structures, _, warnings = exported(section, lattice())
    assert float(structures["RN", "right"]["density_per_mm2"]) == pytest.approx(1e4, rel=0.06)
    assert all("no tissue mask for brain_s001.png" in text for text in warnings)


def test_a_mask_that_misses_most_points_is_doubted(half, exported):
    *_, warnings = exported(half(), [ON, *[ON_ABSENT_SIDE] * 20])
    assert all("off the tissue mask" in text for text in warnings)


def test_an_annotations_shares_are_of_tissue(half, toy_atlas, tmp_path):
    corners = [(89.5, 70), (109.5, 70), (109.5, 80), (89.5, 80)]
    box = Annotation(name="a", shape="polygon", image="section", points=corners)
    project = Project(sections=[half(annotations=[box])])
    export(project, "annotations", tmp_path / "a.csv", atlas=toy_atlas)
    assert "whole brain 50%" in (tmp_path / "a.csv").read_text("utf-8")
    point = box.replace(shape="point", points=[ON_ABSENT_SIDE])
    ((nucleus, _),) = annotations.structures(with_tissue(half()), point, toy_atlas)
    assert nucleus.id == 5
