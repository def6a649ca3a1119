"""Dates as people type them and spreadsheets save them."""

import datetime
import re
import unicodedata
from collections.abc import Sequence

from dateutil import parser

from ...base.errors import RegistraError

_SPREADSHEET_EPOCH = datetime.date(1899, 12, 30)
_YEAR_LAST = re.compile(r"(\d{1,2}) ?([./-]) ?(\d{1,2}) ?\2 ?(\d{4}|\d{2})\.?(?!\d)")
_ADVICE = "Write it as year-month-day, such as 2024-03-31."


def day_comes_first(texts: Sequence[str]) -> bool | None:
    """Tell from a column's dates, such as 31/03/2024, whether all put the day first, if they do."""
    found = [match for text in texts if (match := _YEAR_LAST.match(_plain(text)))]
    day_first = any(int(match[1]) > 12 for match in found)
    month_first = any(int(match[3]) > 12 for match in found)
    return day_first if day_first != month_first else None


def parse_date(text: str, day_first: bool | None = None) -> datetime.date:
    """Read a date. One that could be either of two days is refused, unless `day_first` is known."""
    plain = _plain(text)
    if re.fullmatch(r"[2-7]\d{4}([.,]\d*)?", plain):
        return _SPREADSHEET_EPOCH + datetime.timedelta(int(plain[:5]))
    orders = [False]
    if match := _YEAR_LAST.match(plain):
        # No country writes the month first with dots.
        known = True if day_first is None and match[2] == "." else day_first
        orders = [True, False] if known is None else [known]
    try:
        # A date that lacks a part takes it from the default, so two defaults reveal the gap.
        readings = [
            {
                parser.parse(plain, default=default, ignoretz=True, dayfirst=order).date()
                for default in (datetime.datetime(2000, 1, 1), datetime.datetime(2004, 3, 2))
            }
            for order in orders
        ]
    except (ValueError, OverflowError):
        readings = []
    if not readings or any(len(each) > 1 for each in readings):
        raise RegistraError(f'"{text}" is not a whole date. {_ADVICE}')
    dates: set[datetime.date] = set().union(*readings)
    if len(dates) > 1:
        raise RegistraError(f'"{text}" could be either day/month or month/day. {_ADVICE}')
    return dates.pop()


def _plain(text: str) -> str:
    return re.sub("[年月]", "-", unicodedata.normalize("NFKC", text)).replace("日", "").strip()
