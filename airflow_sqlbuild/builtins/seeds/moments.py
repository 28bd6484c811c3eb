"""Dates and timestamps as seed files spell them."""

import re
from datetime import UTC, datetime

_DAY = r"[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}"
# What dbt takes for a date or a timestamp without being told.
INFERRED = {
    "date": re.compile(_DAY),
    "spaced": re.compile(rf"{_DAY} [0-9]{{1,2}}:[0-9]{{2}}:[0-9]{{2}}"),
    "iso": re.compile(
        r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,6}0*)?)?"
        r"(?:Z|[-+][0-9]{2}(?::?[0-9]{2})?)?"
    ),
}
DAY_FIRST, MONTH_FIRST = "day first", "month first"

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_PARTS = re.compile(
    r"(?:[A-Za-z]{3,9}day,? |(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?"
    r"(\w+?)(?:st|nd|rd|th)?[-/. ]+(\w+?)(?:st|nd|rd|th)?[-/., ]+([0-9]+)"
    r"(?:[T, ]+([0-9]{1,2}):([0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?) ?([AaPp][Mm])? ?(.*))?"
)
_YEAR_FIRST = re.compile(r"[0-9]{4}\D")


def may_be_either_order(text: str) -> bool:
    found = _PARTS.fullmatch(text)
    return bool(found and not _YEAR_FIRST.match(text) and (found[1] + found[2]).isdecimal())


def parse(text: str, order: str = DAY_FIRST) -> datetime | None:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        found = _PARTS.fullmatch(text)
    if not found:
        return None
    first, second, third, hour, rest, half, zone = found.groups()
    if _YEAR_FIRST.match(text):
        year, month, day = first, second, third
    elif first.isdecimal() and (order == DAY_FIRST or not second.isdecimal()):
        day, month, year = first, second, third
    else:
        month, day, year = first, second, third
    try:
        number = int(month) if month.isdecimal() else _MONTHS.index(month[:3].lower()) + 1
        # Two-digit years are read as the warehouses read them.
        full_year = int(year) + (0 if len(year) > 2 else 2000 if int(year) < 70 else 1900)
        hours = int(hour or 0) % 12 + 12 * (half.lower() == "pm") if half else int(hour or 0)
        zone = "Z" if zone in ("UTC", "GMT") else zone or ""
        clock = f"{hours:02}:{rest or '00'}{zone}"
        return datetime.fromisoformat(f"{full_year:04}-{number:02}-{int(day):02}T{clock}")
    except ValueError:
        return None


def spelt(moment: datetime, sql_type: str) -> str:
    """Spell a moment so that both warehouses read it alike, keeping its instant."""
    if sql_type == "date":
        return moment.date().isoformat()
    if sql_type == "timestamp" and moment.tzinfo:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return moment.isoformat(" ")
