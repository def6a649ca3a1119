import datetime

import pytest

from registra.core.base.errors import RegistraError
from registra.core.io.tables.dates import day_comes_first, parse_date


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-04",
        "2024-03-04 10:30",
        "4.3.2024",
        "4 March 2024",
        "2024年3月4日",
        "20240304",
        "45355",
    ],
)
def test_every_spelling_gives_the_same_day(text):
    assert parse_date(text) == datetime.date(2024, 3, 4)


@pytest.mark.parametrize("text", ["04/03/2024", "March 2024", "2024", "baseline", "2024-02-30"])
def test_an_ambiguous_or_partial_date_is_refused(text):
    with pytest.raises(RegistraError, match="year-month-day"):
        parse_date(text)


@pytest.mark.parametrize(("other", "month"), [("31/03/2024", 3), ("03/31/2024", 4)])
def test_the_rest_of_the_column_tells_the_order(other, month):
    assert parse_date("04/03/2024", day_comes_first(["04/03/2024", other])).month == month
