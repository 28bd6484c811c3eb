"""The names that nodes get in the warehouse."""

from typing import Any

from airflow_sqlbuild.builtins.registry import dispatched, macro
from airflow_sqlbuild.templating.scope import Scope


@dispatched
def generate_database_name(scope: Scope, custom_database_name: Any = None, node: Any = None) -> Any:
    return custom_database_name or scope.invocation.database


@dispatched
def generate_schema_name(scope: Scope, custom_schema_name: Any = None, node: Any = None) -> str:
    default = scope.invocation.inputs.target.schema
    return default if custom_schema_name is None else f"{default}_{str(custom_schema_name).strip()}"


@macro
def generate_schema_name_for_env(scope: Scope, custom_schema_name: Any, node: Any = None) -> str:
    target = scope.invocation.inputs.target
    in_production = target.name == "prod" and custom_schema_name is not None
    return str(custom_schema_name).strip() if in_production else target.schema


@dispatched
def generate_alias_name(scope: Scope, custom_alias_name: Any = None, node: Any = None) -> str:
    if custom_alias_name:
        return str(custom_alias_name).strip()
    if (version := node.get("version")) is not None:
        return f"{node['name']}_v{str(version).replace('.', '_')}"
    return str(node["name"])


@dispatched
def generate_latest_version_pointer_alias(
    scope: Scope, custom_alias_name: Any = None, node: Any = None
) -> str:
    return str(custom_alias_name or node["name"]).strip()
