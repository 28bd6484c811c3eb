"""Mistakes in a node's config. Each stops that node alone."""

from collections.abc import Iterator
from typing import Any

from airflow_sqlbuild.builtins.strategies import strategy_macro
from airflow_sqlbuild.errors import ProjectError, did_you_mean
from airflow_sqlbuild.manifest.nodes import Config, Node
from airflow_sqlbuild.parser.spelling import near_misses
from airflow_sqlbuild.templating.invocation import Invocation

_ALWAYS = ("enabled", "schema", "database", "alias", "tags")
_BUILDS = (*_ALWAYS, "materialized", "pre-hook", "post-hook", "full_refresh", "grants")
DECIDING_KEYS = {
    "model": (
        *_BUILDS,
        *("unique_key", "incremental_strategy", "incremental_predicates", "on_schema_change"),
        *("merge_update_columns", "merge_exclude_columns", "event_time", "batch_size", "lookback"),
        *("begin", "contract", "indexes", "sql_header", "drop_dependents", "on_error"),
        *("merge_update_condition", "merge_insert_condition", "merge_returning_columns"),
    ),
    "seed": (*_BUILDS, "column_types", "delimiter", "quote_columns", "drop_dependents"),
    "snapshot": (
        *_BUILDS,
        *("unique_key", "strategy", "updated_at", "check_cols", "hard_deletes", "target_schema"),
        *("target_database", "invalidate_hard_deletes", "dbt_valid_to_current"),
        "snapshot_meta_column_names",
    ),
    "test": (
        *_ALWAYS,
        *("severity", "where", "limit", "warn_if", "error_if", "fail_calc", "store_failures"),
        "store_failures_as",
    ),
}
_CHOICES: dict[str, tuple[str, ...]] = {
    "on_schema_change": ("ignore", "fail", "append_new_columns", "sync_all_columns"),
    "on_configuration_change": ("apply", "continue", "fail"),
    "on_error": ("skip_children", "continue"),
    "batch_size": ("hour", "day", "month", "year"),
    "hard_deletes": ("ignore", "invalidate", "new_record"),
    "store_failures_as": ("table", "view", "ephemeral"),
    "access": ("private", "protected", "public"),
    "severity": ("error", "warn"),
}
_BOOLEANS = ("enabled", "full_refresh", "store_failures", "drop_dependents", "quote_columns")
_STRATEGIES = ("append", "delete+insert", "merge", "microbatch")
CONSTRAINT_TYPES = ("not_null", "unique", "primary_key", "foreign_key", "check", "custom")
UNSUPPORTED_CONFIG = (
    *("merge_clauses", "glue_register", "plugin", "partitioned_by", "sorted_by", "catalog_name"),
)


def validate(invocation: Invocation, node: Node, line: int | None = None) -> None:
    if node.resource_type in ("analysis", "operation"):
        return  # they inherit the config of models, but use none of it
    if complaint := next(_complaints(invocation, node), None):
        node.error = node.error or str(ProjectError(complaint, node.file, line or node.line))


def _complaints(invocation: Invocation, node: Node) -> Iterator[str]:
    config = node.config
    for _, complaint in near_misses(config, DECIDING_KEYS.get(node.resource_type, _ALWAYS)):
        yield complaint
    for key, choices in _CHOICES.items():
        if (value := config.get(key)) is not None:
            yield from _chosen(key, str(value).lower() if key == "severity" else value, choices)
    for key in _BOOLEANS:
        if not isinstance(value := config.get(key), bool | None) and value not in (0, 1):
            yield f"{key} must be true or false, not {value!r}. Drop the quotes, or add | as_bool."
    if node.resource_type in ("model", "seed", "snapshot", "function") and not node.is_ephemeral:
        yield from _unsupported(invocation, node)
    if config.get("materialized") == "incremental":
        yield from _incremental(invocation, node)
    if node.resource_type == "snapshot":
        yield from _snapshot(config)
    if node.resource_type == "seed" and len(str(config["delimiter"] or ",")) != 1:
        yield f"the delimiter must be one character, not {config['delimiter']!r}."
    for owner in (node.properties, *node.columns.values()):
        for constraint in owner.get("constraints") or []:
            yield from _chosen("constraint type", constraint.get("type"), CONSTRAINT_TYPES)


def _chosen(key: str, value: Any, choices: tuple[str, ...]) -> Iterator[str]:
    if value not in choices:
        advice = did_you_mean(value, choices, f"Use one of: {', '.join(choices)}.")
        yield f"{value!r} is not a valid {key}.{advice}"


def _unsupported(invocation: Invocation, node: Node) -> Iterator[str]:
    dialect, kind = invocation.dialect, node.config["materialized"]
    try:
        is_ours = invocation.namespace.materialization(str(kind)).package_name == "dbt"
    except ProjectError as error:
        yield error.message
        return
    able = {"materialized_view": dialect.has_materialized_views, "external": dialect.reads_files}
    if is_ours and not able.get(kind, True):
        yield f"the materialization {kind!r} is not supported on {dialect.name}. Use another."
    if node.properties.get("language") == "python":
        if node.resource_type == "function" or not dialect.runs_python:
            yield f"a Python {node.resource_type} is not supported on {dialect.name}. Use SQL."
        if not is_ours or kind not in ("table", "incremental", "external"):
            yield f"a Python model can't be materialized as {kind!r}. Use 'table' or 'incremental'."
    if node.resource_type == "function" and node.config["type"] != "scalar":
        yield f"{node.config['type']} functions are not supported. Only scalar ones are."
    if node.resource_type == "function" and "returns" not in node.properties:
        yield "the function has no 'returns'. Describe it under 'functions:' in a YAML file."
    for key in UNSUPPORTED_CONFIG if is_ours and dialect.reads_files else ():
        if node.config.get(key):
            yield f"the config {key!r} is not supported. Remove it."


def _incremental(invocation: Invocation, node: Node) -> Iterator[str]:
    config = node.config
    strategy = config["incremental_strategy"]
    if not invocation.namespace.find(strategy_macro(strategy), node.package_name):
        yield from _chosen("incremental_strategy", strategy, _STRATEGIES)
    if strategy == "microbatch":
        for key in ("event_time", "begin", "batch_size"):
            if not config[key]:
                yield f"a microbatch model needs the config {key!r}. Set it."
    if config["contract"]["enforced"] and config["on_schema_change"] not in _CONTRACT_CHANGES:
        yield "with a contract, on_schema_change must be 'append_new_columns' or 'fail'. Set it."


_CONTRACT_CHANGES = ("append_new_columns", "fail")


def _snapshot(config: Config) -> Iterator[str]:
    own = {"timestamp": ["updated_at"], "check": ["check_cols"]}.get(config["strategy"], [])
    for key in ("strategy", "unique_key", *own):
        if not config[key]:
            yield f"the snapshot needs the config {key!r}. Set it."
    if "check_cols" in own and isinstance(config["check_cols"], str):
        yield from _chosen("check_cols (give a list of columns)", config["check_cols"], ("all",))
    if config.get("hard_deletes") and config.get("invalidate_hard_deletes"):
        yield "hard_deletes and invalidate_hard_deletes are both set. Keep hard_deletes."
