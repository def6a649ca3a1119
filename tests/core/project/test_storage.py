import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registra.core.base.errors import InputError
from registra.core.data.atlas_link import AtlasLink
from registra.core.data.placement import Ticks
from registra.core.data.registration import Registration
from registra.core.data.source import Source
from registra.core.data.strokes import Stroke
from registra.core.data.verdict import Verdict
from registra.core.geometry.landmarks import Landmark
from registra.core.geometry.stages import Affine, Plane, RowShift
from registra.core.geometry.transform import Transform, flat_section
from registra.core.project import storage
from registra.core.project.annotation import Annotation
from registra.core.project.eye import Eye
from registra.core.project.project import Project
from registra.core.project.section import Section
from registra.core.project.storage import ChangedOnDisk, ProjectFile, load_project, save_project

PLANE = Plane(origin=(1 / 3, 2, 3), across=(0, 0.1, 7), down=(1e-9, 5, 0))


def study(folder):
    """A project that has a path in every place that can hold one."""
    (folder / "data").mkdir(parents=True, exist_ok=True)
    names = ["atlas.nrrd", "labels.nrrd", "Schnitt ü.tif", "c2.tif", "眼.vol", "f.png", "w.bin"]
    atlas, labels, image, channel, scan, fundus, weights = paths = [
        folder / "data" / name for name in names
    ]
    for path in paths:
        path.write_text(path.name, encoding="utf-8")
    return Project(
        atlas=AtlasLink(name="a", path=atlas, labels_path=labels, identity="1f"),
        sections=[
            Section(
                id="section-001",
                source=Source(path=image, channel_files=[channel]),
                manual=flat_section(PLANE),
            )
        ],
        eyes=[
            Eye(
                id="eye-001",
                source=Source(path=scan),
                fundus=Source(path=fundus),
                vessel_weights=Source(path=weights),
            )
        ],
    )


numbers = st.floats(allow_nan=False, allow_infinity=False)
points = st.tuples(numbers, numbers)
some_points = st.lists(points, min_size=1, max_size=4)
strokes = st.lists(
    st.builds(Stroke, points=some_points, radius=st.floats(0.1, 99), erase=st.booleans()),
    max_size=2,
)


@given(
    text=st.text(),
    strokes=strokes,
    shifts=some_points,
    flat=st.builds(Landmark, source=points, target=points, active=st.booleans()),
    solid=st.builds(Landmark, source=points, target=st.tuples(numbers, numbers, numbers)),
    ticks=st.lists(st.integers(0, 2**62), max_size=3),
)
def test_any_edits_survive_saving(tmp_path_factory, text, strokes, shifts, flat, solid, ticks):
    folder = tmp_path_factory.getbasetemp() / "round-trip"
    project = study(folder)
    note = Annotation(name=text, note=text, shape="line", image="section", points=shifts)
    stages = [RowShift(shifts=shifts), Affine(matrix=[(1, 2, 3), (4, 5, 6)])]
    mapping = Transform(source="scan_px", target="fundus_px", stages=stages)
    result = Registration(transform=mapping, verdict=Verdict(status="check", message=text))
    project = project.with_items(
        [
            project.sections[0].replace(
                annotations=[note],
                damage_strokes=strokes,
                landmarks=[solid],
                ticks=Ticks(present=ticks),
            ),
            project.eyes[0].replace(automatic=result, manual=mapping.inverse(), landmarks=[flat]),
        ]
    )
    save_project(project, folder / "p.registra")
    assert load_project(folder / "p.registra") == project


def test_paths_are_relative_and_the_versions_are_recorded(tmp_path):
    save_project(study(tmp_path), tmp_path / "p.registra")
    document = json.loads((tmp_path / "p.registra").read_bytes())
    assert (document["version"], document["program"]) == (2, storage.program_version())
    assert document["project"]["eyes"][0]["fundus"]["path"] == "data/f.png"
    assert tmp_path.name not in json.dumps(document["project"])


def test_a_project_follows_its_moved_or_copied_folder(tmp_path):
    save_project(study(tmp_path / "old"), tmp_path / "old" / "project.registra")
    shutil.copytree(tmp_path / "old", tmp_path / "copy")
    assert load_project(tmp_path / "copy") == study(tmp_path / "copy")
    (tmp_path / "old").rename(tmp_path / "new")
    (tmp_path / "new" / "data" / "f.png").unlink()
    assert load_project(tmp_path / "new") == study(tmp_path / "new")


def test_a_project_that_moves_alone_finds_its_files_where_they_were(tmp_path):
    project = study(tmp_path)
    (tmp_path / "out").mkdir()
    save_project(project, tmp_path / "out" / "project.registra")
    (tmp_path / "a" / "b").mkdir(parents=True)
    (tmp_path / "out").rename(tmp_path / "a" / "b" / "out")
    (tmp_path / "data" / "f.png").unlink()
    assert load_project(tmp_path / "a" / "b" / "out") == project


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has names that are not Unicode")
def test_a_name_in_an_old_encoding_survives(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.png")
    failed = Registration(verdict=Verdict(status="failed", message=f"{path.name}: empty."))
    project = Project(eyes=[Eye(id="eye-001", source=Source(path=path), automatic=failed)])
    save_project(project, tmp_path / "p.registra")
    assert load_project(tmp_path / "p.registra") == project


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda text: "", "empty"),
        (lambda text: text[:-9], "cut off"),
        (lambda text: text.replace('"version":2', '"version":3'), "newer Registra"),
        (lambda text: text.replace('"version":2', '"version":"2"'), "format version"),
        (lambda text: '{"slices": []}', "not a Registra project"),
        (lambda text: "x,y\n1,2", "not a Registra project"),
        (lambda text: "[" * 100_000, "nested"),
        (lambda text: text.replace("0.1,7.0", "NaN,7.0"), r"damaged at project\.sections\.0"),
        (lambda text: text.replace("eye-001", "section-001"), "same id"),
    ],
)
def test_an_unusable_file_is_refused_in_words_and_left_alone(tmp_path, spoil, reason):
    path = tmp_path / "p.registra"
    save_project(study(tmp_path), path)
    path.write_text(spoiled := spoil(path.read_text()))
    file = ProjectFile(path)
    with pytest.raises(InputError, match=f"p.registra: .*{reason}"):
        file.load()
    with pytest.raises(ChangedOnDisk):
        file.save(Project())
    assert path.read_text() == spoiled


@given(data=st.data())
def test_an_altered_file_loads_or_is_refused(tmp_path_factory, data):
    folder = tmp_path_factory.getbasetemp() / "altered-project"
    save_project(study(folder), folder / "p.registra")
    document = json.loads((folder / "p.registra").read_bytes())
    holder, key = document, data.draw(st.sampled_from(["project"] * 9 + list(document)))
    while isinstance(inner := holder[key], dict | list) and inner and data.draw(st.integers(0, 9)):
        keys = list(inner) if isinstance(inner, dict) else range(len(inner))
        holder, key = inner, data.draw(st.sampled_from(keys))
    holder[key] = data.draw(st.sampled_from([None, -1, 1e308, "", "\0", "x" * 5000, [], {}, [[]]]))
    (folder / "p.registra").write_text(json.dumps(document))
    try:
        loaded = load_project(folder / "p.registra")
    except InputError as error:
        assert error.path.name == "p.registra"
    else:
        assert all(item.source.path.is_absolute() for item in loaded.items)


@pytest.mark.parametrize("size", [[0, 5], [5, 1_000_001]])
@pytest.mark.parametrize(("kind", "field"), [("sections", "size"), ("eyes", "fundus_size")])
def test_an_absurd_picture_size_is_refused(tmp_path, kind, field, size):
    path = tmp_path / "p.registra"
    save_project(study(tmp_path), path)
    document = json.loads(path.read_bytes())
    document["project"][kind][0][field] = size
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match=f"{kind}.0.{field}"):
        load_project(path)


def test_the_size_limit_holds_both_ways(tmp_path, monkeypatch):
    path = tmp_path / "p.registra"
    save_project(study(tmp_path), path)
    monkeypatch.setattr(storage, "MAX_BYTES", 500)
    with pytest.raises(InputError, match="larger than"):
        load_project(path)
    with pytest.raises(InputError, match="would exceed"):
        save_project(study(tmp_path), path)


def test_another_program_s_save_is_overwritten_only_when_told(tmp_path):
    ours, theirs = ProjectFile(tmp_path / "p.registra"), Project(specimens=[{"name": "a"}])
    ours.save(Project())
    os.utime(ours.path, (0, 0))
    ours.save(study(tmp_path))
    save_project(theirs, ours.path)
    with pytest.raises(ChangedOnDisk):
        ours.save(Project())
    assert load_project(ours.path) == theirs
    ours.save(Project(), overwrite=True)
    assert not ours.changed_on_disk()
    assert load_project(ours.path) == Project()


@pytest.mark.parametrize(
    ("owner", "step", "code"),
    [(os, "fsync", errno.ENOSPC), (Path, "replace", errno.EROFS)],
)
def test_a_full_or_read_only_disk_leaves_the_old_file(tmp_path, monkeypatch, owner, step, code):
    project, file = study(tmp_path), ProjectFile(tmp_path / "p.registra")
    file.save(project)

    def fail(*arguments):
        raise OSError(code, os.strerror(code))

    with monkeypatch.context() as patch:
        patch.setattr(owner, step, fail)
        with pytest.raises(InputError, match=os.strerror(code)):
            file.save(Project())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "p.registra"]
    assert load_project(file.path) == project
    file.save(Project())


# Forking spares 100 imports. Each child is killed a seeded while after it begins to write.
KILLER = """
import os, random, signal, sys, time
from pathlib import Path
from registra.core.project import storage

path = Path(sys.argv[1])
first = storage.load_project(path)
versions = [first, first.replace(specimens=[{"name": "a"}])]
write, delays = storage.write_atomically, random.Random(0)
start = time.monotonic()
write(path, path.read_bytes())
duration = time.monotonic() - start
for turn in range(100):
    heard, told = os.pipe()
    child = os.fork()
    if not child:
        storage.write_atomically = lambda *arguments: (os.write(told, b"."), write(*arguments))
        while True:
            storage.save_project(versions[turn % 2], path)
    os.read(heard, 1)
    time.sleep(delays.random() ** 2 * min(duration, 0.02))
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    os.close(heard), os.close(told)
    assert storage.load_project(path) in versions
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_hundred_kills_during_a_save_never_spoil_the_project(tmp_path):
    project = study(tmp_path)
    long_note = Annotation(
        name="n", shape="point", image="section", points=[(0, 0)], note="n" * 2**19
    )
    project = project.with_items([project.sections[0].replace(annotations=[long_note])])
    save_project(project, tmp_path / "p.registra")
    subprocess.run([sys.executable, "-c", KILLER, tmp_path / "p.registra"], check=True)
    assert list(tmp_path.glob(".registra-draft-*")), "no kill fell within a write"
