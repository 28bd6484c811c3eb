"""Unit tests: a model's SQL, run on fixed rows in place of its parents."""

import csv
import io
import json
from collections import Counter
from posixpath import normpath
from typing import Any

from airflow_sqlbuild.engine.compiling import compile_node
from airflow_sqlbuild.engine.results import Result
from airflow_sqlbuild.errors import ProjectError, did_you_mean
from airflow_sqlbuild.manifest.files import decode
from airflow_sqlbuild.manifest.nodes import Node
from airflow_sqlbuild.templating.references import cte_relation
from airflow_sqlbuild.templating.scope import Overrides, Scope
from airflow_sqlbuild.warehouses.column import Column
from airflow_sqlbuild.warehouses.relation import Relation
from airflow_sqlbuild.warehouses.sqltext import literal, without_final_semicolon

Rows = list[dict[str, Any]]
_SHOWN_ROWS = 20


def run_unit_test(test: Scope, result: Result) -> None:
    invocation, spec = test.invocation, test.record.properties
    model = Scope(invocation, invocation.node(test.record.parents[0]), test.connect)
    faked = {key: dict(values or {}) for key, values in spec["overrides"].items()}
    model.overrides = Overrides(faked["macros"], faked["vars"], faked["env_vars"], relations := {})
    if model.config["materialized"] == "incremental" and not any(
        name.rpartition(".")[2] == "is_incremental" for name in faked["macros"]
    ):
        raise ProjectError("the model is incremental. Set is_incremental under overrides: macros.")
    with result.timed("compile"):
        ctes: dict[str, str] = {}
        for given in spec["given"]:
            parent = _input_node(model, given["input"])
            stand_in = cte_relation(_cte_name(parent, ctes))
            relations[parent.unique_id] = stand_in
            if parent.unique_id == model.record.unique_id:
                model.values["this"] = stand_in
            ctes[stand_in.render()] = _given_sql(test, given, parent)
        result.compiled_code = compile_node(model, ctes)
    with result.timed("execute"):
        actual = test.make_temp_relation(model.this)
        test.execute(f"create temporary table {actual} as (\n{result.compiled_code}\n)")
        _compare(test, actual, result)


def _cte_name(parent: Node, taken: dict[str, str]) -> str:
    name = parent.alias or parent.name
    return f"{name}_{len(taken)}" if cte_relation(name).render() in taken else name


def _input_node(model: Scope, call: str) -> Node:
    if call.strip() == "this":
        return model.record
    reader = Scope(model.invocation, model.record)
    assert reader.capture
    reader.render(f"{{{{ {call} }}}}")
    for kind, name, package, version in reader.capture.references:
        names = model.invocation.manifest.names
        entry = names.require(kind, name, model.record.package_name, package, version)
        return model.invocation.node(entry.unique_id)
    raise ProjectError(f"the input {call!r} must be a ref(), a source() or 'this'.")


def _given_sql(test: Scope, given: dict[str, Any], parent: Node) -> str:
    fixture = _fixture(test, given)
    if isinstance(fixture, str):
        return fixture
    if parent.is_ephemeral:
        columns = test.warehouse.describe(
            compile_node(Scope(test.invocation, parent, test.connect))
        )
    else:
        columns = test["adapter"].get_columns_in_relation(test.invocation.relation(parent))
    if not columns:
        raise ProjectError(
            f"{parent.name} doesn't exist yet, so the types of its fixture are unknown. Build it "
            "first (--empty will do), or give the fixture as SQL."
        )
    return _rows_sql(fixture, columns, parent.name)


def _fixture(test: Scope, spec: dict[str, Any]) -> Rows | str:
    """Return rows, or the SQL that selects them."""
    kind, rows = spec["format"], spec["rows"]
    if kind not in ("dict", "csv", "sql"):
        raise ProjectError(f"{kind!r} is not a fixture format. Use dict, csv or sql.")
    if spec["fixture"]:
        rows = _fixture_file(test, f"{spec['fixture']}.{kind}")
    if isinstance(rows or "", str) != (kind != "dict") and rows:
        raise ProjectError(f"these rows are not in the format {kind!r}. Set 'format' to match.")
    if kind == "csv":
        parsed = csv.DictReader(io.StringIO((rows or "").strip("\n")))
        return [{str(name).strip(): value or None for name, value in row.items()} for row in parsed]
    return without_final_semicolon(rows) if kind == "sql" else list(rows or [])


def _fixture_file(test: Scope, name: str) -> str:
    package = test.invocation.packages[test.record.package_name]
    root = test.invocation.inputs.project_dir
    for folder in package.test_paths:
        for path in sorted((root / normpath(f"{package.folder}/{folder}/fixtures")).rglob(name)):
            return decode(path.read_bytes(), name)
    raise ProjectError(f"there is no fixture {name}. Put it in {package.test_paths[0]}/fixtures.")


def _rows_sql(rows: Rows, columns: list[Column], owner: str) -> str:
    known = [column.name.lower() for column in columns]
    selects = []
    for row in rows or [{}]:
        values = {name.lower(): value for name, value in row.items()}
        for name in values.keys() - set(known):
            advice = did_you_mean(name, known, "Remove it from the fixture.")
            raise ProjectError(f"{owner} has no column {name!r}.{advice}")
        cells = (
            f"cast({_spelt(values.get(c.name.lower()), c)} as {_unsized(c)}) as {c.quoted}"
            for c in columns
        )
        selects.append(f"select {', '.join(cells)}")
    return "\nunion all\n".join(selects) + ("" if rows else " limit 0")


def _unsized(column: Column) -> str:
    """A cast to varchar(n) would cut a fixture's longer values without a word."""
    return "varchar" if column.char_size else column.exact_type


def _spelt(value: Any, column: Column) -> str:
    if isinstance(value, list) and column.exact_type.endswith("[]"):
        return f"array[{', '.join(_spelt(item, column) for item in value)}]"
    if isinstance(value, dict | list):
        return literal(json.dumps(value))
    return "null" if value is None else literal(value) if isinstance(value, str) else f"({value})"


def _compare(test: Scope, actual: Relation, result: Result) -> None:
    """Only the columns that the expectation names are compared, and in any order of rows."""
    columns, expected = (
        test.warehouse.columns(actual),
        _fixture(test, test.record.properties["expect"]),
    )
    if isinstance(expected, str):
        expected_sql, named = expected, {c.name.lower() for c in test.warehouse.describe(expected)}
    else:
        expected_sql = _rows_sql(expected, columns, "the model")
        named = {name.lower() for row in expected for name in row}
    compared = [column for column in columns if column.name.lower() in named] or columns
    names = ", ".join(column.quoted for column in compared)
    rows = test.execute(
        f"select true, {names} from {actual}\n"
        f"union all select false, {names} from (\n{expected_sql}\n) as expected"
    ).rows
    got, wanted = (
        Counter(_comparable(r[1:]) for r in rows if r[0] is side) for side in (True, False)
    )
    lines = [
        f"  {label}: " + ", ".join(f"{c.name}={v}" for c, v in zip(compared, row, strict=True))
        for label, some in (("missing", wanted - got), ("unexpected", got - wanted))
        for row in list(some.elements())[:_SHOWN_ROWS]
    ]
    result.status, result.failures = ("fail", 1) if lines else ("pass", 0)
    if lines:
        result.message = "\n".join(["The model's rows differ from those expected:", *lines])


def _comparable(row: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(
        json.dumps(value, sort_keys=True, default=str)
        if isinstance(value, dict | list)
        else "NaN"
        if value != value
        else value
        for value in row
    )
