"""A task's settings, from its node's `meta`."""

from datetime import timedelta
from typing import Any

from airflow_sqlbuild.errors import ProjectError, did_you_mean
from airflow_sqlbuild.manifest.nodes import Entry

_SECONDS = ("execution_timeout", "retry_delay", "max_retry_delay")
_KNOWN = (
    *_SECONDS,
    *("retries", "retry_exponential_backoff", "pool", "pool_slots", "queue", "owner", "conn_id"),
    *("priority_weight", "weight_rule", "executor", "executor_config", "email", "email_on_failure"),
    *("depends_on_past", "max_active_tis_per_dag"),
)
_SPELLINGS = {"timeout": "execution_timeout", "connection": "conn_id"}


def task_settings(entry: Entry) -> dict[str, Any]:
    if not (meta := entry.task_meta):
        return {}
    path = (entry.patch_path or "").partition("://")[2] or entry.original_file_path
    try:
        # Cosmos takes many more, which tune a dbt process that isn't there.
        theirs = dict((meta.get("cosmos") or {}).get("operator_kwargs") or {})
        ours = {_SPELLINGS.get(key, key): v for key, v in dict(meta.get("airflow") or {}).items()}
        settings = {key: value for key, value in theirs.items() if key in _KNOWN} | ours
        settings |= {
            key: timedelta(seconds=float(settings[key])) for key in settings.keys() & _SECONDS
        }
    except (AttributeError, TypeError, ValueError):
        cause = f"the Airflow settings of {entry.name} must be a mapping, with times in seconds."
        raise ProjectError(cause, path) from None
    for key in sorted(settings.keys() - set(_KNOWN)):
        advice = did_you_mean(key, [*_KNOWN, *_SPELLINGS], "Set it through `customize` instead.")
        raise ProjectError(f"meta.airflow of {entry.name} has no setting {key!r}.{advice}", path)
    return settings
