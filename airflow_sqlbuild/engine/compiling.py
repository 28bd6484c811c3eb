"""From a node's Jinja to its SQL."""

import json
from difflib import get_close_matches

from airflow_sqlbuild.builtins.tests import generic_test_arguments
from airflow_sqlbuild.errors import ProjectError, SqlBuildError, TransientError, WarehouseError
from airflow_sqlbuild.manifest.nodes import Node
from airflow_sqlbuild.templating.environment import located
from airflow_sqlbuild.templating.invocation import Invocation
from airflow_sqlbuild.templating.references import cte_relation
from airflow_sqlbuild.templating.scope import Scope
from airflow_sqlbuild.warehouses.base import Connect
from airflow_sqlbuild.warehouses.relation import Relation
from airflow_sqlbuild.warehouses.sqltext import (
    with_ctes,
    without_final_semicolon,
    without_spare_aliases,
)


def open_scope(invocation: Invocation, node: Node, connect: Connect) -> Scope:
    if node.error:
        raise ProjectError(node.error)
    scope = Scope(invocation, node, connect)
    settings = invocation.root.query_comment
    if settings is None:
        text = json.dumps({"app": "airflow-sqlbuild", "node_id": node.unique_id})
    else:
        commenter = Scope(invocation, node, connect)
        commenter.values.update(node=commenter["model"], connection_name=node.unique_id)
        text = commenter.render(settings.get("comment") or "").strip()
    if text:
        comment = "/* " + text.replace("*/", "* /").replace("/*", "/ *") + " */"
        is_after = settings and settings.get("append")
        scope.comment = ("", f"\n{comment}") if is_after else (f"{comment}\n", "")
    return scope


def ensure_schema(scope: Scope, relation: Relation) -> None:
    schema, invocation = relation.without_identifier(), scope.invocation
    if schema not in invocation.ensured_schemas:
        name = str(schema.schema) if schema.quote_policy.schema else str(schema.schema).lower()
        # Looked up first, since creating even a schema that exists takes a privilege.
        if name not in scope.warehouse.schemas(schema.database):
            scope["adapter"].create_schema(schema)
        invocation.ensured_schemas.add(schema)


def compile_node(scope: Scope, ctes: dict[str, str] | None = None) -> str:
    """Render the node, put its ephemeral parents in front, and hand the SQL to its scope."""
    node, ctes = scope.record, dict(ctes or {})
    sql = node.raw_code
    if node.properties.get("language") != "python":
        sql = _rendered(scope, ctes)
        sql = with_ctes(sql, ctes)
    scope.values.update(sql=sql, compiled_code=sql)
    scope["model"].update(compiled=True, compiled_code=sql, compiled_sql=sql)
    return sql


def _rendered(scope: Scope, ctes: dict[str, str]) -> str:
    node = scope.record
    scope.reads_no_rows = bool(scope.invocation.inputs.flags.get("EMPTY"))
    if "test_metadata" in node.properties:
        scope.values["_dbt_generic_test_kwargs"] = generic_test_arguments(scope)
    sql = without_spare_aliases(without_final_semicolon(scope.render(node.raw_code)))
    # Hooks that follow must see whole relations.
    scope.reads_no_rows, scope.window = False, None
    for unique_id in scope.ephemerals:
        parent = scope.invocation.node(unique_id)
        name = cte_relation(parent.alias).render()
        if parent.error:
            raise ProjectError(parent.error)
        if name not in ctes:
            body = _rendered(Scope(scope.invocation, parent, scope.connect), ctes)
            ctes[name] = body
    return sql


def explained(error: Exception, node: Node) -> SqlBuildError:
    """Point a failure at the node's file and, for an SQL error, at the line that it came from."""
    found = located(error)
    if found.message == node.error:
        return found  # it already says where
    sql_line = found.sql_line if isinstance(found, WarehouseError) else None
    if isinstance(found, WarehouseError) and not isinstance(found, TransientError):
        found.message = f"{found.message.rstrip('.')}. {found.remedy}"
        found.calls[:0] = [f"in: {sql_line.strip()[:300]}"] if sql_line else []
    line = node.line if node.resource_type != "seed" else None
    if sql_line:
        lines = [text.strip() for text in node.raw_code.split("\n")]
        for match in get_close_matches(sql_line.strip(" ."), lines, n=1, cutoff=0.4):
            line = node.line + lines.index(match)
    return found.at(node.file, line)
