from pathlib import Path

import pytest

from registra.core.project.storage import load_project

HEADER = "OCT,Fundus photo,Subject ID,Eye,Visit,Date,Group\n"


def batch(registra, *lines):
    Path("pairs.csv").write_text(HEADER + "".join(f"sections/{line}\n" for line in lines))
    return registra("batch pairs.csv --out out")


def test_a_batch_gathers_visits_into_study_eyes(lab, registra, rows):
    done = batch(
        registra,
        "s1.png,sections/s10.png,007,OD,year 1,02/04/2025,treated",
        "s2.png,sections/s10.png,007,right,baseline,31/03/2024,",
        "s10.png,sections/s1.png,007,OS,baseline,31/03/2024,Treated",
    )
    assert done.status == 0
    assert [(row["subject"], row["eye"], row["date"], row["group"].lower()) for row in rows()] == [
        ("007", "right", "2025-04-02", "treated"),
        ("007", "right", "2024-03-31", "treated"),
        ("007", "left", "2024-03-31", "treated"),
    ]
    right, left = load_project("out").study_eyes()
    assert [image.visit for image in right.images] == ["baseline", "year 1"]
    assert (left.side, len(left.images)) == ("left", 1)

    registra("export out --format summary --out shared.csv")
    assert {(row["subject"], row["date"]) for row in rows("shared.csv")} == {("007", "")}


def test_a_corrected_visit_is_not_registered_again(lab, registra, rows):
    batch(registra, "s1.png,sections/s10.png,A,OD,basline,2024-03-31,")
    batch(registra, "s1.png,sections/s10.png,B,OD,baseline,2024-03-31,")
    assert lab == ["s1.png"]
    assert [(row["subject"], row["visit"]) for row in rows()] == [("B", "baseline")]
    assert [subject.id for subject in load_project("out").subjects] == ["B"]


@pytest.mark.parametrize(
    "date", ["2024-03-04", "4.3.2024", "4 March 2024", "Mar 4, 2024", "45355", "2024年3月4日"]
)
def test_a_date_is_read_however_it_is_spelt(lab, registra, rows, date):
    batch(registra, f's1.png,sections/s10.png,A,OD,,"{date}",')
    assert rows()[0]["date"] == "2024-03-04"


@pytest.mark.parametrize(("date", "cause"), [("04/03/2024", "either"), ("March 2024", "whole")])
def test_an_ambiguous_date_stops_the_batch_before_any_work(lab, registra, date, cause):
    done = batch(registra, f"s1.png,sections/s10.png,A,OD,,{date},")
    assert (done.status, lab) == (2, [])
    assert cause in done.errors and "line 2" in done.errors
