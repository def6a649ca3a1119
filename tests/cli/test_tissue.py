"""The commands store each section's tissue mask, so that counting needs no image."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from registra.core.project.storage import load_project, save_project

ATLAS = "--atlas atlas/reference.tif --labels atlas/annotation.tif --voxel-um 10"
PLACE = f"place halves {ATLAS} --out out"


def write_half(left):
    pixels = np.full((20, 30), 3, np.uint8)
    pixels[np.hypot(*(np.indices((20, 30)) - [[[10]], [[8 if left else 21]]])) < 6] = 200
    Path("halves").mkdir(exist_ok=True)
    Image.fromarray(pixels).save("halves/s.png")


@pytest.fixture
def tallies(lab, registra, rows):
    """Map a point on the left and one on the right, with the images out of reach."""
    write_half(left=True)
    Path("points.csv").write_text("x,y\n8,10\n21,10\n")

    def map_points(folder):
        shutil.move("halves", "away")
        Path("mapped.csv").unlink(missing_ok=True)
        done = registra(f"map-points {folder} points.csv --out mapped.csv")
        shutil.move("away", "halves")
        assert done.status == 0 and "mask" not in done.errors
        return [row["tally"] for row in rows("mapped.csv")]

    return map_points


def test_place_stores_the_mask_and_renews_it(tallies, registra):
    registra(PLACE)
    assert tallies("out") == ["counted", "excluded"]
    write_half(left=False)
    registra(PLACE)
    assert tallies("out") == ["excluded", "counted"]


def test_a_rerun_adds_a_missing_mask_without_placing_again(tallies, registra, lab):
    registra(PLACE)
    project = load_project("out")
    bare = [section.replace(tissue=None) for section in project.sections]
    save_project(project.with_items(bare), "out/project.registra")
    registra(PLACE)
    assert tallies("out") == ["counted", "excluded"] and lab == ["s.png"]


def test_import_stores_the_mask(tallies, registra):
    registra(PLACE)
    registra("export out --format quicknii --out exported/a.json")
    registra(f"import exported/a.json {ATLAS} --out imported")
    shutil.rmtree("exported")
    assert tallies("imported") == ["counted", "excluded"]
