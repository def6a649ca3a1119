from registra.core.data.placement import Placement
from registra.core.data.verdict import Verdict
from registra.core.io.atlases import link_to
from registra.core.project.project import Project
from registra.core.project.storage import load_project, save_project
from registra.core.workflows import examples


def test_a_kept_result_does_not_outlive_its_engine(tmp_path, monkeypatch, toy_section, toy_atlas):
    monkeypatch.setenv("REGISTRA_DATA", str(tmp_path / "data"))
    fresh = Project(atlas=link_to(toy_atlas), sections=[toy_section().replace(automatic=None)])
    monkeypatch.setattr(examples, "write_examples", lambda folder, progress: fresh)
    examples.example_project()
    (kept,) = tmp_path.rglob("*.registra")
    result = Placement(verdict=Verdict(status="check", message="From the old engine."))
    save_project(fresh.with_items([fresh.sections[0].replace(automatic=result)]), kept)
    assert examples.example_project() == load_project(kept) != fresh

    monkeypatch.setattr(examples, "engine_hash", lambda: "another")
    assert examples.example_project() == fresh
    assert not kept.exists()
