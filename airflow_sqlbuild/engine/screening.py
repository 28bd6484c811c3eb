"""Answering many of a table's column tests in one scan.

The scan only tells which tests have nothing to report. Any other test then runs by itself, so
counts, thresholds and messages are always the test's own.
"""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from airflow_sqlbuild.builtins.tests import generic_test_arguments
from airflow_sqlbuild.engine.compiling import compile_node
from airflow_sqlbuild.engine.results import Result
from airflow_sqlbuild.errors import SqlBuildError
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.manifest.config import defaults
from airflow_sqlbuild.templating.scope import Scope

_SCREENED = ("not_null", "unique", "accepted_values")
_MUST_BE_OURS = ("get_test_sql", "get_limit_subquery_sql")
_MUST_BE_DEFAULT = ("fail_calc", "warn_if", "error_if")


def passing_tests(keys: list[str], scope_for: Callable[[str], Scope]) -> dict[str, Result]:
    by_table: dict[str, list[tuple[Scope, str]]] = defaultdict(list)
    passed: dict[str, Result] = {}
    # Whatever goes wrong here goes wrong again, and is reported, when the test runs alone.
    for key in keys:
        with suppress(SqlBuildError):
            scope = scope_for(key)
            if _is_plain(scope):
                arguments = generic_test_arguments(scope)
                table, kind = (
                    arguments.pop("model"),
                    scope.record.properties["test_metadata"]["name"],
                )
                if not scope.ephemerals:
                    by_table[str(table)].append((scope, scope.sqlbuild_offences(kind, **arguments)))
    for table, tests in by_table.items():
        try:
            passed |= _scan(table, tests) if len(tests) > 1 else {}
        except SqlBuildError:
            if tests[0][0].warehouse.in_transaction:  # which the error has ended
                raise
    return passed


def _is_plain(scope: Scope) -> bool:
    node, namespace = scope.record, scope.invocation.namespace
    metadata = node.properties.get("test_metadata", {})
    if metadata.get("name") not in _SCREENED or metadata["namespace"]:
        return False
    macros = (f"test_{metadata['name']}", *_MUST_BE_OURS)
    return (
        all(node.config[key] == defaults("test")[key] for key in _MUST_BE_DEFAULT)
        and not scope.should_store_failures()
        and namespace.materialization(node.config["materialized"]).package_name == "dbt"
        and not any(namespace.is_overridden(name, node.package_name) for name in macros)
    )


def _scan(table: str, tests: list[tuple[Scope, str]]) -> dict[str, Result]:
    shared = Result("", "pass", failures=0)
    with shared.timed("execute"):
        counts = ",\n  ".join(count for _, count in tests)
        log.info("%s", sql := f"select {counts}\nfrom {table}", extra={"task_log_only": True})
        (offences,) = tests[0][0].execute(sql).rows
    return {
        scope.record.unique_id: replace(
            shared, unique_id=scope.record.unique_id, compiled_code=compile_node(scope)
        )
        for (scope, _), count in zip(tests, offences, strict=True)
        if count == 0
    }
