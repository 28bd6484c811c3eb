"""The SQL that writes a batch of rows into an incremental table."""

import re
from typing import Any

from airflow_sqlbuild.builtins.keys import key_parts, matching
from airflow_sqlbuild.builtins.registry import dispatched, macro
from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.manifest.values import as_list
from airflow_sqlbuild.templating.scope import Scope
from airflow_sqlbuild.warehouses.column import Column
from airflow_sqlbuild.warehouses.relation import Relation

Arguments = dict[str, Any]
# Users' predicates name the two sides by these aliases.
OLD, NEW = "DBT_INTERNAL_DEST", "DBT_INTERNAL_SOURCE"


@macro
def sqlbuild_strategy(node: Scope, strategy: str | None) -> Any:
    return getattr(node, strategy_macro(strategy))


def strategy_macro(strategy: str | None) -> str:
    return f"get_incremental_{(strategy or 'default').replace('+', '_')}_sql"


def _unpacked(arguments: Arguments) -> list[Any]:
    keys = ("target_relation", "temp_relation", "unique_key", "dest_columns")
    return [arguments[key] for key in (*keys, "incremental_predicates")]


@dispatched
def get_incremental_default_sql(node: Scope, arg_dict: Arguments) -> Any:
    if arg_dict["unique_key"]:
        return node.get_incremental_delete_insert_sql(arg_dict)
    return node.get_incremental_append_sql(arg_dict)


@dispatched
def get_incremental_append_sql(node: Scope, arg_dict: Arguments) -> Any:
    target, source, _, columns, _ = _unpacked(arg_dict)
    return node.get_insert_into_sql(target, source, columns)


@dispatched
def get_incremental_delete_insert_sql(node: Scope, arg_dict: Arguments) -> Any:
    return node.get_delete_insert_merge_sql(*_unpacked(arg_dict))


@dispatched
def get_incremental_merge_sql(node: Scope, arg_dict: Arguments) -> Any:
    return node.get_merge_sql(*_unpacked(arg_dict))


@dispatched
def get_incremental_microbatch_sql(node: Scope, arg_dict: Arguments) -> str:
    target, source, unique_key, columns, predicates = _unpacked(arg_dict)
    conditions = " and ".join([window_condition(node), *_conditions(predicates)])
    # With a key, a row that has moved into this window also leaves the one it was in.
    write = node.get_delete_insert_merge_sql(target, source, unique_key, columns, predicates)
    return f"delete from {target} as {OLD} where {conditions};\n{write}"


def window_condition(node: Scope) -> str:
    batch, column = node["model"]["batch"], node.config["event_time"]
    return f"{column} >= '{batch['event_time_start']}' and {column} < '{batch['event_time_end']}'"


def _conditions(predicates: Any) -> list[str]:
    # dbt's DuckDB adapter calls the table by another alias.
    return [f"({re.sub('(?i)DBT_INCREMENTAL_TARGET', OLD, each)})" for each in as_list(predicates)]


@macro
def get_insert_into_sql(
    node: Scope, target_relation: Relation, temp_relation: Relation, dest_columns: list[Column]
) -> str:
    names = node.get_quoted_csv(column.name for column in dest_columns)
    return f"insert into {target_relation} ({names})\nselect {names} from {temp_relation}"


@dispatched
def get_delete_insert_merge_sql(
    node: Scope,
    target: Relation,
    source: Relation,
    unique_key: Any,
    dest_columns: list[Column],
    incremental_predicates: Any = None,
) -> str:
    insert = str(node.get_insert_into_sql(target, source, dest_columns))
    if not (parts := key_parts(unique_key)):
        return insert
    # Parts may be expressions, which can't be qualified. Renaming them on the batch's side
    # leaves the bare names to mean the table's columns.
    renamed = ", ".join(f"{part} as _sqlbuild_key_{n}" for n, part in enumerate(parts))
    same = " and ".join(
        matching(node, part, f"({part})", f"_sqlbuild_key_{n}", dest_columns)
        for n, part in enumerate(parts)
    )
    in_batch = f"exists (select 1 from (select {renamed} from {source}) as batch_keys where {same})"
    conditions = "\n  and ".join([in_batch, *_conditions(incremental_predicates)])
    return f"delete from {target} as {OLD}\nwhere {conditions};\n{insert}"


@dispatched
def get_merge_update_columns(
    node: Scope, merge_update_columns: Any, merge_exclude_columns: Any, dest_columns: list[Column]
) -> list[str]:
    if merge_update_columns and merge_exclude_columns:
        raise ProjectError("merge_update_columns and merge_exclude_columns are both set. Keep one.")
    excluded = {name.lower() for name in as_list(merge_exclude_columns)}
    others = [column.quoted for column in dest_columns if column.name.lower() not in excluded]
    return as_list(merge_update_columns) or others


@dispatched
def get_merge_sql(
    node: Scope,
    target: Relation,
    source: Relation,
    unique_key: Any,
    dest_columns: list[Column],
    incremental_predicates: Any = None,
) -> str:
    config = node.config
    parts = key_parts(config.get("merge_on_using_columns") or unique_key)
    same = [matching(node, p, f"{OLD}.{p}", f"{NEW}.{p}", dest_columns) for p in parts]
    on = " and ".join([*(same or ["false"]), *_conditions(incremental_predicates)])
    updated = node.get_merge_update_columns(
        config.get("merge_update_columns"), config.get("merge_exclude_columns"), dest_columns
    )
    custom = config.get("merge_update_set_expressions") or {}
    copied = {name: f"{NEW}.{name}" for name in updated if name.strip('"') not in custom}
    changes = ", ".join(f"{name} = {value}" for name, value in (copied | custom).items())
    only = {
        action: "".join(f" and {c}" for c in _conditions(config.get(f"merge_{action}_condition")))
        for action in ("update", "insert")
    }
    names = [column.quoted for column in dest_columns]
    return (
        f"merge into {target} as {OLD}\nusing {source} as {NEW} on {on}\n"
        + (f"when matched{only['update']} then update set {changes}\n" if parts else "")
        + f"when not matched{only['insert']} then insert ({', '.join(names)})\n"
        + f"values ({', '.join(f'{NEW}.{name}' for name in names)})"
    )
