"""Registering Python functions under dbt's macro names."""

from collections.abc import Callable
from functools import cache
from inspect import Parameter, Signature, signature
from typing import Any, TypeVar

from jinja2 import nodes

from airflow_sqlbuild.templating import environment
from airflow_sqlbuild.templating.blocks import as_jinja_macro
from airflow_sqlbuild.templating.namespace import Definition, PythonMacro
from airflow_sqlbuild.templating.scope import Scope

Function = TypeVar("Function", bound=Callable[..., Any])

REGISTERED: dict[str, PythonMacro] = {}


def macro(function: Function) -> Function:
    REGISTERED[function.__name__] = PythonMacro(function.__name__, function)
    return function


def dispatched(function: Function) -> Function:
    """Register `default__name`. The library adds `name`, which dispatches to it."""
    name = f"default__{function.__name__}"
    REGISTERED[name] = PythonMacro(name, function)
    return function


def materialization(kind: str) -> Callable[[Callable[[Scope], None]], Callable[[Scope], None]]:
    def register(function: Callable[[Scope], None]) -> Callable[[Scope], None]:
        def run(node: Scope) -> dict[str, Any]:
            function(node)
            return {"relations": [node.this]}

        name = f"materialization_{kind}_default"
        REGISTERED[name] = PythonMacro(name, run)
        return function

    return register


def dispatcher(name: str, default: Definition) -> PythonMacro:
    def dispatch(node: Scope, *args: Any, **kwargs: Any) -> Any:
        found = node.invocation.namespace.dispatch(name, "dbt", node.record.package_name)
        if found is default:
            return node.bind(found)(*args, **kwargs)
        # Overrides name their parameters as they please, so all go by position.
        arguments = _signature(default).bind(*args, **kwargs)
        arguments.apply_defaults()
        return node.bind(found)(*arguments.args)

    return PythonMacro(name, dispatch)


@cache
def _signature(definition: Definition) -> Signature:
    if isinstance(definition, PythonMacro):
        return Signature(list(signature(definition.function).parameters.values())[1:])
    tree = environment.parse(as_jinja_macro(definition), definition.file, definition.line)
    (header,) = tree.find_all(nodes.Macro)
    defaults = [None] * len(header.args) + [default.as_const() for default in header.defaults]
    return Signature(
        [
            Parameter(argument.name, Parameter.POSITIONAL_OR_KEYWORD, default=default)
            for argument, default in zip(header.args, defaults[len(header.defaults) :], strict=True)
        ]
    )
