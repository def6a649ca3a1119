import shutil

import numpy as np

from registra.core.data.source import Source
from registra.core.project import sources
from registra.core.project.eye import Eye
from registra.core.project.project import Project
from registra.core.project.sources import (
    content_digest,
    relink_from_folder,
    relink_source,
    source_problem,
    with_digests,
)


def eye_in(folder, number):
    """Eyes share their file names, as patients' folders do."""
    (folder / "OD").mkdir(parents=True)
    for name in ("OD/1.png", "OD/2.png", "OD/10.png", "fundus.jpg"):
        (folder / name).write_text(f"{name} of eye {number}")
    scan, fundus = Source(path=folder / "OD"), Source(path=folder / "fundus.jpg")
    return with_digests(Eye(id=f"eye-{number}", source=scan, fundus=fundus))


def test_missing_and_changed_files_are_named(tmp_path):
    eye = eye_in(tmp_path, 1)
    for name in ("Thumbs.db", "._1.png", "notes.txt"):
        (tmp_path / "OD" / name).touch()
    assert source_problem(eye) == ""
    (tmp_path / "OD" / "1.png").rename(tmp_path / "OD" / "11.png")
    assert source_problem(eye).startswith("OD has changed")
    assert source_problem(eye, read=False) == ""
    assert source_problem(with_digests(eye)) == ""
    (tmp_path / "fundus.jpg").unlink()
    assert source_problem(eye, read=False).startswith("fundus.jpg is missing")


def test_a_huge_file_is_sampled_from_end_to_end(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_HASHED_BYTES", 2**16)
    content = np.random.default_rng(0).bytes(2**20)

    def digest(data):
        (tmp_path / "slide").write_bytes(data)
        return content_digest(Source(path=tmp_path / "slide"))

    changed = [b"!" + content[1:], content[:-1] + b"!", content + content[-1:]]
    assert len({digest(data) for data in [content, *changed]}) == 4
    assert digest(content[:99_000] + b"!" + content[99_001:]) == digest(content)


def test_files_are_found_by_content_and_never_by_name_alone(tmp_path):
    project = Project(eyes=[eye_in(tmp_path / "old" / f"P{n}", n) for n in (1, 2, 3)])
    new = tmp_path / "new"
    (tmp_path / "old").rename(new)
    (new / "P2" / "fundus.jpg").rename(new / "renamed.JPG")
    shutil.rmtree(new / "P3")
    first, second, third = relink_from_folder(project, new).eyes
    assert (first.source.path, first.fundus.path) == (new / "P1/OD", new / "P1/fundus.jpg")
    assert (second.source.path, second.fundus.path) == (new / "P2/OD", new / "renamed.JPG")
    assert third == project.eyes[2]


def test_relinking_by_hand_to_another_picture_is_flagged(tmp_path):
    eye, other = eye_in(tmp_path / "a", 1), eye_in(tmp_path / "b", 2)
    assert "has changed" in source_problem(relink_source(eye, "fundus", other.fundus.path))
