"""Model contracts and constraints."""

import re
from typing import Any

from airflow_sqlbuild.builtins.lifecycle import KEY_CONSTRAINTS
from airflow_sqlbuild.builtins.registry import dispatched, macro
from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.templating.scope import Scope
from airflow_sqlbuild.warehouses.sqltext import quote


def spelt_name(name: str, quoted: Any = False) -> str:
    """Names from YAML go unquoted, as in dbt, unless asked or unless they couldn't."""
    is_plain = re.fullmatch(r'[^\W\d][\w$]*|"[^"]+"', name)
    return name if is_plain and not quoted else quote(name)


def _declared_type(node: Scope, column: dict[str, Any]) -> str:
    if not column.get("data_type"):
        raise ProjectError(
            f"the contract gives no data_type for the column {column['name']!r}. Add one."
        )
    aliased = node.config["contract"].get("alias_types", True)
    translate = node.invocation.dialect.column.translate_type if aliased else str
    return str(translate(column["data_type"]))


@dispatched
def get_empty_schema_sql(node: Scope, columns: dict[str, Any]) -> str:
    return "select " + ", ".join(
        f"cast(null as {_declared_type(node, c)}) as {spelt_name(c['name'], c.get('quote'))}"
        for c in columns.values()
    )


@dispatched
def get_assert_columns_equivalent(node: Scope, sql: str) -> Any:
    return node.assert_columns_equivalent(sql)


@macro
def assert_columns_equivalent(node: Scope, sql: str) -> str:
    if not node.record.columns:
        raise ProjectError("the contract is enforced but lists no columns. Add them in YAML.")

    def types(query: str, header: str | None = None) -> dict[str, str]:
        return {c.name: c.dtype for c in node.get_column_schema_from_query(query, header)}

    actual = types(sql, node.config.get("sql_header"))
    declared = types(node.get_empty_schema_sql(node.record.columns))
    faults = []
    for name in {**declared, **actual}:
        if name not in actual:
            faults.append(f"{name} ({declared[name]}): missing in definition")
        elif name not in declared:
            faults.append(f"{name} ({actual[name]}): missing in contract")
        elif actual[name] != declared[name]:
            faults.append(f"{name}: data type mismatch, {actual[name]} for {declared[name]}")
    if faults:
        listed = "".join(f"\n  {fault}" for fault in faults)
        raise ProjectError(f"the model breaks its contract. Change the SQL or the YAML:{listed}")
    return ""


@dispatched
def get_table_columns_and_constraints(node: Scope) -> Any:
    return node.table_columns_and_constraints()


@macro
def table_columns_and_constraints(node: Scope) -> str:
    columns = node.sqlbuild_column_definitions(node.record.columns)
    constraints = node.sqlbuild_table_constraints(node.record.properties.get("constraints", []))
    return "(\n  " + ",\n  ".join([*columns, *constraints]) + "\n)"


@macro
def sqlbuild_column_names(node: Scope) -> str:
    return ", ".join(spelt_name(c["name"], c.get("quote")) for c in node.record.columns.values())


@macro
def sqlbuild_column_definitions(
    node: Scope, columns: dict[str, Any], constrained: bool = True
) -> list[str]:
    return [
        " ".join(
            [
                spelt_name(column["name"], column.get("quote")),
                _declared_type(node, column),
                *(_constraint(node, each) for each in column["constraints"] if constrained),
            ]
        )
        for column in columns.values()
    ]


@macro
def sqlbuild_table_constraints(node: Scope, constraints: list[dict[str, Any]]) -> list[str]:
    return [_constraint(node, each) for each in constraints if each["type"] != "not_null"]


def _constraint(node: Scope, constraint: dict[str, Any]) -> str:
    kind, expression = constraint["type"], constraint.get("expression") or ""
    columns = f"({', '.join(constraint['columns'])})" if constraint.get("columns") else ""
    words = []
    if constraint.get("name") and kind != "not_null":
        suffix = node.constraint_suffix if kind in KEY_CONSTRAINTS else ""
        words.append(f"constraint {constraint['name']}{suffix}")
    if kind == "check":
        words.append(f"check ({expression})")
    elif kind == "foreign_key":
        if to := constraint.get("to"):
            parent = node.render(f"{{{{ {to} }}}}", native=True)
            names = ", ".join(constraint.get("to_columns") or [])
            expression = parent.render() + (f" ({names})" if names else "")
        words += [columns and f"foreign key {columns}", "references", expression]
    elif kind == "custom":
        words.append(expression)
    else:
        words += [kind.replace("_", " "), columns, expression]
    return " ".join(filter(None, words))
