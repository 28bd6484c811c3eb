"""Built-ins that ours never call, but that projects' own materializations do."""

from typing import Any

from airflow_sqlbuild.builtins.registry import dispatched, macro
from airflow_sqlbuild.builtins.schema_changes import Comparison, ddl_type
from airflow_sqlbuild.templating.scope import Scope
from airflow_sqlbuild.warehouses.column import Column
from airflow_sqlbuild.warehouses.relation import Relation
from airflow_sqlbuild.warehouses.sqltext import literal


@macro
def diff_columns(node: Scope, source_columns: list[Column], target_columns: list[Column]) -> Any:
    present = {column.name for column in target_columns}
    return [column for column in source_columns if column.name not in present]


@dispatched
def diff_column_data_types(
    node: Scope, source_columns: list[Column], target_columns: list[Column]
) -> list[dict[str, str]]:
    before = {column.name: column for column in target_columns}
    return [
        {"column_name": now.name, "new_type": ddl_type(now)}
        for now in source_columns
        if (was := before.get(now.name))
        and ddl_type(was) != ddl_type(now)
        and not now.can_expand_to(was)
    ]


@macro
def check_for_schema_changes(
    node: Scope, source_relation: Relation, target_relation: Relation
) -> dict[str, Any]:
    found = Comparison(node, source_relation, target_relation)
    retyped = node.diff_column_data_types(found.batch_columns, found.table_columns)
    return {
        "schema_changed": bool(found.added or found.removed or retyped),
        "source_columns": found.batch_columns,
        "target_columns": found.table_columns,
        "source_not_in_target": found.added,
        "target_not_in_source": found.removed,
        "new_target_types": retyped,
    }


@dispatched
def sync_column_schemas(
    node: Scope, on_schema_change: str, target_relation: Relation, schema_changes_dict: Any
) -> str:
    changes, syncs = schema_changes_dict, on_schema_change == "sync_all_columns"
    if syncs or on_schema_change == "append_new_columns":
        removed = changes["target_not_in_source"] if syncs else []
        added = changes["source_not_in_target"]
        node.alter_relation_add_remove_columns(target_relation, added, removed)
    for change in changes["new_target_types"] if syncs else ():
        node.alter_column_type(target_relation, change["column_name"], change["new_type"])
    return ""


@macro
def build_snapshot_staging_table(
    node: Scope, strategy: Any, sql: str, target_relation: Relation
) -> Any:
    node.warehouse.begin()
    # Our query of changes reads each of the snapshot's columns from its history too.
    rows, changes = (node.make_temp_relation(target_relation) for _ in range(2))
    node.execute(f"create temporary table {rows} as {node.get_empty_subquery_sql(sql)}")
    node.create_columns(target_relation, Comparison(node, rows, target_relation).added)
    query = node.snapshot_staging_table(strategy, sql, target_relation)
    node.execute(f"create temporary table {changes} as {query}")
    return changes


@macro
def check_time_data_types(node: Scope, sql: str) -> str:
    """In dbt this can only warn."""
    return ""


@dispatched
def get_create_sql(node: Scope, relation: Relation, sql: str) -> Any:
    if relation.is_materialized_view:
        return node.get_create_materialized_view_as_sql(relation, sql)
    if relation.is_view:
        return node.get_create_view_as_sql(relation, sql)
    return node.get_create_table_as_sql(False, relation, sql)


@dispatched
def drop_table(node: Scope, relation: Relation) -> Any:
    return node.get_drop_sql(relation.incorporate(type="table"))


@dispatched
def drop_view(node: Scope, relation: Relation) -> Any:
    return node.get_drop_sql(relation.incorporate(type="view"))


@dispatched
def drop_materialized_view(node: Scope, relation: Relation) -> Any:
    return node.get_drop_sql(relation.incorporate(type="materialized_view"))


@dispatched
def get_csv_sql(node: Scope, create_or_truncate_sql: str, insert_sql: str) -> str:
    return f"{create_or_truncate_sql};\n{insert_sql}"


@dispatched
def call_dcl_statements(node: Scope, dcl_statement_list: list[str]) -> Any:
    return node.statement("grants", caller=lambda: ";\n".join(dcl_statement_list))


@dispatched
def support_multiple_grantees_per_dcl_statement(node: Scope) -> bool:
    return True


@macro
def postgres_escape_comment(node: Scope, comment: str) -> str:
    return literal(comment)
