"""The `adapter` variable. While parsing, whatever would reach the warehouse does nothing."""

from collections.abc import Callable
from copy import copy
from functools import wraps
from typing import TYPE_CHECKING, Any

from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.templating.functions import Lookup
from airflow_sqlbuild.templating.results import Response, as_table
from airflow_sqlbuild.warehouses.column import Column
from airflow_sqlbuild.warehouses.relation import Relation
from airflow_sqlbuild.warehouses.sqltext import quote

if TYPE_CHECKING:
    from airflow_sqlbuild.templating.scope import Scope

Method = Callable[..., Any]
_SQL_TYPES = {
    "Integer": "integer",
    "Number": "float8",
    "Boolean": "boolean",
    "Date": "date",
    "DateTime": "timestamp without time zone",
}


def while_parsing(result: Any) -> Callable[[Method], Method]:
    def decorate(method: Method) -> Method:
        @wraps(method)
        def guarded(self: "Adapter", *args: Any, **kwargs: Any) -> Any:
            return copy(result) if self._node.capture else method(self, *args, **kwargs)

        return guarded

    return decorate


class Adapter:
    def __init__(self, scope: "Scope") -> None:
        self._node = scope
        self.Relation = Relation
        self.Column = scope.invocation.dialect.column

    @property
    def config(self) -> Any:
        return self._node.built_in("ref").config

    @property
    def behavior(self) -> Lookup:
        flags = self._node.invocation.root.flags
        return Lookup(lambda name: _Flag(no_warn=flags.get(name, False)))

    def type(self) -> str:
        return self._node.invocation.dialect.name

    def dispatch(self, macro_name: str, macro_namespace: str | None = None) -> Any:
        if "." in macro_name:
            package, _, name = macro_name.partition(".")
            raise ProjectError(f"write adapter.dispatch({name!r}, {package!r}), with no dot.")
        namespace, asker = self._node.invocation.namespace, self._node.record.package_name
        return self._node.bind(namespace.dispatch(macro_name, macro_namespace, asker))

    def quote(self, identifier: str) -> str:
        return quote(str(identifier))

    def quote_as_configured(self, identifier: str, quote_key: str) -> str:
        quoted = getattr(self._node.invocation.quoting, quote_key, False)
        return quote(identifier) if quoted else identifier

    def quote_seed_column(self, column: str, quote_config: bool | None) -> str:
        return column if quote_config is False else quote(column)

    def convert_type(self, agate_table: Any, col_idx: int) -> str:
        return _SQL_TYPES.get(type(agate_table.column_types[col_idx]).__name__, "text")

    def get_hard_deletes_behavior(self, config: Any) -> str:
        legacy = "invalidate" if config.get("invalidate_hard_deletes") else "ignore"
        return str(config.get("hard_deletes") or legacy)

    def get_incremental_strategy_macro(self, model_context: Any, strategy: str) -> Any:
        return self._node.sqlbuild_strategy(strategy)

    def render_raw_columns_constraints(self, raw_columns: dict[str, Any]) -> Any:
        return self._node.sqlbuild_column_definitions(raw_columns)

    def render_raw_model_constraints(self, raw_constraints: list[Any]) -> Any:
        return self._node.sqlbuild_table_constraints(raw_constraints)

    def standardize_grants_dict(self, grants_table: Any) -> dict[str, list[str]]:
        grants: dict[str, list[str]] = {}
        for row in grants_table:
            grants.setdefault(row["privilege_type"], []).append(row["grantee"])
        return grants

    def cache_added(self, *relations: Any, **named: Any) -> str:
        """There is no relation cache to keep up to date: every question goes to the warehouse."""
        return ""

    cache_dropped = cache_renamed = verify_database = cache_added

    @while_parsing(("", None))
    def execute(
        self, sql: str, auto_begin: bool = False, fetch: bool = False, limit: int | None = None
    ) -> tuple[Response, Any]:
        if auto_begin:
            self._node.warehouse.begin()
        outcome = self._node.execute(sql)
        table = as_table(outcome.columns, outcome.rows[:limit]) if fetch else as_table([], [])
        return Response.of(outcome), table

    @while_parsing((None, None))
    def add_query(
        self, sql: str, auto_begin: bool = True, bindings: Any = None, abridge_sql_log: bool = False
    ) -> tuple[None, None]:
        if auto_begin:
            self._node.warehouse.begin()
        self._node.execute(sql, bindings or None)
        return None, None

    @while_parsing("")
    def commit(self) -> str:
        # A custom materialization's data counts as written at its first commit after "main".
        if "main" in self._node.results:
            self._node.journal.record("data")
        self._node.warehouse.commit()
        return ""

    def get_relation(self, database: Any, schema: str, identifier: str) -> Relation | None:
        if capture := self._node.capture:
            capture.note_table(schema, identifier)
        if capture or not schema or not identifier:
            return None
        wanted = Relation(database or None, schema, identifier, None, self._node.invocation.quoting)
        return next(iter(self._node.warehouse.relations(wanted)), None)

    @while_parsing(False)
    def already_exists(self, schema: str, name: str) -> bool:
        return self.get_relation(None, schema, name) is not None

    @while_parsing([])
    def list_relations_without_caching(self, schema_relation: Relation) -> list[Relation]:
        return self._node.warehouse.relations(schema_relation.without_identifier())

    @while_parsing([])
    def list_schemas(self, database: str) -> list[str]:
        return self._node.warehouse.schemas(database and database.strip('"'))

    @while_parsing(False)
    def check_schema_exists(self, database: str, schema: str) -> bool:
        return schema in self.list_schemas(database)

    @while_parsing([])
    def get_columns_in_relation(self, relation: Relation) -> Any:
        return self._built_in("get_columns_in_relation", relation)

    def get_columns_in_table(self, schema: str, identifier: str) -> Any:
        return self.get_columns_in_relation(Relation(None, schema, identifier))

    @while_parsing([])
    def get_missing_columns(self, from_relation: Relation, to_relation: Relation) -> list[Column]:
        present = {column.name for column in self.get_columns_in_relation(to_relation)}
        return [c for c in self.get_columns_in_relation(from_relation) if c.name not in present]

    @while_parsing([])
    def get_column_schema_from_query(self, sql: str) -> list[Column]:
        return self._node.warehouse.describe(sql)

    @while_parsing(None)
    def expand_target_column_types(self, from_relation: Relation, to_relation: Relation) -> None:
        self._node.sqlbuild_widen_strings(from_relation, to_relation)

    @while_parsing(None)
    def create_schema(self, relation: Relation) -> None:
        self._built_in("create_schema", relation.without_identifier())
        self._node.warehouse.commit()

    @while_parsing(None)
    def drop_schema(self, relation: Relation) -> None:
        self._built_in("drop_schema", relation.without_identifier())
        self._node.warehouse.commit()

    @while_parsing(None)
    def drop_relation(self, relation: Relation) -> None:
        self._built_in("drop_relation", relation)

    @while_parsing(None)
    def truncate_relation(self, relation: Relation) -> None:
        self._built_in("truncate_relation", relation)

    @while_parsing(None)
    def rename_relation(self, from_relation: Relation, to_relation: Relation) -> None:
        self._built_in("rename_relation", from_relation, to_relation)

    @while_parsing(None)
    def assert_valid_snapshot_target_given_strategy(
        self, relation: Relation, column_names: Any = None, strategy: Any = None
    ) -> None:
        self._built_in("sqlbuild_check_snapshot", relation, strategy or {})

    valid_snapshot_target = assert_valid_snapshot_target_given_strategy

    def _built_in(self, name: str, *args: Any) -> Any:
        """Only the root project overrides these; a package's macro of the same name is its own."""
        invocation = self._node.invocation
        definition = invocation.namespace.find(name, invocation.root.name)
        assert definition
        return self._node.bind(definition)(*args)


class _Flag(dict[str, Any]):
    def __bool__(self) -> bool:
        return bool(self["no_warn"])
