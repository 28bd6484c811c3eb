"""Finding, naming, describing and dropping relations."""

from typing import Any
from uuid import uuid4

from airflow_sqlbuild.builtins.registry import dispatched, macro
from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.templating.results import as_table
from airflow_sqlbuild.templating.scope import Scope
from airflow_sqlbuild.warehouses.column import Column
from airflow_sqlbuild.warehouses.relation import Relation


def check_name_length(node: Scope, *names: str | None) -> None:
    limit = node.invocation.dialect.max_name_bytes
    for name in names:
        if limit and name and len(name.encode()) > limit:
            raise ProjectError(
                f"the name {name!r} is longer than {limit} bytes, so the warehouse would cut it. "
                "Shorten it, or set an alias."
            )


def _suffixed(node: Scope, relation: Relation, suffix: str) -> Relation:
    name = str(relation.identifier).encode()
    if limit := node.invocation.dialect.max_name_bytes:
        name = name[: limit - len(suffix.encode())]
    return relation.replace_path(
        identifier=name.decode(errors="ignore") + suffix, external=None, row_filter=None
    )


@dispatched
def make_intermediate_relation(
    node: Scope, base_relation: Relation, suffix: str = "__dbt_tmp"
) -> Relation:
    return _suffixed(node, base_relation, suffix)


@dispatched
def make_temp_relation(node: Scope, base_relation: Relation, suffix: str = "__dbt_tmp") -> Relation:
    named = _suffixed(node, base_relation, suffix + uuid4().hex[:12])
    return named.replace_path(database=None, schema=None)


@dispatched
def make_backup_relation(
    node: Scope, base_relation: Relation, backup_relation_type: str, suffix: str = "__dbt_backup"
) -> Relation:
    return _suffixed(node, base_relation, suffix).incorporate(type=backup_relation_type)


@macro
def load_cached_relation(node: Scope, relation: Relation) -> Relation | None:
    if node.capture or not relation.identifier:
        return None
    return next(iter(node.warehouse.relations(relation)), None)


@macro
def load_relation(node: Scope, relation: Relation) -> Any:
    return node.load_cached_relation(relation)


@dispatched
def get_or_create_relation(
    node: Scope, database: str, schema: str, identifier: str, type: str
) -> tuple[bool, Relation]:
    existing = node["adapter"].get_relation(database, schema, identifier)
    return bool(existing), existing or Relation(database, schema, identifier, type)


@dispatched
def get_columns_in_relation(node: Scope, relation: Relation) -> list[Column]:
    if node.capture:
        return []
    if not isinstance(relation, Relation):
        raise ProjectError(f"expected a relation, such as ref('orders'), but got {relation!r}.")
    return node.warehouse.columns(relation)


@macro
def get_column_schema_from_query(
    node: Scope, select_sql: str, select_sql_header: str | None = None
) -> Any:
    if select_sql_header and not node.capture:
        node.execute(select_sql_header)
    return node["adapter"].get_column_schema_from_query(select_sql)


@dispatched
def get_columns_in_query(node: Scope, select_sql: str) -> list[str]:
    return [column.name for column in node.get_column_schema_from_query(select_sql)]


@macro
def sql_convert_columns_in_relation(node: Scope, table: Any) -> list[Column]:
    return [node.invocation.dialect.column(*row) for row in table]


@macro
def get_quoted_csv(node: Scope, column_names: Any) -> str:
    return ", ".join(node["adapter"].quote(name) for name in column_names)


@dispatched
def create_schema(node: Scope, relation: Relation) -> str:
    if not node.capture:
        check_name_length(node, relation.schema)
        node.warehouse.create_alone(f"create schema if not exists {_schema_name(node, relation)}")
    return ""


@dispatched
def drop_schema(node: Scope, relation: Relation) -> Any:
    sql = f"drop schema if exists {_schema_name(node, relation)} cascade"
    return node.statement("drop_schema", caller=lambda: sql)


def _schema_name(node: Scope, relation: Relation) -> Relation:
    return relation.without_identifier().include(node.invocation.dialect.reaches_other_databases)


@dispatched
def list_schemas(node: Scope, database: str) -> Any:
    return as_table(["schema_name"], [(name,) for name in node["adapter"].list_schemas(database)])


@dispatched
def check_schema_exists(node: Scope, information_schema: Relation, schema: str) -> Any:
    exists = node["adapter"].check_schema_exists(information_schema.database, schema)
    return as_table(["count"], [(int(exists),)])


@dispatched
def list_relations_without_caching(node: Scope, schema_relation: Relation) -> Any:
    found = node["adapter"].list_relations_without_caching(schema_relation)
    rows = [(r.database, r.identifier, r.schema, r.type) for r in found]
    return as_table(["database", "name", "schema", "type"], rows)
