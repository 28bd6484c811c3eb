"""Rendering the Jinja inside YAML values."""

from collections.abc import Callable, Collection
from copy import copy
from typing import Any

from jinja2 import Undefined

from airflow_sqlbuild.parser.yamlfile import Located
from airflow_sqlbuild.templating import environment
from airflow_sqlbuild.templating.functions import FUNCTIONS, env_var_reader, var_reader

# Hooks render when they run.
HOOK_KEYS = frozenset(
    f"{plus}{when}{dash}hook" for plus in ("", "+") for when in ("pre", "post") for dash in "-_"
)


def yaml_names(
    read_env: Callable[[str], Any], variables: Any, allow_secrets: bool = False, **more: Any
) -> dict[str, Any]:
    env_var = env_var_reader(read_env, allow_secrets)
    return {**FUNCTIONS, "env_var": env_var, "var": var_reader(variables), **more}


def rendered(
    value: Any, names: Any, later: Collection[str] = (), file: str = "", line: int = 1
) -> Any:
    """Return a copy with each string rendered, except beneath the keys in `later`."""
    if isinstance(value, str):
        result = environment.render(value, names, file, line, native=True)
        return None if isinstance(result, Undefined) else result
    if isinstance(value, list):
        return [rendered(item, names, later, file, line) for item in value]
    if not isinstance(value, Located):
        return value
    result = copy(value)
    for key, item in value.items():
        if key not in later and isinstance(item, str | list | dict):
            result[key] = rendered(item, names, later, value.file, value.lines.get(key, value.line))
    return result
