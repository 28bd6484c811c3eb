"""Microbatch models: one transaction for each window of time."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow_sqlbuild.engine.results import Result
from airflow_sqlbuild.errors import ProjectError, SqlBuildError, TransientError
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.manifest.inputs import Interval
from airflow_sqlbuild.templating.invocation import Invocation
from airflow_sqlbuild.templating.scope import Scope

_ID_FORMATS = {"hour": "%Y%m%dT%H", "day": "%Y%m%d", "month": "%Y%m", "year": "%Y"}


def run_batches(model: Scope, result: Result, build: Callable[[Scope, Result], None]) -> None:
    size, done = model.config["batch_size"], model.journal.parts()
    interval = _interval(model.invocation)
    # The windows whose lookback has been done, so that clearing one of them redoes it alone.
    caught_up = model.journal.lasting(f"caught up {model.record.unique_id}")
    window = _floor(interval.start, size).isoformat()
    is_repeat = interval.is_rerun and caught_up.has(window) and model.is_incremental()
    catches_up = not (interval.is_exact or is_repeat)
    starts = _batch_starts(model, interval, catches_up, done)
    is_first = not done
    errors: list[SqlBuildError] = []
    for start in starts:
        scope = _batch_scope(model, start, _shifted(start, size, 1), is_first)
        if errors or start != starts[-1]:
            scope.journal = model.journal.part(start.isoformat())
            scope.values["post_hooks"] = []
        else:
            # Under a gate the batches are one transaction, which the last one's tests decide.
            scope.gate = model.gate
        one = Result(result.unique_id)
        try:
            build(scope, one)
            log.info("Batch %s: %s", start.strftime(_ID_FORMATS[size]), one.message)
        except SqlBuildError as error:
            error.message = f"in the batch from {start:%Y-%m-%d %H:%M}: {error.message}"
            if is_first or model.gate or isinstance(error, TransientError):
                raise
            model.warehouse.rollback()
            errors.append(error)
        finally:
            result.compiled_code, result.run_sql = one.compiled_code, one.run_sql
        is_first = False
    if errors:
        result.status = "partial success"
        errors[0].calls.append(f"{len(errors)} of {len(starts)} batches failed.")
        raise errors[0]
    if catches_up:
        caught_up.record(window)
    result.message = f"{len(starts)} batch{'' if len(starts) == 1 else 'es'}"


def _batch_scope(model: Scope, start: datetime, end: datetime, is_first: bool) -> Scope:
    scope = Scope(model.invocation, model.record, model.connect)
    scope.comment, scope.journal, scope.window = model.comment, model.journal, (start, end)
    if not is_first:
        scope.overrides.macros["should_full_refresh"] = False
        scope.values["pre_hooks"] = []
    batch_id = start.strftime(_ID_FORMATS[model.config["batch_size"]])
    scope["model"]["batch"] = {"id": batch_id, "event_time_start": start, "event_time_end": end}
    return scope


def _batch_starts(
    model: Scope, interval: Interval, catches_up: bool, done: set[str]
) -> list[datetime]:
    config, size = model.config, model.config["batch_size"]
    start, end = _floor(interval.start, size), _floor(interval.end, size)
    if end < interval.end or interval.start == interval.end:
        end = _shifted(end, size, 1)
    is_rebuild = model.should_full_refresh() and model.invocation.interval
    if is_rebuild:  # the table is replaced, so later days than this run's must come back too
        end = max(end, _shifted(_floor(model.invocation.started_at, size), size, 1))
    if done:  # an earlier try may have made the table, but its windows are still the ones to fill
        start = _moment(min(done))
    elif is_rebuild or (catches_up and not model.is_incremental()):
        start = min(start, _floor(_moment(config["begin"]), size))
    elif catches_up:
        start = _shifted(start, size, -int(config["lookback"]))
    starts = [start]
    while (start := _shifted(start, size, 1)) < end:
        starts.append(start)
    return [start for start in starts if start.isoformat() not in done]


def _interval(invocation: Invocation) -> Interval:
    flags, now = invocation.inputs.flags, invocation.started_at
    if flags.get("EVENT_TIME_START"):
        return Interval(_moment(flags["EVENT_TIME_START"]), _moment(flags["EVENT_TIME_END"]), True)
    return invocation.interval or Interval(now, now)


def _moment(value: Any) -> datetime:
    try:
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(str(value))
    except ValueError:
        raise ProjectError(f"{value!r} is not a date or a time. Write it as YYYY-MM-DD.") from None
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _floor(moment: datetime, size: str) -> datetime:
    kept = {"year": 1, "month": 2, "day": 3, "hour": 4}[size]
    year, month, day, hour = (*moment.timetuple()[:kept], *(1, 1, 1, 0)[kept:])
    return datetime(year, month, day, hour, tzinfo=UTC)


def _shifted(start: datetime, size: str, batches: int) -> datetime:
    if size in ("hour", "day"):
        return start + timedelta(**{f"{size}s": batches})
    years, month = divmod(start.month - 1 + batches * (12 if size == "year" else 1), 12)
    return start.replace(year=start.year + years, month=month + 1)
