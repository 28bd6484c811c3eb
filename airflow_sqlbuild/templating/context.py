"""The members of the dbt context that depend on the node. Each is made when first used."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

from jinja2 import Undefined

from airflow_sqlbuild.errors import ProjectError, WarehouseError
from airflow_sqlbuild.logs import thread_id
from airflow_sqlbuild.manifest.values import plain
from airflow_sqlbuild.templating.adapter import Adapter
from airflow_sqlbuild.templating.environment import current_line
from airflow_sqlbuild.templating.functions import (
    MISSING,
    Lookup,
    env_var_reader,
    missing_var,
    module,
)
from airflow_sqlbuild.templating.references import Resolver
from airflow_sqlbuild.templating.results import Response, StatementResult
from airflow_sqlbuild.warehouses.relation import Relation

if TYPE_CHECKING:
    from airflow_sqlbuild.templating.invocation import Invocation
    from airflow_sqlbuild.templating.scope import Scope

# What parsing sees of a var that only a task knows, if the project gives it no default.
LATE_STAND_IN = "2000-01-01"


class ConfigAccess:
    """`config(...)` sets the node's config while parsing; `config.get` reads it while running."""

    def __init__(self, scope: "Scope") -> None:
        self._scope = scope

    def __call__(self, *args: Any, **kwargs: Any) -> str:
        if args and (kwargs or len(args) > 1 or not isinstance(args[0], dict)):
            raise ProjectError("config() takes either name=value pairs or one mapping.")
        given = args[0] if args else kwargs
        for when in ("pre", "post"):
            if f"{when}_hook" in given and f"{when}-hook" in given:
                raise ProjectError(f"config() sets both {when}_hook and {when}-hook. Keep one.")
        if capture := self._scope.capture:
            capture.config_calls.append(plain(given, _spelt))
            capture.config_line = capture.config_line or current_line(self._scope.record.file)
        return ""

    @property
    def model(self) -> Any:
        return self._scope["model"]

    def set(self, name: str, value: Any) -> str:
        if not self._scope.capture:
            self._scope.config[name] = value
        return self({name: value})

    def get(self, name: str, default: Any = None, validator: Any = None) -> Any:
        return self._read(self._scope.config, name, default)

    def require(self, name: str, validator: Any = None) -> Any:
        return self._read(self._scope.config, name, MISSING)

    def meta_get(self, name: str, default: Any = None, validator: Any = None) -> Any:
        return self._read(self._scope.config.get("meta", {}), name, default)

    def meta_require(self, name: str, validator: Any = None) -> Any:
        return self._read(self._scope.config.get("meta", {}), name, MISSING)

    def persist_relation_docs(self) -> bool:
        return bool((self._scope.config.get("persist_docs") or {}).get("relation"))

    def persist_column_docs(self) -> bool:
        return bool((self._scope.config.get("persist_docs") or {}).get("columns"))

    def _read(self, values: dict[str, Any], name: str, default: Any) -> Any:
        if self._scope.capture:
            return ""
        # As in dbt, a standard config that is unset gives none, whatever the default.
        if (value := values.get(name, default)) is MISSING:
            raise ProjectError(f"the config {name!r} is required. Set it for this node.")
        return value


def _spelt(value: Any) -> str | None:
    return None if isinstance(value, Undefined) else str(value)


class Var:
    def __init__(self, scope: "Scope") -> None:
        self._scope = scope
        self._values = scope.invocation.vars_for(scope.record.package_name) | scope.overrides.vars

    def has_var(self, var_name: str) -> bool:
        return var_name in self._values or var_name in self._scope.invocation.inputs.late_vars

    def __call__(self, var_name: str, default: Any = MISSING) -> Any:
        scope = self._scope
        is_late = var_name in scope.invocation.inputs.late_vars
        if is_late:
            _volatile(scope, None)
        if var_name in self._values:
            value = self._values[var_name]
            # A value that arrives with a run is data, never a template.
            return scope.render(value) if isinstance(value, str) and not is_late else value
        if default is not MISSING:
            return default
        if scope.capture:
            return LATE_STAND_IN if is_late else None
        raise missing_var(var_name)


class ContextView(Lookup):
    """`context`, through which packages find macros by name and replace `sql`."""

    def __init__(self, scope: "Scope") -> None:
        packages = scope.invocation.namespace.packages
        owners = dict.fromkeys([scope.record.package_name, scope.invocation.root.name, "dbt"])
        super().__init__(
            scope.find, [*PROVIDERS, *packages, *(n for o in owners for n in packages[o])]
        )
        self._scope = scope

    def update(self, values: dict[str, Any]) -> None:
        self._scope.values.update(values)


def _volatile(scope: "Scope", value: Any) -> Any:
    if scope.capture:
        scope.capture.is_volatile = True
    return value


def _exceptions(scope: "Scope") -> Lookup:
    def warn(msg: Any, node: Any = None) -> str:
        scope.invocation.warn(str(msg))
        return ""

    def find(name: str) -> Any:
        def fail(*parts: Any, **named: Any) -> NoReturn:
            words = [p for p in (*parts, *named.values()) if not isinstance(p, dict | None)]
            said = ", ".join(map(str, words)).strip()
            kind = WarehouseError if name == "raise_database_error" else ProjectError
            raise kind(said if name.startswith("raise_") else f"{name.replace('_', ' ')}: {said}")

        raises = name.startswith(("raise_", "missing_", "relation_", "column_"))
        return warn if name == "warn" else fail if raises else MISSING

    return Lookup(find)


def _invocation_args(scope: "Scope") -> dict[str, Any]:
    invocation = scope.invocation
    names = {*invocation.flags.keys(), *invocation.inputs.flags}
    arguments = {name.lower(): invocation.flags[name] for name in sorted(names)}
    # A parse must hold wherever the project is moved to.
    arguments["project_dir"] = None if scope.capture else str(invocation.inputs.project_dir)
    return {key: v for key, v in arguments.items() if v is not None} | {"vars": invocation.vars}


def _store_result(scope: "Scope") -> Callable[..., str]:
    def store_result(name: str, response: Any, agate_table: Any = None) -> str:
        scope.results[name] = StatementResult(response, table=agate_table)
        return ""

    return store_result


def _store_raw_result(scope: "Scope") -> Callable[..., str]:
    def store_raw_result(
        name: str,
        message: str = "",
        code: str | None = None,
        rows_affected: Any = None,
        agate_table: Any = None,
    ) -> str:
        return _store_result(scope)(name, Response(message, code, rows_affected), agate_table)

    return store_raw_result


def _write(scope: "Scope") -> Callable[[str], str]:
    def write(payload: str) -> str:
        scope.main_sql = payload
        return ""

    return write


def _env_var(scope: "Scope") -> Callable[..., Any]:
    faked = scope.overrides.env_vars
    return env_var_reader(lambda name: faked.get(name, scope.invocation.read("env", name)))


def custom_environment(invocation: "Invocation") -> dict[str, str]:
    prefix = "DBT_ENV_CUSTOM_ENV_"
    names = [name for name in os.environ if name.startswith(prefix)]
    return {name.removeprefix(prefix): invocation.read("env", name) for name in names}


def _api(scope: "Scope") -> dict[str, Any]:
    def create(*args: Any, **kwargs: Any) -> Relation:
        relation = Relation.create(*args, **kwargs)
        if scope.capture:
            scope.capture.note_table(relation.schema, relation.identifier)
        return relation

    others = ("add_ephemeral_prefix", "get_default_quote_policy")
    relation = {"create": create} | {name: getattr(Relation, name) for name in others}
    return {"Relation": relation, "Column": scope.invocation.dialect.column}


def _started_at(scope: "Scope") -> Any:
    return _volatile(scope, scope.invocation.started_at)


PROVIDERS: dict[str, Callable[["Scope"], Any]] = {
    "ref": lambda scope: Resolver(scope, "ref"),
    "source": lambda scope: Resolver(scope, "source"),
    "function": lambda scope: Resolver(scope, "function"),
    "metric": lambda scope: Resolver(scope, "metric"),
    "config": ConfigAccess,
    "var": Var,
    "env_var": _env_var,
    "adapter": Adapter,
    "context": ContextView,
    "builtins": lambda scope: Lookup(scope.built_in, PROVIDERS),
    "exceptions": _exceptions,
    "execute": lambda scope: scope.capture is None,
    "this": lambda scope: scope.this,
    "database": lambda scope: scope.this.database,
    "schema": lambda scope: scope.this.schema,
    "model": lambda scope: scope.invocation.shape(scope.record),
    "sql": lambda scope: None,
    "compiled_code": lambda scope: None,
    "pre_hooks": lambda scope: scope.config.get("pre-hook", []),
    "post_hooks": lambda scope: scope.config.get("post-hook", []),
    "target": lambda scope: scope.invocation.target,
    "env": lambda scope: scope.invocation.target,
    "flags": lambda scope: scope.invocation.flags,
    "graph": lambda scope: {} if scope.capture else scope.invocation.graph,
    "selected_resources": lambda scope: [] if scope.capture else list(scope.invocation.selected),
    "project_name": lambda scope: scope.invocation.root.name,
    "invocation_id": lambda scope: _volatile(scope, scope.invocation.id),
    "airflow": lambda scope: _volatile(scope, scope.invocation.airflow),
    "run_started_at": _started_at,
    "modules": lambda scope: Lookup(
        lambda name: _volatile(scope, module(name)) if name == "datetime" else module(name)
    ),
    "invocation_args_dict": _invocation_args,
    "dbt_metadata_envs": lambda scope: custom_environment(scope.invocation),
    "thread_id": lambda scope: thread_id(),
    "api": _api,
    "column": lambda scope: scope.invocation.dialect.column,
    "render": lambda scope: lambda string: scope.render(str(string)),
    "load_result": lambda scope: lambda name: scope.results.get(name),
    "store_result": _store_result,
    "store_raw_result": _store_raw_result,
    "write": _write,
    "sql_now": lambda scope: "now()",
    "defer_relation": lambda scope: None,
    "validation": lambda scope: {"any": Lookup(lambda kind: None)},
}
