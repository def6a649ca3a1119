"""Tracks, sites, domains and scenes, by command. Pixel (x, y) lands on 10 x (depth, y, x) µm."""

import json
from pathlib import Path

import nrrd
import numpy as np
import pytest
from PIL import Image

ATLAS = "--atlas atlas/reference.tif --voxel-um 10 --out out"


@pytest.fixture
def two_mice(lab, registra, picture):
    for mouse in "ab":
        for depth in (1, 3, 5, 7, 9):
            picture(f"{mouse}/{mouse}{depth}.png", depth)
        assert registra(f"place {mouse} {ATLAS} --specimen {mouse} --group {mouse}s").status == 0


def test_each_specimens_track_has_its_own_line(two_mice, registra, rows):
    assert "no track" in registra("export out --format tracks --out t").errors
    Path("marks.csv").write_text("file,x,y\na3.png,2,5\na3.png,10,5\na3.png,19,5\nb5.png,4,4\n")
    assert registra("add-points out marks.csv --track --name =probe").status == 0
    done = registra("export out --format tracks --out t --probe-spacing-um 100 --probe-tip-um 10")
    assert done.status == 0 and "of b is failed" in done.errors
    good, poor = rows("t/tracks.csv")
    assert (good["track"], good["specimen"], good["group"]) == ("'=probe", "a", "as")
    ends = [float(good[f"{end}_{axis}_um"]) for end in ("entry", "tip") for axis in range(3)]
    assert (good["status"], ends) == ("ok", [30, 50, -5, 30, 50, 190])
    assert (poor["specimen"], poor["entry_0_um"], poor["status"]) == ("b", "", "failed")
    stretches = rows("t/track_structures.csv")
    assert [(row["structure_id"], row["from_um"], row["to_um"]) for row in stretches] == [
        ("7", "0", "150"),
        ("9", "150", "195"),
    ]
    sites = [(row["depth_um"], row["structure_id"]) for row in rows("t/probe_sites.csv")]
    assert sites == [("185", "9"), ("85", "7")]
    assert (
        "--probe-spacing-um"
        in registra("export out --format tracks --out u --probe-sites 4").errors
    )


def test_outlines_give_a_site_its_volume_and_shares(two_mice, registra, rows):
    corners = ("9.5,4.5", "29.5,4.5", "29.5,14.5", "9.5,14.5")
    lines = [f"a{depth}.png,{corner}" for depth in (3, 5, 7) for corner in corners]
    Path("outlines.csv").write_text("\n".join(["file,x,y", *lines]))
    assert "Saved 12" in registra("add-points out outlines.csv --site").out
    assert "in place of 12" in registra("add-points out outlines.csv --site").out
    assert registra("export out --format sites --out s").status == 0
    (site,) = rows("s/sites.csv")
    assert site["status"] == "ok"
    assert float(site["volume_mm3"]) == pytest.approx(0.2 * 0.1 * 0.06)
    shares = {row["structure_id"]: float(row["share"]) for row in rows("s/site_structures.csv")}
    assert shares == pytest.approx({"9": 0.75, "7": 0.25})
    volume, header = nrrd.read(f"s/{site['file']}")
    filled = np.argwhere(volume > 0.9) @ header["space directions"] + header["space origin"]
    assert (filled.min(axis=0).tolist(), filled.max(axis=0).tolist()) == (
        [30, 50, 100],
        [70, 140, 290],
    )
    Path("outlines.csv").write_text("file,x,y\na3.png,1,1\n")
    assert "a3.png needs from 3" in registra("add-points out outlines.csv --site").errors


def test_domains_are_compared_and_never_pooled(two_mice, registra, rows):
    assert "threshold" in registra("export out --format domains --out d").errors
    assert registra("export out --format domains --out d --threshold 100").status == 0
    domains = rows("d/domains.csv")
    assert [(row["specimen"], row["status"]) for row in domains] == [("a", "check"), ("b", "check")]
    assert float(domains[0]["volume_mm3"]) == pytest.approx(0.3 * 0.2 * 0.1, rel=0.01)
    (overlap,) = rows("d/domain_overlaps.csv")
    assert float(overlap["dice"]) == pytest.approx(1) and "Nearly all" in overlap["message"]


def test_a_scene_has_a_file_for_each_specimens_cells(two_mice, registra):
    Path("cells.csv").write_text("file,x,y\na3.png,2,5\na3.png,99,5\nb7.png,20,8\n")
    registra("add-points out cells.csv")
    assert registra("export out --format scene --out s --structure 9 --view top").status == 0
    parts = json.loads(Path("s/scene.json").read_text())["parts"]
    assert [part["kind"] for part in parts] == ["atlas", "structure", "cells", "cells"]
    cells = {part["specimen"]: np.load(f"s/{part['file']}").tolist() for part in parts[2:]}
    assert cells == {"a": [[30, 50, 20]], "b": [[70, 80, 200]]}
    lines = Path("s", parts[1]["file"]).read_text().splitlines()
    vertices = np.array([line.split()[1:] for line in lines if line.startswith("v ")], float)
    assert vertices.min(axis=0) == pytest.approx((-5, -5, 145), abs=4)
    assert np.asarray(Image.open("s/scene.png"))[600, 800].tolist() != [255, 255, 255]
    compile(Path("s/show_in_brainrender.py").read_text(), "script", "exec")
