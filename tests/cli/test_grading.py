"""The synthetic eye with three visits, really registered, from its masks to its report."""

import base64
import io
import re
import shutil
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image, ImageDraw
from pytest import approx

from registra.core.analysis.lesions.drawing import Pen, add_area, add_extent, brush_area
from registra.core.analysis.lesions.measuring import measure_lesions
from registra.core.exports.figures.eye import eye_figure
from registra.core.project.storage import load_project, save_project
from registra.core.workflows.example_visits import LESIONS, MASKS
from registra.core.workflows.examples import example_visits_project


@pytest.fixture
def visits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    project = example_visits_project(outlined=False)
    save_project(project, "project.registra")
    shutil.copytree(project.eyes[0].source.path.parent / MASKS, "masks")
    return project


def test_areas_are_right_within_2_percent_and_a_stable_lesion_does_not_grow(visits, registra, rows):
    Path("masks/stray.png").write_bytes(next(Path("masks").iterdir()).read_bytes())
    added = registra("add-outlines . masks --class 255=atrophy")
    assert added.status == 1 and "stray.png" in added.errors and "Saved 6 outlines" in added.out
    assert "6 were there already" in registra("add-outlines . masks --class atrophy").out
    assert registra("export . --format lesions --out lesions.csv").status == 0
    table = rows("lesions.csv")
    assert [row["status"] for row in table] == ["ok"] * 6
    for row, lesion in zip(table, np.repeat([*LESIONS.values()], 3), strict=True):
        years = int(row["day"]) / 365.25
        assert float(row["area_mm2"]) == approx(lesion.area_mm2(years), rel=0.02)
        nearest = np.hypot(*lesion.outline_mm(years).T).min()
        assert float(row["fovea_distance_mm"]) == approx(nearest, abs=0.05)
    assert float(table[2]["sqrt_growth_mm_per_year"]) == approx(0.3, rel=0.02)
    assert float(table[0]["outer_temporal_mm2"]) > 1 and float(table[3]["outer_nasal_mm2"]) > 0.1
    stable = measure_lesions(example_visits_project().study_eyes()[0]).lesions[1]
    for growth in (stable.growth, *(row.growth for row in stable.visits[1:])):
        assert abs(growth.mm2_per_year) < growth.mm2_error < 0.01


def test_an_outline_at_a_round_fields_edge_is_doubtful(visits):
    cut = add_area((), brush_area([(700, 700)], 30), Pen("en_face"))
    project = visits.with_items([visits.eyes[0].replace(annotations=cut)])
    (lesion,) = measure_lesions(project.study_eyes()[0], reads_files=True).lesions
    assert lesion.visits[0].status == "check" and "reaches the edge" in lesion.visits[0].message


def test_the_report_shows_marks_and_thinning_but_no_burnt_in_name(visits, registra):
    first, scan, *others = example_visits_project().eyes
    captioned = Image.open(first.source.path)
    ImageDraw.Draw(captioned).text((5, 5), "DOE, JANE", "#00ff00", font_size=26)
    captioned.save("Doe.png")
    extents = add_extent((), (170, 80), (230, 80), Pen("bscan", bscan=55))
    first = first.replace(source=first.source.replace(path=Path("Doe.png").absolute()))
    project = load_project(".").with_items([first, scan.replace(annotations=extents), *others])
    save_project(project.with_only(project.eyes[:4]), "project.registra")

    def report(*options):
        assert registra("export . --format eye-report --out reports", *options).status == 0
        text = Path("reports/synthetic_left_eye.html").read_text("utf-8")
        data = re.search(r'alt="The outlines on eye-001" src="[^,]*,([^"]*)', text)[1]
        corner = np.asarray(Image.open(io.BytesIO(base64.b64decode(data))), int)[30:70, :120]
        return re.sub(r'base64,[^"]*', "", text), np.count_nonzero(
            corner[..., 1] - corner[..., 0] > 100
        )

    text, ink = report()
    assert ink == 0 and "Doe" not in text and "A B-scan of eye-002" in text
    changes = dict(
        re.findall(r"<tr><td>(\w+ \w+)</td><td>\d+</td><td>\d+</td><td>([-+\d.]+)", text)
    )
    # In a year the lesion takes 0.55 mm² more of that sector's 5.3 mm², and thins it by 50 µm.
    assert float(changes["outer temporal"]) == approx(-5.1, abs=1.5)
    assert float(changes["outer superior"]) == approx(0, abs=1.5)
    assert report("--identified")[1] > 50


def test_a_figure_has_the_thickness_map_and_its_labels_cover_nothing(visits):
    spots = ()
    for centre in np.random.default_rng(0).uniform(300, 540, (12, 2)):
        spots = add_area(spots, brush_area([centre], 4), Pen("fundus"))
    project = visits.with_items([visits.eyes[1].replace(annotations=spots)])
    figure = eye_figure(project.with_shared_facts().eyes[1], 400)
    _, marked, thickness = figure.axes
    assert sum(text.get_text() in map(str, range(280, 300)) for text in thickness.texts) >= 4
    figure.set_dpi(300)
    renderer = FigureCanvasAgg(figure).get_renderer()
    boxes = [text.get_window_extent(renderer) for text in marked.texts]
    corners = marked.transData.transform(np.vstack([each.points for each in spots]))
    assert len(boxes) == len(spots) + 1 and not any(box.count_contains(corners) for box in boxes)
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
