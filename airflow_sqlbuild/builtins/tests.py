"""Running a data test, and measuring a source's freshness."""

import re
from typing import Any

from airflow_sqlbuild.builtins.lifecycle import replace_relation
from airflow_sqlbuild.builtins.registry import dispatched, materialization
from airflow_sqlbuild.builtins.relations import check_name_length
from airflow_sqlbuild.templating.scope import Scope
from airflow_sqlbuild.warehouses.relation import Relation

_BARE_CALL = re.compile(r"\s*(env_var|ref|var|source|doc)\s*\(.+\)\s*", re.S)


def generic_test_arguments(node: Scope, skip: str = "") -> dict[str, Any]:
    """Render a generic test's YAML arguments. A bare `ref('x')` counts as Jinja."""

    def rendered(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: rendered(item) for key, item in value.items()}
        if isinstance(value, list):
            return [rendered(item) for item in value]
        if not isinstance(value, str):
            return value
        return node.render(f"{{{{ {value} }}}}" if _BARE_CALL.fullmatch(value) else value, True)

    given = node.record.properties["test_metadata"]["kwargs"]
    return {k: v if k == "column_name" else rendered(v) for k, v in given.items() if k != skip}


@materialization("test")
def test(node: Scope) -> None:
    config = node.config
    sql = node.get_limit_subquery_sql(node.sql, config["limit"])
    if node.should_store_failures():
        sql = f"select * from {_store(node, sql)}"
    query = node.get_test_sql(sql, config["fail_calc"], config["warn_if"], config["error_if"], None)
    node.statement("main", fetch_result=True, auto_begin=False, caller=lambda: query)


def _store(node: Scope, sql: str) -> Relation:
    relation = node.this.incorporate(type=node.config["store_failures_as"] or "table")
    check_name_length(node, relation.identifier)

    def create(stage: Relation) -> None:
        as_view = relation.is_view and node.get_create_view_as_sql(stage, sql)
        node.execute(as_view or node.get_create_table_as_sql(False, stage, sql))

    node.warehouse.begin()
    replace_relation(node, relation, node.load_cached_relation(relation), create)
    node.warehouse.commit()
    return relation


@dispatched
def get_where_subquery(node: Scope, relation: Relation) -> Any:
    where = node["config"].get("where")
    return f"(select * from {relation} where {where}) dbt_subquery" if where else relation


@dispatched
def get_limit_subquery_sql(node: Scope, sql: str, limit: int | None) -> str:
    return sql if limit is None else f"select * from (\n{sql}\n) as limited limit {limit}"


@dispatched
def get_test_sql(
    node: Scope, main_sql: str, fail_calc: str, warn_if: str, error_if: str, limit: int | None
) -> str:
    return (
        f"select {fail_calc} as failures,\n"
        f"  {fail_calc} {warn_if} as should_warn,\n"
        f"  {fail_calc} {error_if} as should_error\n"
        f"from (\n{node.get_limit_subquery_sql(main_sql, limit)}\n) dbt_internal_test"
    )


@dispatched
def collect_freshness(node: Scope, source: Relation, loaded_at_field: str, filter: Any) -> Any:
    query = f"select max({loaded_at_field}) from {source}" + (f" where {filter}" if filter else "")
    return _freshness(node, "collect_freshness", query)


@dispatched
def collect_freshness_custom_sql(node: Scope, source: Relation, loaded_at_query: str) -> Any:
    return _freshness(node, "collect_freshness_custom_sql", loaded_at_query)


def _freshness(node: Scope, name: str, query: str) -> Any:
    sql = f"select (\n{query}\n) as max_loaded_at, {node.current_timestamp()} as snapshotted_at"
    node.statement(name, fetch_result=True, auto_begin=False, caller=lambda: sql)
    return node.results[name]
