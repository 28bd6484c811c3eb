"""The `dbt` macro namespace: materializations, generic tests and cross-database SQL.

Python decides and Jinja spells SQL. Both call each other by macro name, through the node's
scope, so that a project's override of any of those names takes effect.
"""

from functools import cache
from importlib import import_module
from pathlib import Path

from airflow_sqlbuild.builtins.registry import REGISTERED, dispatcher
from airflow_sqlbuild.manifest.nodes import Macro
from airflow_sqlbuild.templating.blocks import as_jinja_macro, find_macros
from airflow_sqlbuild.templating.environment import BUILT_IN, template
from airflow_sqlbuild.templating.namespace import Definition
from airflow_sqlbuild.warehouses.base import Dialect

_MODULES = (
    *("contracts", "external", "for_materializations", "incremental", "metadata", "naming"),
    *("relations", "schema_changes", "seeds.loading", "snapshot", "statements", "strategies"),
    *("tables", "tests"),
)


@cache
def library(dialect: Dialect) -> dict[str, Definition]:
    for name in _MODULES:
        import_module(f"{__name__}.{name}")
    macros: dict[str, Definition] = dict(REGISTERED)
    for path in (*sorted(Path(__file__).with_name("sql").glob("*.sql")), dialect.macros):
        found = find_macros(path.read_text("utf-8"), "dbt", f"macros/{path.name}", BUILT_IN)
        macros.update((macro.name, macro) for macro in found)
    for full_name, default in list(macros.items()):
        if full_name.startswith("default__"):
            name = full_name.removeprefix("default__")
            macros.setdefault(name, dispatcher(name, default))
            macros.setdefault(f"{dialect.name}__{name}", default)
    for name in dialect.own_materializations:
        macros[f"materialization_{name}_{dialect.name}"] = macros[f"materialization_{name}_default"]
    return macros


def precompile(dialect: Dialect) -> None:
    for macro in library(dialect).values():
        if isinstance(macro, Macro):
            template(as_jinja_macro(macro), macro.file, macro.line, False, False)
