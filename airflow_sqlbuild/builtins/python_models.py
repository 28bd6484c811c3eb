"""Running a Python model in this process."""

from traceback import walk_tb
from types import SimpleNamespace
from typing import Any
from uuid import uuid4

from airflow_sqlbuild.errors import ProjectError, SqlBuildError
from airflow_sqlbuild.templating.scope import Scope
from airflow_sqlbuild.warehouses.relation import Relation


def model_query(node: Scope) -> str:
    """Return the query that gives the model's rows, running its Python first if it has any."""
    if node.record.properties.get("language") != "python":
        return node.sql
    name = f"_sqlbuild_python_{uuid4().hex}"
    node.warehouse.write(lambda session: _call_model(node, session), name)
    return f"select * from {name}"


def _call_model(node: Scope, session: Any) -> Any:
    file = node.record.file
    namespace: dict[str, Any] = {"__name__": node.record.name, "__file__": file}
    try:
        exec(compile(node.record.raw_code, file, "exec"), namespace)
        return namespace["model"](_Dbt(node), session)
    except Exception as error:
        lines = [n for frame, n in walk_tb(error.__traceback__) if frame.f_code.co_filename == file]
        found = error if isinstance(error, SqlBuildError) else None
        found = found or ProjectError(f"{type(error).__name__}: {error}")
        raise found.at(file, lines[-1] if lines else None) from None


class _Config(SimpleNamespace):
    def __call__(self, *args: Any, **kwargs: Any) -> None:
        """The parser has already read this call."""


class _Dbt:
    """The first argument of `model(dbt, session)`."""

    def __init__(self, node: Scope) -> None:
        self._node = node
        self.this = node.this
        self.is_incremental = node.is_incremental()
        self.config = _Config(get=node["config"].get, meta_get=node["config"].meta_get)

    def ref(self, *names: str, **version: Any) -> Any:
        return self._read(self._node["ref"](*names, **version))

    def source(self, *names: str) -> Any:
        return self._read(self._node["source"](*names))

    def _read(self, relation: Relation) -> Any:
        if relation.is_cte:
            raise ProjectError("a Python model can't read an ephemeral model. Make that a view.")
        return self._node.warehouse.read(relation)
