import numpy as np
import pytest

from registra.core.data.stains import CellSettings
from registra.core.project.point_edits import PointEdit
from registra.core.project.points import Detection, SavedPoints

DETECTION = Detection(settings=CellSettings(), diameter_px=10, model="any")


def edited(xy, *edits):
    saved = SavedPoints.of("fos", xy, detection=DETECTION).with_edits(edits)
    classes = [saved.classes[index] for index in saved.values["class_index"]]
    return [(*point, name) for point, name in zip(saved.xy.tolist(), classes, strict=True)]


def click(action, x, y, name=""):
    return PointEdit(action=action, place=[(x, y)], class_name=name)


def test_edits_follow_cells_that_a_new_detection_moves_finds_or_drops():
    edits = click("delete", 10, 10), click("add", 50, 50, "dim"), click("classify", 90, 20, "glia")
    assert edited([[10, 10], [90, 20]], *edits) == [(90, 20, "glia"), (50, 50, "dim")]
    again = [[11, 9], [17, 10], [51, 52], [88, 21]]
    assert edited(again, *edits) == [(17, 10, ""), (88, 21, "glia"), (50, 50, "dim")]
    assert edited([], *edits) == [(50, 50, "dim")]


@pytest.mark.parametrize("seed", range(5))
def test_random_edits_match_a_plain_list_and_are_saved(seed):
    rng = np.random.default_rng(seed)
    found = rng.uniform(0, 100, (150, 2))
    cells, edits = [[*xy, "", False] for xy in found.tolist()], []
    for _ in range(40):
        action, name = str(rng.choice(["add", "delete", "classify"])), str(rng.choice(["a", "b"]))
        x, y = rng.uniform(0, 100, 2).tolist()
        if action != "add" and rng.random() < 0.4:
            place = [(x, y), (x + 20, y), (x, y + 20)]
            hit = [c for c in cells if c[0] > x and c[1] > y and c[0] + c[1] < x + y + 20]
        else:
            place = [(x, y)]
            near = [c for c in cells if not (action == "add" and c[3])]
            near.sort(key=lambda c: np.hypot(c[0] - x, c[1] - y))
            hit = [c for c in near[:1] if np.hypot(c[0] - x, c[1] - y) <= 5]
        edits.append(PointEdit(action=action, place=place, class_name=name))
        for cell in hit:
            cell[2] = name
        cells = [c for c in cells if action == "classify" or c not in hit]
        cells += [[x, y, name, True]] * (action == "add")
    assert edited(found, *edits) == [tuple(cell[:3]) for cell in cells]
    saved = SavedPoints.of("fos", found, detection=DETECTION).with_edits(edits)
    again = SavedPoints.model_validate_json(saved.model_dump_json())
    assert again == saved and len(again) == len(cells)
    assert again.points.values["xy"].tolist() == found.tolist()
