"""The part of the dbt context that needs no node: what even dbt_project.yml may call."""

import datetime
import hashlib
import itertools
import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NoReturn

from jinja2 import Undefined
from jinja2.defaults import DEFAULT_NAMESPACE

from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.secrets import SECRET_PREFIX
from airflow_sqlbuild.templating.environment import Return
from airflow_sqlbuild.version import DBT_VERSION

MISSING: Any = object()


@Mapping.register
class Lookup:
    """Fields that are found when asked for. It shows templates nothing else."""

    def __init__(self, find: Callable[[str], Any], keys: Iterable[str] = ()) -> None:
        self._find = find
        self._keys = keys

    def __getitem__(self, key: str) -> Any:
        if (value := self.get(key, MISSING)) is MISSING:
            raise KeyError(key)
        return value

    def __contains__(self, key: str) -> bool:
        return self.get(key, MISSING) is not MISSING

    def __iter__(self) -> Any:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self.keys())

    def __bool__(self) -> bool:
        return True  # it may hold more than it can list

    def __repr__(self) -> str:
        return repr(self.copy())

    def get(self, key: str, default: Any = None) -> Any:
        value = self._find(key) if isinstance(key, str) else MISSING
        return default if value is MISSING else value

    def keys(self) -> list[str]:
        return list(self._keys)

    def values(self) -> list[Any]:
        return [self.get(key) for key in self._keys]

    def copy(self) -> dict[str, Any]:
        return dict(self.items())

    def items(self) -> list[tuple[str, Any]]:
        return [(key, self.get(key)) for key in self._keys]


def env_var_reader(read: Callable[[str], Any], allow_secrets: bool = False) -> Callable[..., Any]:
    def env_var(var: str, default: Any = MISSING) -> Any:
        if var.startswith(SECRET_PREFIX) and not allow_secrets:
            raise ProjectError(
                f"{var} is a secret, and secrets are only allowed in profiles.yml and "
                "packages.yml. Put it in the connection instead."
            )
        if (value := read(var)) is not None:
            return value
        if default is MISSING:
            raise ProjectError(
                f"the environment variable {var!r} is not set. Set it, or give env_var a default."
            )
        return default

    return env_var


def missing_var(name: str) -> ProjectError:
    return ProjectError(
        f"the var {name!r} has no value. Set it in dbt_project.yml, pass it in vars, or give "
        "var() a default."
    )


def var_reader(values: Mapping[str, Any]) -> Callable[..., Any]:
    def var(var_name: str, default: Any = MISSING) -> Any:
        if (value := values.get(var_name, default)) is MISSING:
            raise missing_var(var_name)
        return value

    return var


def _return(data: Any) -> NoReturn:
    raise Return(data)


def _or_default(convert: Callable[[], Any], default: Any) -> Any:
    try:
        return convert()
    except (ValueError, TypeError):
        return default


def _jsonable(value: Any) -> Any:
    if isinstance(value, Lookup):
        return dict(value.items())
    return None if isinstance(value, Undefined) else str(value)


def _tojson(value: Any, default: Any = None, sort_keys: bool = False) -> Any:
    return _or_default(lambda: json.dumps(value, sort_keys=sort_keys, default=_jsonable), default)


def _fromyaml(value: str, default: Any = None) -> Any:
    import yaml

    try:
        return yaml.safe_load(value)
    except (yaml.YAMLError, AttributeError, ValueError):
        return default


def _toyaml(value: Any, default: Any = None, sort_keys: bool = False) -> Any:
    import yaml

    try:
        return yaml.safe_dump(value, sort_keys=sort_keys)
    except yaml.YAMLError:
        return default


def _log(msg: Any, info: bool = False) -> str:
    (log.info if info else log.debug)("%s", msg)
    return ""


def _print(msg: Any) -> str:
    log.info("%s", msg, extra={"always": True})
    return ""


def _diff_of_two_dicts(dict_a: dict[str, list[str]], dict_b: dict[str, list[str]]) -> Any:
    others = {key.casefold(): {v.casefold() for v in values} for key, values in dict_b.items()}
    left = {
        key: [value for value in values if value.casefold() not in others.get(key.casefold(), ())]
        for key, values in dict_a.items()
    }
    return {key: values for key, values in left.items() if values}


def _try_or_compiler_error(message: str, func: Callable[..., Any], *args: Any, **kw: Any) -> Any:
    try:
        return func(*args, **kw)
    except Exception:
        raise ProjectError(message) from None


def module(name: str) -> Any:
    """Return the members of a Python module that templates may use."""
    if name == "pytz":
        import pytz

        return {member: getattr(pytz, member) for member in pytz.__all__}
    members: dict[str, tuple[Any, Iterable[str]]] = {
        "datetime": (datetime, ("date", "datetime", "time", "timedelta", "timezone", "tzinfo")),
        "re": (re, re.__all__),
        "itertools": (itertools, [name for name in dir(itertools) if not name.startswith("_")]),
    }
    if name not in members:
        return MISSING
    source, names = members[name]
    return {member: getattr(source, member) for member in names}


FUNCTIONS: dict[str, Any] = {
    **DEFAULT_NAMESPACE,
    "dbt_version": DBT_VERSION,
    "return": _return,
    "tojson": _tojson,
    "fromjson": lambda string, default=None: _or_default(lambda: json.loads(string), default),
    "toyaml": _toyaml,
    "fromyaml": _fromyaml,
    "set": lambda value, default=None: _or_default(lambda: set(value), default),
    "set_strict": lambda value: set(value),
    "zip": lambda *args, default=None: _or_default(lambda: zip(*args, strict=False), default),
    "zip_strict": lambda *args: zip(*args, strict=False),
    "log": _log,
    "print": _print,
    "debug": lambda: "",
    "diff_of_two_dicts": _diff_of_two_dicts,
    "local_md5": lambda value: hashlib.md5(value.encode(), usedforsecurity=False).hexdigest(),
    "try_or_compiler_error": _try_or_compiler_error,
    "modules": Lookup(module),
}
