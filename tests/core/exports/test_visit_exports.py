"""The mosaics and the change in thickness of the synthetic eye with three visits."""

import csv

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageDraw

from registra.core.analysis.etdrs import sector_samples
from registra.core.base.errors import RegistraError
from registra.core.data.source import Source
from registra.core.data.verdict import Verdict
from registra.core.project.project import Project
from registra.core.workflows.example_visits import LESIONS, VISITS, example_eye
from registra.core.workflows.exporting.export import ExportOptions, export


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def pixel_at(row, place_mm):
    """Return the row and column in an exported picture of a place on the retina."""
    point = VISITS[0].camera.to_pixels(np.array(place_mm))
    x, y = (point - (float(row["left"]), float(row["top"]))) / float(row["step"])
    return round(y), round(x)


def test_the_change_in_thickness_is_the_planted_one(example_visits, tmp_path):
    named_by_date = example_visits.with_items(
        eye.replace(visit="2022-01-03") for eye in example_visits.eyes if eye.visit == "year 2"
    )
    export(named_by_date, "thickness-change", tmp_path, ExportOptions(["eye-002", "eye-006"]))
    rows, (offsets, sectors) = rows_of(tmp_path / "thickness_change.csv"), sector_samples()
    before, after = (example_eye().thickness_um(offsets / 1000, VISITS[n].years) for n in (0, 2))
    true = [(after - before)[sectors == number].mean() for number in range(9)]
    assert [float(row["change_um"]) for row in rows] == pytest.approx(true, abs=1.5)
    assert min(true) < -10
    assert {(row["status"], row["earlier_day"], row["later_day"]) for row in rows} == {
        ("ok", "0", "728")
    }
    assert "2022" not in (tmp_path / "thickness_change.csv").read_text("utf-8")
    newly_thin = LESIONS["growing"].outline_mm(VISITS[1].years)[90]
    map_um = tifffile.imread(tmp_path / rows[0]["map"])
    assert map_um[pixel_at(rows[0], newly_thin)] == pytest.approx(-50, abs=8)
    with pytest.raises(RegistraError, match="two visits"):
        export(example_visits, "thickness-change", tmp_path, ExportOptions(["eye-002"]))


def test_a_mosaic_leaves_out_a_doubtful_field_unless_asked(example_visits, tmp_path):
    first, _, second = example_visits.eyes[:3]
    doubt = second.automatic.replace(verdict=Verdict(status="check", message="Few vessels."))
    second = second.replace(visit=first.visit, date=first.date, automatic=doubt)
    project = Project(eyes=[first, example_visits.eyes[1], second])
    for with_doubtful, wanted in ((False, ("ok", second.id)), (True, ("check", ""))):
        options = ExportOptions([first.id, second.id], with_doubtful=with_doubtful)
        exported = export(project, "mosaic", tmp_path, options)
        (row,) = rows_of(tmp_path / "mosaics.csv")
        assert (row["status"], row["left_out"]) == wanted
        assert "Few vessels." in row["message"] and "date" not in row
        assert bool(exported.warnings) != with_doubtful
    pixels = np.asarray(Image.open(tmp_path / row["file"])).astype(int)
    lesion, healthy = (pixels[pixel_at(row, at)] for at in ((1.7, 0.6), (1.7, -1.5)))
    assert lesion[1] > healthy[1] + 25 and not pixels[0, 0].any()
    assert float(row["pixel_um"]) / float(row["step"]) == pytest.approx(
        VISITS[0].camera.pixel_um, rel=0.01
    )


@pytest.mark.parametrize("identified", [False, True])
def test_a_burnt_in_name_stays_out_of_a_mosaic(example_visits, tmp_path, identified):
    first = example_visits.eyes[0]
    picture = Image.open(first.source.path)
    ImageDraw.Draw(picture).text((300, 660), "DOE JANE 1954-03-02", "white", font_size=26)
    picture.save(tmp_path / "named.png")
    source = Source(path=tmp_path / "named.png")
    project = Project(eyes=[first.replace(source=source, fundus=source)])
    export(project, "mosaic", tmp_path / "out", ExportOptions(identified=identified))
    pixels = np.asarray(Image.open(tmp_path / "out" / "eye-001_mosaic.png"))
    assert (pixels[600:, :, :3].min(axis=2) > 240).any() == identified
    assert ("date" in rows_of(tmp_path / "out" / "mosaics.csv")[0]) == identified
