"""Source freshness."""

from datetime import UTC, date, datetime, time
from typing import Any

from airflow_sqlbuild.engine.results import Result
from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.templating.scope import Scope

_SECONDS = {"minute": 60, "hour": 3600, "day": 86400}
_LIMITS = {"error": "error_after", "warn": "warn_after"}


def check_freshness(scope: Scope, result: Result) -> None:
    config, criteria = scope.config, scope.config["freshness"]
    result.status = "runtime error"
    with result.timed("execute"):
        if query := config["loaded_at_query"]:
            found = scope.collect_freshness_custom_sql(scope.this, scope.render(query))
        elif field := config["loaded_at_field"]:
            found = scope.collect_freshness(scope.this, field, criteria["filter"])
        else:
            raise ProjectError("freshness needs loaded_at_field or loaded_at_query. Set one.")
    loaded_at, now = map(_instant, found.first_row().values())
    age = (now - loaded_at).total_seconds()
    exceeded = [status for status, key in _LIMITS.items() if age > _seconds(criteria[key])]
    result.status = exceeded[0] if exceeded else "pass"
    if exceeded and scope.invocation.inputs.flags.get("WARN_ERROR"):
        result.status = "error"
    result.message = f"last loaded at {loaded_at:%Y-%m-%d %H:%M:%S %Z}"
    result.freshness = {
        "max_loaded_at": loaded_at.isoformat(),
        "snapshotted_at": now.isoformat(),
        "max_loaded_at_time_ago_in_s": age,
        "criteria": criteria,
    }


def _seconds(limit: dict[str, Any]) -> float:
    if limit.get("count") is None:
        return float("inf")
    if limit.get("period") not in _SECONDS:
        raise ProjectError(f"{limit.get('period')!r} is not a period. Use minute, hour or day.")
    return float(limit["count"]) * _SECONDS[limit["period"]]


def _instant(value: Any) -> datetime:
    """An empty table has never been loaded. A time without a zone is in UTC, as in dbt."""
    value = date.min if value is None else value
    if not isinstance(value, date):
        raise ProjectError(f"loaded_at_field gave {value!r}, which is not a time. Cast it.")
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
