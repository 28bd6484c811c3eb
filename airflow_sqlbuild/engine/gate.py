"""Testing a node's new data before readers can see it.

The tests run in the node's own transaction: against the stage where there is one, and otherwise
against the uncommitted rows of the table itself, so a large table is never copied.
"""

from collections.abc import Callable
from functools import cached_property, partial

from airflow_sqlbuild.builtins.lifecycle import replace_relation
from airflow_sqlbuild.engine.compiling import compile_node, ensure_schema, explained, open_scope
from airflow_sqlbuild.engine.nodes import judge, reporting
from airflow_sqlbuild.engine.results import Result
from airflow_sqlbuild.engine.screening import passing_tests
from airflow_sqlbuild.engine.session import Session
from airflow_sqlbuild.errors import ProjectError, TransientError
from airflow_sqlbuild.templating.invocation import Invocation
from airflow_sqlbuild.templating.scope import Scope
from airflow_sqlbuild.warehouses.base import Row
from airflow_sqlbuild.warehouses.column import Column
from airflow_sqlbuild.warehouses.relation import Relation
from airflow_sqlbuild.warehouses.sqltext import literal, names_table, with_alias

MAX_KEPT_FAILURES = 100_000
_ROWS_PER_INSERT = 500


class Gate:
    def __init__(
        self, invocation: Invocation, node_id: str, tests: list[str], session: Session
    ) -> None:
        self._invocation, self._session = invocation, session
        self._node_id, self._tests = node_id, tests
        self._results: dict[str, Result] = {}
        # For each test that stores failures: a way to store those it saw, after the rollback.
        self._keepers: dict[str, Callable[[], None]] = {}

    def __call__(self, new_data: Relation) -> bool:
        self._results = passing_tests(self._tests, partial(self._scope, new_data))
        for key in self._tests:
            if not (result := self._results.get(key) or self._test(new_data, key)):
                return False
            self._results[key] = result
            if result.error:
                break  # the transaction can't go on
        for result in self._results.values():
            sql = result.compiled_code or ""
            result.compiled_code = sql.replace(str(new_data), str(self._final))
        if failed := [key for key, result in self._results.items() if result.failed]:
            names = ", ".join(self._invocation.manifest.entries[key].name for key in failed)
            kept = "the old view, over today's inputs" if new_data.is_view else "the last good data"
            raise ProjectError(
                f"the new data was not published, as it fails {names}. Readers keep {kept}. "
                "Fix the data or the test, and run it again."
            )
        return True

    @cached_property
    def _final(self) -> Relation:
        return self._invocation.relation(self._invocation.node(self._node_id))

    def _scope(self, new_data: Relation, key: str) -> Scope:
        scope = open_scope(self._invocation, self._invocation.node(key), self._session)
        scope.overrides.stages[self._node_id] = new_data
        return scope

    def _test(self, new_data: Relation, key: str) -> Result | None:
        """Return None if the test names the table itself, and so would miss a stage."""
        result = Result(key)
        try:
            scope = self._scope(new_data, key)
            with result.timed("execute"):
                sql = result.compiled_code = compile_node(scope)
                if (name := str(self._final.name)) != new_data.name:
                    if names_table(sql, str(self._final.schema), name):
                        return None
                    # The test may qualify its columns with the table's own name.
                    alias = name if self._final.quote_policy.identifier else name.lower()
                    sql = with_alias(sql, str(new_data), alias)
                    scope.values.update(sql=sql, compiled_code=sql)
                stores = scope.should_store_failures()
                scope.overrides.macros["should_store_failures"] = False
                # Ours, since a package's version may commit.
                scope.bind(
                    self._invocation.namespace.packages["dbt"]["materialization_test_default"]
                )()
            judge(scope, result)
            if stores:
                self._keepers[key] = partial(_store, scope, *_failing_rows(scope))
        except TransientError:
            raise
        except Exception as error:
            result.error = explained(error, self._invocation.manifest.node(key))
            result.status, result.message = "error", str(result.error)
        return result

    def settle(self, published: bool) -> dict[str, Result]:
        """Return the results that stand. After a publish, other tests then run as usual."""
        if published:
            node, namespace = (
                self._invocation.manifest.node(self._node_id),
                self._invocation.namespace,
            )
            # Post-hooks may have changed the rows, and a package may want to record each test.
            if node.config["post-hook"] or namespace.materialization("test").package_name != "dbt":
                return {}
            return {
                key: result for key, result in self._results.items() if key not in self._keepers
            }
        for key, keep in self._keepers.items():
            with reporting(self._invocation.manifest.node(key), self._session) as stored:
                keep()
            self._results[key] = stored if stored.failed else self._results[key]
        return self._results


def _failing_rows(test: Scope) -> tuple[list[Column], list[Row]]:
    limit = min(int(test.config["limit"] or MAX_KEPT_FAILURES), MAX_KEPT_FAILURES)
    columns = test.warehouse.describe(test.sql)
    texts = ", ".join(f"cast({column.quoted} as text)" for column in columns)
    return columns, test.execute(
        f"select {texts} from (\n{test.sql}\n) as failing limit {limit}"
    ).rows


def _store(test: Scope, columns: list[Column], rows: list[Row]) -> None:
    def create(table: Relation) -> None:
        definitions = ", ".join(f"{column.quoted} {column.exact_type}" for column in columns)
        test.execute(f"create table {table} ({definitions})")
        spelt = [", ".join("null" if v is None else literal(v) for v in row) for row in rows]
        for first in range(0, len(spelt), _ROWS_PER_INSERT):
            some = "), (".join(spelt[first : first + _ROWS_PER_INSERT])
            test.execute(f"insert into {table} values ({some})")

    table = test.this.incorporate(type="table")
    ensure_schema(test, table)
    test.warehouse.begin()
    replace_relation(test, table, test.load_cached_relation(table), create)
    test.warehouse.commit()
