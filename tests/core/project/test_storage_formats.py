"""A kept, synthetic project of each format version. A released one must never be rewritten."""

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
    # A correction is `check` until it has been compared with the images.
    assert [(item.origin, item.verdict().status) for item in project.items] == [
        ("edited", "check"),
        ("accepted", "ok"),
        ("automatic", "failed"),
        ("edited", "check"),
        ("edited", "check"),
    ]
    assert project.sections[0].source.path == KEPT / "data" / "Schnitt é_s001.tif"
    save_project(project, tmp_path / "again.registra")
    assert load_project(tmp_path / "again.registra") == project


def test_version_2_holds_a_study():
    project = load_project(KEPT / "version-2.registra")
    assert [(each.name, each.group, each.series) for each in project.specimens] == [
        ("mouse 1", "control", True),
        ("mouse 2", "treated", False),
    ]
    (cells,) = project.sections[0].point_sets
    assert (cells.name, cells.xy.tolist()) == ("c-Fos", [[5, 5], [25.5, 15]])
    (eye,) = project.study_eyes()
    assert (eye.subject, eye.side) == ("S01", "left")
    assert [(image.visit, str(image.date)) for image in eye.images] == [
        ("baseline", "2024-03-31"),
        ("year 1", "2025-04-02"),
    ]
    assert project.new_ids("eye", 1) == ["eye-008"]


def test_a_file_of_an_earlier_version_is_copied_before_it_is_replaced(tmp_path):
    original = (KEPT / "version-1.registra").read_bytes()
    (path := tmp_path / "study.registra").write_bytes(original)
    for _ in range(2):
        save_project(load_project(path), path)
    assert sorted(each.name for each in tmp_path.iterdir()) == [
        "study.registra",
        "study.version-1.registra",
    ]
    assert (tmp_path / "study.version-1.registra").read_bytes() == original


def test_version_1_opens_as_one_specimen_and_a_study_eye_for_each_pair():
    project = load_project(KEPT / "version-1.registra")
    (specimen,) = project.specimens
    assert (specimen.orientation, specimen.series) == ("coronal", True)
    assert project.sections_of(specimen) == project.sections
    assert [eye.ids for eye in project.study_eyes()] == [(eye.id,) for eye in project.eyes]


def test_version_1s_fovea_and_disc_are_kept_but_confirm_nothing():
    eye = load_project(KEPT / "version-1.registra").eyes[0]
    eye = eye.replace(fovea=None, disc=None, side=None)
    eye = eye.replace(automatic=eye.automatic.replace(file_side=None))
    assert (eye.fovea_px, eye.disc_px, eye.known_fovea.status) == ((90, 50), (30, 48), "check")
    assert eye.known_side[0] is eye.replace(fovea=(90, 50)).known_side[0] is None
