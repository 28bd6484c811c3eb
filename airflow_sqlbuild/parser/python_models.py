"""Reading a Python model's `dbt.ref`, `dbt.source` and `dbt.config` calls, without running it."""

import ast

from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.templating.scope import Scope


def read_calls(scope: Scope) -> None:
    file = scope.record.file
    try:
        tree = ast.parse(scope.record.raw_code)
    except SyntaxError as error:
        raise ProjectError(f"the Python is not valid: {error.msg}.", file, error.lineno) from None
    if not any(isinstance(item, ast.FunctionDef) and item.name == "model" for item in tree.body):
        raise ProjectError("a Python model must define model(dbt, session). Add it.", file, 1)
    for call in ast.walk(tree):
        match call:
            case ast.Call(func=ast.Attribute(ast.Name("dbt"), "ref" | "source" | "config" as name)):
                try:
                    args = [ast.literal_eval(argument) for argument in call.args]
                    kwargs = {str(k.arg): ast.literal_eval(k.value) for k in call.keywords}
                except ValueError:
                    cause = f"dbt.{name}() takes only literal values. Write them out."
                    raise ProjectError(cause, file, call.lineno) from None
                scope.built_in(name)(*args, **kwargs)
