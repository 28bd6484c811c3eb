"""Config defaults, and how one layer of config lands on another."""

import json
from typing import Any

from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.manifest.nodes import Config
from airflow_sqlbuild.manifest.values import as_list

SNAPSHOT_COLUMNS = (
    "dbt_scd_id",
    "dbt_updated_at",
    "dbt_valid_from",
    "dbt_valid_to",
    "dbt_is_deleted",
)
HOOKS = ("pre-hook", "post-hook")

_ANY: Config = {"enabled": True, "tags": [], "meta": {}}
_NAMED: Config = _ANY | dict.fromkeys(["alias", "schema", "database", "group", "static_analysis"])
_BUILT: Config = _NAMED | {
    "materialized": "view",
    "incremental_strategy": None,
    "batch_size": None,
    "lookback": 1,
    "begin": None,
    "persist_docs": {},
    "post-hook": [],
    "pre-hook": [],
    "quoting": {},
    "column_types": {},
    "full_refresh": None,
    "unique_key": None,
    "on_schema_change": "ignore",
    "on_configuration_change": "apply",
    "grants": {},
    "packages": [],
    "docs": {"show": True, "node_color": None},
    "contract": {"enforced": False, "alias_types": True},
    "event_time": None,
    "concurrent_batches": None,
}
DEFAULTS: dict[str, Config] = {
    "model": _BUILT | {"access": "protected", "freshness": None},
    "analysis": _BUILT,
    "operation": _BUILT,
    "seed": _BUILT | {"materialized": "seed", "delimiter": None, "quote_columns": None},
    "function": _BUILT | {"materialized": "function", "type": "scalar", "volatility": None},
    "snapshot": _BUILT
    | dict.fromkeys(["strategy", "target_schema", "target_database", "updated_at", "check_cols"])
    | {
        "materialized": "snapshot",
        "snapshot_meta_column_names": dict.fromkeys(SNAPSHOT_COLUMNS),
        "dbt_valid_to_current": None,
    },
    "test": _NAMED
    | dict.fromkeys(["store_failures", "store_failures_as", "where", "limit"])
    | {
        "schema": "dbt_test__audit",
        "materialized": "test",
        "severity": "ERROR",
        "fail_calc": "count(*)",
        "warn_if": "!= 0",
        "error_if": "!= 0",
    },
    "source": _ANY | dict.fromkeys(["event_time", "loaded_at_field", "loaded_at_query"]),
}

_SPELLINGS = {
    "pre_hook": "pre-hook",
    "post_hook": "post-hook",
    "project": "database",
    "dataset": "schema",
}
_UPDATED = {"meta", "quoting", "column_types", "docs", "contract", "snapshot_meta_column_names"}


def defaults(resource_type: str) -> Config:
    return DEFAULTS.get(resource_type, _ANY)


def layered(config: Config, *layers: Config) -> Config:
    """Return `config` under each layer in turn. Most keys replace; a few accumulate."""
    result = dict(config)
    for layer in layers:
        for written, value in layer.items():
            key = _SPELLINGS.get(written, written)
            result[key] = _merged(key, result.get(key), value)
    return result


def _merged(key: str, old: Any, new: Any) -> Any:
    if key in HOOKS:
        return [*(old or []), *map(as_hook, as_list(new))]
    if key in ("tags", "packages"):
        return [*(old or []), *map(str, as_list(new))]
    if key not in _UPDATED and key != "grants":
        return new
    if not isinstance(new, dict | None):
        raise ProjectError(f"config {key!r} must be a mapping of names to values, not {new!r}.")
    if key != "grants":
        return {**(old or {}), **(new or {})}
    grants = dict(old or {})
    for privilege, grantees in (new or {}).items():
        inherited = grants.get(privilege[1:], []) if privilege.startswith("+") else []
        grants[privilege.lstrip("+")] = [*inherited, *as_list(grantees)]
    return grants


def as_hook(hook: Any) -> Config:
    """A hook is SQL, a mapping, or that mapping as JSON (which `before_begin` returns)."""
    if isinstance(hook, str) and hook.lstrip().startswith('{"'):
        try:
            hook = json.loads(hook)
        except ValueError as error:
            raise ProjectError(f"this hook starts like JSON but is not: {error}.") from None
    if not isinstance(hook, dict):
        hook = {"sql": hook}
    if not isinstance(hook.get("sql"), str):
        raise ProjectError(f"a hook must be SQL, or a mapping with a 'sql' key, not {hook!r}.")
    return {"transaction": True, "index": None, **hook}
