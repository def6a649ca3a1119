import pytest

from registra.gui.panels.export_dialog import ExportDialog
from registra.gui.widgets import dialogs


@pytest.fixture
def export_to(retina, settle, monkeypatch):
    """Export the summary, giving these answers to the question of where."""

    def export(*places, identified=False):
        pending = iter(places)
        monkeypatch.setattr(dialogs, "choose_new_file", lambda *_: next(pending))
        dialog = ExportDialog(retina.state, retina, "summary")
        dialog.open()
        assert dialog.identified.isVisible()
        if identified:
            dialog.identified.click()
        dialog.ok.click()
        settle()

    return export


def test_the_summary_names_an_eyes_files_only_if_asked(export_to, example_eye, tmp_path, asked):
    out, scan = tmp_path / "summary.csv", example_eye.source.path
    for identified in (False, True):
        export_to(out, identified=identified)
        names = ("eye-001", scan.name, scan.parent.name, example_eye.fundus.path.name)
        assert [name in out.read_text() for name in names] == [True, *[identified] * 3]
    assert not asked


def test_a_users_file_is_replaced_only_when_they_say_so(export_to, tmp_path, asked):
    (out := tmp_path / "mine.csv").write_text("the user's")
    asked.answers = [None, "Export elsewhere…", "Replace"]
    export_to(out)
    export_to(out, tmp_path / "other.csv")
    assert (out.read_text(), (tmp_path / "other.csv").exists()) == ("the user's", True)
    export_to(out)
    assert "eye-001" in out.read_text()
    assert ["mine.csv" in question for question in asked] == [True] * 3


def test_an_input_is_refused_with_no_question(export_to, example_eye, window, asked):
    before = example_eye.fundus.path.read_bytes()
    export_to(example_eye.fundus.path)
    assert "an input" in str(window.errors.pop())
    assert example_eye.fundus.path.read_bytes() == before
