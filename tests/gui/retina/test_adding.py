from openpyxl import Workbook


def test_a_workbook_adds_its_pairs_and_names_unused_columns(
    retina, window, example_eye, settle, asked, tmp_path, monkeypatch
):
    monkeypatch.setattr(retina.state, "register", lambda eyes: None)
    workbook = Workbook()
    workbook.active.append(["OCT", "Fundus photo", "Eye", "Scan size [mm]", "Grader"])
    workbook.active.append(["a.vol", str(example_eye.fundus.path), "OS", "3x3", "AB"])
    workbook.save(tmp_path / "pairs.xlsx")
    window.open_paths([tmp_path / "pairs.xlsx"])
    settle()
    eye = retina.state.items()[-1]
    assert (eye.fundus.path, eye.side, eye.scan_mm) == (example_eye.fundus.path, "left", (3, 3))
    assert asked == ['pairs.xlsx: these columns are not used: "Grader".']
