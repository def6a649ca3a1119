import csv

import numpy as np

from registra.core.atlas.volume import Atlas
from registra.core.project.points import SavedPoints
from registra.core.project.project import Project
from registra.core.workflows.exporting.export import export


def test_only_the_allen_atlas_gives_points_a_place_from_bregma(toy_section, toy_atlas, tmp_path):
    grey = np.broadcast_to(np.uint8(0), (264, 160, 228))
    allen = Atlas("allen", grey, "x", (50, 50, 50), True, axes="asr", is_brain=True)
    section = toy_section(point_sets=[SavedPoints.of("cells", [(0, 100)])])
    rows = []
    for atlas in (allen, toy_atlas):
        export(Project(sections=[section]), "points", tmp_path / "points.csv", atlas=atlas)
        rows += csv.DictReader((tmp_path / "points.csv").read_text("utf-8").splitlines())
    # The point is at (1000, 654.9, 885.1) µm from the front, the top and the right.
    assert [rows[0][key] for key in ("ap_mm", "ml_mm", "dv_mm")] == ["4.400", "4.790", "-0.323"]
    assert rows[0]["bregma"].startswith("approximate") and "ap_mm" not in rows[1]
