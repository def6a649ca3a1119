"""A kept, synthetic project of each format version. These files must never be rewritten."""

from pathlib import Path

import pytest

from registra.core.project.migrations import FORMAT_VERSION
from registra.core.project.storage import load_project, save_project

KEPT = Path(__file__).parent / "formats"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_each_version_opens_and_maps_points_as_it_did(tmp_path, version):
    project = load_project(KEPT / f"version-{version}.registra")
    # Each value is worked out from the file's stages.
    for item, pixel, position in [
        ("section-001", (5, 5), (100, 280, 370)),
        ("section-001", (25, 15), (900, 25, 15)),
        ("section-002", (5, 5), (100, 320, 420)),
        ("eye-001", (10, 1), (29, 3)),
        ("eye-002", (5, 0), (12, 22)),
    ]:
        assert project.find(item).map([pixel])[0] == pytest.approx(position)
    assert [(item.origin, item.verdict().status) for item in project.items] == [
        ("edited", "ok"),
        ("accepted", "ok"),
        ("automatic", "failed"),
        ("edited", "ok"),
        ("edited", "check"),
    ]
    assert project.sections[0].source.path == KEPT / "data" / "Schnitt é_s001.tif"
    save_project(project, tmp_path / "again.registra")
    assert load_project(tmp_path / "again.registra") == project
