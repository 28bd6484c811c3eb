"""The materializations that simply hold a query: view, table, materialized view and function."""

from typing import Any

from airflow_sqlbuild.builtins.lifecycle import Build, lifecycle
from airflow_sqlbuild.builtins.python_models import model_query
from airflow_sqlbuild.builtins.registry import macro, materialization
from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.manifest.values import as_list
from airflow_sqlbuild.templating.scope import Scope
from airflow_sqlbuild.warehouses.relation import Relation


@materialization("view")
def view(node: Scope) -> None:
    with lifecycle(node, "view") as build:
        build.replace_with_query(node.sql)


@materialization("table")
def table(node: Scope) -> None:
    with lifecycle(node, "table") as build:
        build.replace_with_query(model_query(node))


@materialization("function")
def function(node: Scope) -> None:
    with lifecycle(node, "function") as build:
        node.execute_main(node.scalar_function_sql(build.relation))


@materialization("materialized_view")
def materialized_view(node: Scope) -> None:
    with lifecycle(node, "materialized_view") as build:
        existing = build.existing
        is_new = not existing or not existing.is_materialized_view or node.should_full_refresh()
        # A refresh happens in place, where a gate could not keep it from readers.
        if is_new or node.gate:
            grants = [] if is_new else node.warehouse.grants(build.relation)
            create = node.get_create_materialized_view_as_sql
            build.replace(lambda stage: node.execute_main(create(stage, node.sql)))
            for grant in grants:  # which a refresh would have kept
                node.execute(grant)
        else:
            _update_indexes(node, build)
            node.execute_main(node.refresh_materialized_view(build.relation))


def _update_indexes(node: Scope, build: Build) -> None:
    def identity(columns: list[str], unique: Any, method: str | None) -> tuple[Any, ...]:
        names = frozenset(column.strip(' "').lower() for column in columns)
        return names, bool(unique), method or "btree"

    rows = node.execute(node.get_show_indexes_sql(build.relation)).rows
    present = {identity(on.split(","), unique, method): name for name, method, unique, on in rows}
    wanted = {
        identity(as_list(index["columns"]), index.get("unique"), index.get("type")): index
        for index in node.config.get("indexes") or []
    }
    if present.keys() == wanted.keys():
        return
    choice = node.config["on_configuration_change"]
    found = f"the indexes of {build.relation} changed, and on_configuration_change is {choice!r}"
    if choice == "fail":
        raise ProjectError(f"{found}. Run it with a full refresh.")
    if choice == "continue":
        node.invocation.warn(f"{found}, so they stay as they are.")
        return
    for key in present.keys() - wanted.keys():
        node.execute(node.get_drop_index_sql(build.relation, present[key]))
    for key in wanted.keys() - present.keys():
        node.execute(node.get_create_index_sql(build.relation, wanted[key]))


@macro
def create_table_as(
    node: Scope, temporary: bool, relation: Relation, compiled_code: str, language: str = "sql"
) -> Any:
    if language != "sql":
        raise ProjectError("Python models can only be tables, incrementals or external files.")
    return node["adapter"].dispatch("create_table_as", "dbt")(temporary, relation, compiled_code)
