"""Snapshots. The tables are laid out as dbt's are, so either tool can carry on with them."""

from typing import Any

from airflow_sqlbuild.builtins import keys
from airflow_sqlbuild.builtins.lifecycle import lifecycle
from airflow_sqlbuild.builtins.registry import dispatched, macro, materialization
from airflow_sqlbuild.builtins.schema_changes import Comparison
from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.manifest.config import SNAPSHOT_COLUMNS
from airflow_sqlbuild.manifest.values import as_list
from airflow_sqlbuild.templating.scope import Scope
from airflow_sqlbuild.warehouses.relation import Relation
from airflow_sqlbuild.warehouses.sqltext import quote

Strategy = dict[str, Any]
# Custom strategies receive these aliases, and some spell them out.
OLD, NEW = "snapshotted_data", "source_data"


@materialization("snapshot")
def snapshot(node: Scope) -> None:
    with lifecycle(node, "table") as build:
        if build.existing and not build.existing.is_table:
            raise ProjectError(f"{node.this} is a {build.existing.type}, not a snapshot. Drop it.")
        # The query is read once, so that what is checked is what gets written.
        rows = node.make_temp_relation(build.relation)
        node.execute(node.get_create_table_as_sql(True, rows, node.sql))
        query = f"select * from {rows}"
        strategy = node.strategy_dispatch(node.config["strategy"])(
            node["model"] | {"compiled_code": query}, OLD, NEW, node.config, bool(build.existing)
        )
        keys.refuse_bad_keys(node, rows, as_list(strategy["unique_key"]), nulls_too=True)
        if build.existing:
            _record_changes(node, strategy, rows, build.relation)
        else:
            build.replace_with_query(node.build_snapshot_table(strategy, query))


def _record_changes(node: Scope, strategy: Strategy, rows: Relation, table: Relation) -> None:
    sqlbuild_check_snapshot(node, table, strategy)
    found = Comparison(node, rows, table)
    found.widen_strings()
    found.settle_types(False, "Cast it in the query, or alter the snapshot's column first.")
    node.create_columns(table, found.added)
    changes = node.make_temp_relation(table)
    sql = node.snapshot_staging_table(strategy, f"select * from {rows}", table)
    node.execute(f"create temporary table {changes} as {sql}")
    columns = [*(column.quoted for column in found.batch_columns), *_meta_columns(node, strategy)]
    node.execute_main(node.snapshot_merge_sql(table, changes, columns))
    node.post_snapshot(changes)


@macro
def sqlbuild_check_snapshot(node: Scope, table: Relation, strategy: Strategy) -> None:
    present = {column.name.lower() for column in node["adapter"].get_columns_in_relation(table)}
    meta = _meta_columns(node, strategy)
    if missing := [name for name in meta if name.strip('"').lower() not in present]:
        raise ProjectError(
            f"{table} is missing the snapshot columns {', '.join(missing)}. Add them, or correct "
            "snapshot_meta_column_names and hard_deletes."
        )


def _meta_columns(node: Scope, strategy: Strategy) -> list[str]:
    names = list(node.get_snapshot_table_column_names().values())
    return names if _hard_deletes(strategy) == "new_record" else names[:-1]


def _hard_deletes(strategy: Strategy) -> str:
    legacy = "invalidate" if strategy.get("invalidate_hard_deletes") else "ignore"
    return strategy.get("hard_deletes") or legacy


@macro
def get_snapshot_table_column_names(node: Scope) -> dict[str, str]:
    chosen = node.config.get("snapshot_meta_column_names") or {}
    return {name: chosen.get(name) or name for name in SNAPSHOT_COLUMNS}


@macro
def strategy_dispatch(node: Scope, name: str) -> Any:
    package, _, short = name.rpartition(".")
    within = node.find(package) if package in node.invocation.namespace.packages else node
    if f"snapshot_{short}_strategy" not in within:
        raise ProjectError(
            f"there is no snapshot strategy {name!r}. Use 'timestamp' or 'check', or define the "
            f"macro snapshot_{short}_strategy."
        )
    return within[f"snapshot_{short}_strategy"]


def _strategy(node: Scope, updated_at: str, row_changed: str) -> Strategy:
    unique_key = node.config["unique_key"]
    parts = keys.key_parts(unique_key)
    hard_deletes = node["adapter"].get_hard_deletes_behavior(node.config)
    return {
        "unique_key": parts if len(parts) > 1 else unique_key,
        "updated_at": updated_at,
        "row_changed": row_changed,
        "scd_id": node.snapshot_hash_arguments([*parts, updated_at]),
        "invalidate_hard_deletes": hard_deletes == "invalidate",
        "hard_deletes": hard_deletes,
    }


@macro
def snapshot_timestamp_strategy(
    scope: Scope, node: Any, snapshotted_rel: str, current_rel: str, config: Any, exists: bool
) -> Strategy:
    updated_at = scope.config["updated_at"]
    valid_from = scope.get_snapshot_table_column_names()["dbt_valid_from"]
    return _strategy(
        scope, updated_at, f"{snapshotted_rel}.{valid_from} < {current_rel}.{updated_at}"
    )


@macro
def snapshot_check_strategy(
    scope: Scope, node: Any, snapshotted_rel: str, current_rel: str, config: Any, exists: bool
) -> Strategy:
    added, columns = scope.snapshot_check_all_get_existing_columns(
        node, exists, scope.config["check_cols"]
    )
    differences = [f"{snapshotted_rel}.{c} is distinct from {current_rel}.{c}" for c in columns]
    changed = "true" if added else " or ".join(differences)
    return _strategy(scope, scope.config["updated_at"] or scope.snapshot_get_time(), changed)


@macro
def snapshot_check_all_get_existing_columns(
    scope: Scope, node: Any, target_exists: bool, check_cols_config: Any
) -> tuple[bool, list[str]]:
    """Return whether a checked column is new, and the checked columns that the table has."""
    if not target_exists:
        return False, []
    chosen = "*" if check_cols_config == "all" else ", ".join(check_cols_config)
    checked = scope.get_columns_in_query(f"select {chosen} from ({node['compiled_code']}) as q")
    key = str.lower if scope.invocation.dialect.ignores_case else str
    present = {key(column.name) for column in scope["adapter"].get_columns_in_relation(scope.this)}
    shared = [quote(name) for name in checked if key(name) in present]
    return len(shared) < len(checked), shared


def _new_version(node: Scope, strategy: Strategy) -> dict[str, str]:
    """Return the snapshot columns of a row that has just become current, as expressions."""
    at = strategy["updated_at"]
    open_end = f"case when false then {at} else {node.config['dbt_valid_to_current'] or 'null'} end"
    values = [strategy["scd_id"], at, at, open_end, "'False'"]
    return dict(zip(_meta_columns(node, strategy), values, strict=False))


@dispatched
def build_snapshot_table(node: Scope, strategy: Strategy, sql: str) -> str:
    meta = ",\n  ".join(
        f"{value} as {name}" for name, value in _new_version(node, strategy).items()
    )
    return f"select *,\n  {meta}\nfrom ({sql}) as snapshot_query"


@dispatched
def snapshot_staging_table(
    node: Scope, strategy: Strategy, source_sql: str, target_relation: Relation
) -> Any:
    return node.sqlbuild_snapshot_changes(
        source_sql=source_sql,
        table=target_relation,
        columns=[quote(name) for name in node.get_columns_in_query(source_sql)],
        keys=as_list(strategy["unique_key"]),
        row_changed=strategy["row_changed"],
        new_version=_new_version(node, strategy),
        hard_deletes=_hard_deletes(strategy),
    )


@dispatched
def post_snapshot(node: Scope, staging_relation: Relation) -> str:
    node.execute(f"drop table if exists {staging_relation}")
    return ""
