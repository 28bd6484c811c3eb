"""Grants, comments and indexes."""

from typing import Any
from uuid import uuid4

from airflow_sqlbuild.builtins.contracts import spelt_name
from airflow_sqlbuild.builtins.registry import dispatched, macro
from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.manifest.values import as_list
from airflow_sqlbuild.templating.scope import Scope
from airflow_sqlbuild.warehouses.relation import Relation
from airflow_sqlbuild.warehouses.sqltext import literal


@dispatched
def copy_grants(node: Scope) -> bool:
    return False


@macro
def should_revoke(node: Scope, existing_relation: Any, full_refresh_mode: bool = True) -> bool:
    return bool(existing_relation and (not full_refresh_mode or node.copy_grants()))


@dispatched
def apply_grants(
    node: Scope, relation: Relation, grant_config: dict[str, list[str]], should_revoke: bool = True
) -> str:
    if not grant_config:
        return ""
    if not node.invocation.dialect.has_grants:
        log.warning("This warehouse has no grants, so those of %s are ignored.", relation)
        return ""
    held: dict[str, list[str]] = {}
    for grantee, privilege in node.execute(node.get_show_grant_sql(relation)).rows:
        held.setdefault(privilege.lower(), []).append(grantee)
    wanted = {privilege.lower(): as_list(roles) for privilege, roles in grant_config.items()}
    for privilege, roles in held.items() if should_revoke else ():
        kept = {role.strip('"').lower() for role in wanted.get(privilege, [])}
        if extra := [role for role in roles if role.lower() not in kept]:
            quoted = [spelt_name(role, not role.islower()) for role in extra]
            node.execute(node.get_revoke_sql(relation, privilege, quoted))
    for privilege, roles in wanted.items():
        if missing := [role for role in roles if role not in held.get(privilege, [])]:
            node.execute(node.get_grant_sql(relation, privilege, missing))
    return ""


def _grantees(grantees: list[str]) -> str:
    return ", ".join(spelt_name(grantee.removeprefix("group ")) for grantee in grantees)


@dispatched
def get_grant_sql(node: Scope, relation: Relation, privilege: str, grantees: list[str]) -> str:
    return f"grant {privilege} on {relation.render()} to {_grantees(grantees)}"


@dispatched
def get_revoke_sql(node: Scope, relation: Relation, privilege: str, grantees: list[str]) -> str:
    return f"revoke {privilege} on {relation.render()} from {_grantees(grantees)}"


@dispatched
def persist_docs(
    node: Scope, relation: Relation, model: Any, for_relation: bool = True, for_columns: bool = True
) -> str:
    wanted = node.config.get("persist_docs") or {}
    if for_relation and wanted.get("relation") and model["description"]:
        node.execute(node.alter_relation_comment(relation, model["description"]))
    if for_columns and wanted.get("columns") and model["columns"]:
        node.execute(node.alter_column_comment(relation, model["columns"]))
    return ""


@dispatched
def alter_relation_comment(node: Scope, relation: Relation, relation_comment: str) -> str:
    kind = (relation.type or "table").replace("_", " ")
    return f"comment on {kind} {relation} is {literal(relation_comment)}"


@dispatched
def alter_column_comment(node: Scope, relation: Relation, column_dict: dict[str, Any]) -> str:
    columns = node["adapter"].get_columns_in_relation(relation)
    exact, folded = {c.name: c for c in columns}, {c.name.lower(): c for c in columns}
    statements = []
    for name, documented in column_dict.items():
        if column := exact.get(name) or (not documented.get("quote") and folded.get(name.lower())):
            text = literal(documented["description"])
            statements.append(f"comment on column {relation}.{column.quoted} is {text}")
        else:
            log.warning("The column %r is documented, but %s doesn't have it.", name, relation)
    return ";\n".join(statements)


@dispatched
def create_indexes(node: Scope, relation: Relation) -> str:
    for index in node.config.get("indexes") or []:
        if sql := node.get_create_index_sql(relation, index):
            node.execute(sql)
    return ""


@dispatched
def get_create_index_sql(node: Scope, relation: Relation, index_dict: Any) -> str:
    columns = index_dict.get("columns") if isinstance(index_dict, dict) else None
    if not isinstance(columns, list) or not isinstance(index_dict.get("unique", False), bool):
        raise ProjectError(
            f"the index {index_dict!r} is not valid. Write it like "
            "{'columns': ['id'], 'unique': true, 'type': 'btree'}."
        )
    unique = "unique " if index_dict.get("unique") else ""
    has_methods = node.invocation.dialect.has_index_methods
    method = f" using {index_dict['type']}" if index_dict.get("type") and has_methods else ""
    return f'create {unique}index "{uuid4().hex}" on {relation}{method} ({", ".join(columns)})'
