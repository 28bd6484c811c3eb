"""The seed materialization."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from airflow_sqlbuild.builtins.contracts import spelt_name
from airflow_sqlbuild.builtins.lifecycle import Build, lifecycle
from airflow_sqlbuild.builtins.registry import dispatched, macro, materialization
from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.templating.results import as_table
from airflow_sqlbuild.templating.scope import Scope
from airflow_sqlbuild.warehouses.relation import Relation

if TYPE_CHECKING:
    from airflow_sqlbuild.builtins.seeds.columns import SeedColumn

_LOADING_MACROS = ("create_csv_table", "reset_csv_table", "load_csv_rows")
_PYTHON_TYPES: dict[str, Callable[[str], Any]] = {
    "integer": int,
    "number": Decimal,
    "boolean": lambda text: text.lower() == "true",
    "date": date.fromisoformat,
    "timestamp": datetime.fromisoformat,
    "timestamptz": datetime.fromisoformat,
}


class Seed:
    """A node's file, read through once to check it and to settle its types."""

    def __init__(self, node: Scope) -> None:
        # Imported here, as only seed tasks need the reader and its many patterns.
        from airflow_sqlbuild.builtins.seeds.columns import infer
        from airflow_sqlbuild.builtins.seeds.reader import SeedFile

        record, self._node = node.record, node
        path = node.invocation.inputs.project_dir / record.file
        self.file = SeedFile(path, record.file, record.config["delimiter"])
        self.columns: list[SeedColumn]
        self.columns, self.count = infer(self.file, record.config["column_types"])
        spellings = {name.lower(): name for name in self.file.names}
        for key in sorted(record.config["column_types"].keys() - set(self.file.names)):
            if name := spellings.get(key.lower()):
                advice = f"Write it as {name!r}, as the header does."
                log.warning("%s: the column_types entry %r is unused. %s", record.file, key, advice)
        quoted = record.config["quote_columns"] is not False
        self.names = [spelt_name(name, quoted) for name in self.file.names]
        self._check_names(quoted and not node.invocation.dialect.ignores_case)

    def _check_names(self, keeps_case: bool) -> None:
        folded = [name if keeps_case else name.lower() for name in self.file.names]
        for name in {name for name in folded if folded.count(name) > 1}:
            cause = f"the header has a duplicate column, {name!r}, but for case. Rename one."
            raise ProjectError(cause, self.file.shown, 1)

    def rows(self) -> Iterator[Sequence[str | None]]:
        for lines, cells in self.file.chunks():
            pairs = zip(self.columns, cells, strict=True)
            yield from zip(*(column.converted(some, lines) for column, some in pairs), strict=True)

    def create(self, table: Relation, temporary: bool = False) -> str:
        pairs = zip(self.names, self.columns, strict=True)
        columns = ", ".join(f"{name} {column.sql_type}" for name, column in pairs)
        sql = f"create {'temporary ' * temporary}table {table} ({columns})"
        self._node.execute(sql)
        return sql

    def load(self, table: Relation) -> None:
        if self.count:
            self._node.warehouse.load(table, len(self.names), self.rows())


@materialization("seed")
def seed(node: Scope) -> None:
    data = Seed(node)
    if count := data.file.separator_rows:
        log.info("%s has %d row(s) of separators only, loaded as NULLs.", node.record.file, count)
    namespace = node.invocation.namespace
    with lifecycle(node, "table") as build:
        if any(namespace.is_overridden(m, node.record.package_name) for m in _LOADING_MACROS):
            sql = _load_through_macros(node, build)
        else:
            sql = _load(node, build, data)
        code = "CREATE" if node.should_full_refresh() else "INSERT"
        node.noop_statement("main", f"{code} {data.count}", code, data.count, caller=lambda: sql)


def _load(node: Scope, build: Build, data: Seed) -> str:
    table, scripts = build.relation, []
    if build.existing and not node.should_full_refresh() and _has_shape(node, build.existing, data):
        # As in dbt, the table itself stays, with its grants, indexes and triggers.
        scripts.append(f"delete from {table}")
        node.execute(scripts[0])
        data.load(table)
    else:

        def create(stage: Relation) -> None:
            scripts.append(data.create(stage))
            data.load(stage)

        build.replace(create)
    return f"{scripts[0]};\n-- {data.count} rows loaded from {node.record.file}"


def _has_shape(node: Scope, existing: Relation, data: Seed) -> bool:
    probe = node.make_temp_relation(existing)
    data.create(probe, temporary=True)
    wanted, found = (
        [(column.name, column.exact_type) for column in node.warehouse.columns(relation)]
        for relation in (probe, existing)
    )
    return existing.is_table and wanted == found


def _load_through_macros(node: Scope, build: Build) -> str:
    model, table = node["model"], node.load_agate_table()
    build.replaced = not build.existing or node.should_full_refresh()
    if build.existing:
        created = node.reset_csv_table(model, build.replaced, build.existing, table)
    else:
        created = node.create_csv_table(model, table)
    return f"{created};\n{node.load_csv_rows(model, table)}"


@macro
def load_agate_table(node: Scope) -> Any:
    from airflow_sqlbuild.builtins.seeds.columns import family

    data, declared = Seed(node), node.config["column_types"]
    readers = [
        str if column.name in declared else _PYTHON_TYPES.get(family(column.sql_type), str)
        for column in data.columns
    ]
    rows = [
        tuple(None if cell is None else read(cell) for read, cell in zip(readers, row, strict=True))
        for row in data.rows()
    ]
    table = as_table(data.file.names, rows)
    table.original_abspath = str(data.file.path)
    return table


@dispatched
def create_csv_table(node: Scope, model: Any, agate_table: Any) -> str:
    return Seed(node).create(node.this)


@dispatched
def reset_csv_table(
    node: Scope, model: Any, full_refresh: bool, old_relation: Relation, agate_table: Any
) -> Any:
    if not full_refresh and _has_shape(node, old_relation, Seed(node)):
        return node.truncate_relation(old_relation)
    node.execute(f"drop {old_relation.type} {old_relation}")  # fails, rather than drop dependents
    return node.create_csv_table(model, agate_table)


@dispatched
def load_csv_rows(node: Scope, model: Any, agate_table: Any) -> str:
    Seed(node).load(node.this)
    return ""


@macro
def get_seed_column_quoted_csv(node: Scope, model: Any, column_names: list[str]) -> str:
    quoted = model["config"].get("quote_columns") is not False
    return ", ".join(spelt_name(name, quoted) for name in column_names)
