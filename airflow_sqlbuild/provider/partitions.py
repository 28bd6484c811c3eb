"""The stretch of time that a run's partition stands for."""

import re
from contextlib import suppress
from datetime import datetime, tzinfo
from typing import Any

import pendulum
from croniter import croniter

# The keys that Airflow's temporal partition mappers write, and the length of each.
_PERIODS: dict[str, dict[str, int]] = {
    r"(?P<year>\d{4})": {"years": 1},
    r"(?P<year>\d{4})-Q(?P<quarter>[1-4])": {"months": 3},
    r"(?P<year>\d{4})-(?P<month>\d\d)": {"months": 1},
    r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d) \(W\d\d\)": {"weeks": 1},
    r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)": {"days": 1},
    r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)T(?P<hour>\d\d)": {"hours": 1},
}


def partition_span(run: Any, timetable: Any, zone: tzinfo) -> tuple[datetime, datetime] | None:
    """Return None if the run has no partition, or one that is not of time."""
    key, known = run.partition_key, getattr(run, "partition_date", None)
    if not key:
        return None
    with suppress(ValueError):
        if key_format := getattr(timetable, "key_format", None):
            zone = timetable.timezone
            zone = pendulum.timezone(zone) if isinstance(zone, str) else zone
            start = _local(known or datetime.strptime(key, key_format), zone)
            return start, croniter(timetable.expression, start).get_next(datetime)
        for pattern, length in _PERIODS.items():
            if found := re.fullmatch(pattern, key):
                start = _local(known or _first_moment(found.groupdict()), zone)
                return start, start.add(**length)
        start = _local(known or datetime.fromisoformat(key), zone)
        return start, start
    return None


def _first_moment(parts: dict[str, str]) -> datetime:
    month = int(parts.get("month", 3 * int(parts.get("quarter", 1)) - 2))
    return datetime(int(parts["year"]), month, int(parts.get("day", 1)), int(parts.get("hour", 0)))


def _local(moment: datetime, zone: Any) -> pendulum.DateTime:
    return pendulum.instance(moment, zone).in_timezone(zone)
