import pytest
from hypothesis import given
from hypothesis import strategies as st

from registra.core.data.registration import Registration
from registra.core.data.source import Source
from registra.core.data.strokes import Stroke
from registra.core.data.verdict import Verdict
from registra.core.geometry.landmarks import Landmark
from registra.core.geometry.stages import Affine
from registra.core.geometry.transform import Transform
from registra.core.project import history as history_module
from registra.core.project.annotation import Annotation
from registra.core.project.eye import Eye
from registra.core.project.history import History, with_changes, with_result
from registra.core.project.project import Project
from registra.core.project.storage import load_project, save_project


def shifted(by):
    stage = Affine(matrix=((1, 0, by), (0, 1, 0)))
    return Transform(source="scan_px", target="fundus_px", stages=(stage,))


def result(by):
    return Registration(transform=shifted(by), verdict=Verdict(status="ok"))


@pytest.fixture(scope="module")
def eye(tmp_path_factory):
    path = tmp_path_factory.mktemp("history") / "scan.tif"
    return Eye(id="a", source=Source(path=path), size=(90, 40), automatic=result(1))


XY = st.tuples(st.floats(-1e4, 1e4), st.floats(-1e4, 1e4))
PATH = st.lists(XY, min_size=1, max_size=3)
MARK = st.builds(
    Annotation,
    name=st.text(max_size=5),
    shape=st.just("line"),
    image=st.just("fundus"),
    points=PATH,
)
EDIT = st.fixed_dictionaries(
    {},
    optional={
        "landmarks": st.lists(st.builds(Landmark, source=XY, target=XY), max_size=2),
        "fundus_strokes": st.lists(st.builds(Stroke, points=PATH, radius=st.just(2)), max_size=1),
        "annotations": st.lists(MARK, max_size=1),
        "manual": st.floats(-9, 9).map(shifted),
        "accepted": st.booleans(),
    },
)


@given(st.lists(st.one_of(st.tuples(EDIT, st.sampled_from([None, "keys"])), st.just("undo"))))
def test_any_run_of_edits_survives_saving_and_undoes_to_the_start(eye, actions):
    start = Project(eyes=[eye])
    history = History(start)
    for action in actions:
        if action == "undo":
            history.undo()
        else:
            changed = with_changes(history.project.eyes[0], action[0])
            history.push("Edit", history.project.with_items([changed]), action[1])
    end, path = history.project, eye.source.path.with_name("project.registra")
    save_project(end, path)
    assert load_project(path) == end
    steps = 0
    while history.undo_name:
        history.undo()
        steps += 1
    assert history.project == start and not history.modified
    for _ in range(steps):
        history.redo()
    assert history.project == end


def test_a_series_is_one_step_but_never_swallows_the_saved_state():
    states = [
        Project(),
        Project(specimens=[{"name": "a"}]),
        Project(specimens=[{"name": "any"}]),
        Project(),
    ]
    history = History(states[0])
    history.push("Turn", states[1], "wheel")
    history.push("Turn", states[2], "wheel")
    history.mark_saved()
    history.push("Turn", states[3], "wheel")
    assert history.modified
    history.undo()
    assert history.project is states[2] and not history.modified
    history.undo()
    assert history.project is states[0] and history.modified and history.undo_name is None


def test_a_result_joins_the_step_that_asked_for_it_only_while_that_is_the_last():
    history = History(Project())
    history.push("Paint", Project(specimens=[{"name": "a"}]))
    asking = history.last_step
    history.push("Paint", Project(specimens=[{"name": "any"}]), asking)
    history.push("Late", Project(specimens=[{"name": "coronal"}]), asking)
    history.push("Rename", Project(specimens=[{"name": "sagittal"}]))
    history.push("Later", Project(specimens=[{"name": "horizontal"}]), asking)
    history.undo()
    assert history.undo_name == "Rename"


def test_the_oldest_steps_are_forgotten(monkeypatch):
    monkeypatch.setattr(history_module, "MAX_STEPS", 3)
    history = History(Project())
    for number in range(9):
        history.push(str(number), Project())
    names = []
    while history.undo_name:
        names.append(history.undo_name)
        history.undo()
    assert names == ["8", "7", "6"] and history.modified


def test_an_acceptance_lapses_only_when_the_mapping_changes(eye):
    pair = Landmark(source=(1, 2), target=(3, 4))
    accepted = eye.replace(accepted=True, landmarks=[pair])
    assert with_changes(accepted, {"landmarks": [pair.replace(pinned=True)]}).accepted
    assert not with_changes(accepted, {"landmarks": [pair.replace(active=False)]}).accepted
    assert not with_result(accepted, accepted, accepted.replace(automatic=result(2))).accepted


def test_a_result_keeps_what_a_person_changed_meanwhile(eye):
    after = eye.replace(automatic=result(2), manual=shifted(3), fundus_size=(5, 6))
    current = eye.replace(manual=shifted(7), side="left")
    merged = with_result(current, eye, after)
    assert merged == current.replace(automatic=result(2), fundus_size=(5, 6))


@pytest.mark.parametrize("change", ["locked", "accepted", "source", "fundus"])
def test_a_stale_result_is_dropped(eye, change):
    value = eye.source.replace(scene=1) if change in ("source", "fundus") else True
    current = eye.replace(**{change: value})
    assert with_result(current, eye, eye.replace(automatic=result(2))) == current
