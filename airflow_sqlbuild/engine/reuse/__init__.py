"""Leaving a node alone when building it again would change nothing."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from airflow_sqlbuild.engine.compiling import ensure_schema
from airflow_sqlbuild.engine.results import Result
from airflow_sqlbuild.engine.reuse.evidence import Evidence
from airflow_sqlbuild.engine.reuse.ledger import Ledger, Record, parents_read
from airflow_sqlbuild.engine.reuse.purity import Unsure
from airflow_sqlbuild.engine.reuse.verdict import Verdict
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.manifest.nodes import REFABLE
from airflow_sqlbuild.templating.scope import Scope
from airflow_sqlbuild.warehouses.sqltext import writes_rows

_TABLES = ("table", "incremental", "seed", "snapshot")
Work = Callable[[Scope, Result], None]


def _judged(scope: Scope, result: Result) -> Verdict:
    with result.timed("compile"):
        verdict = Verdict(scope)
    result.compiled_code, result.is_reused = verdict.sql, verdict.is_reusable
    if verdict.is_reusable:
        result.message = f"reused, as {verdict.reason}"
    return verdict


def build_unless_reusable(scope: Scope, result: Result, build: Work) -> None:
    if scope.record.resource_type not in REFABLE:
        return build(scope, result)
    if (verdict := _judged(scope, result)).is_reusable:
        return None
    log.info("Building %s, as %s.", scope.record.name, verdict.reason)
    verdict.ledger.create()
    is_table = scope.config["materialized"] in _TABLES
    if is_table:
        scope.warehouse.prepare_watching(scope.this)
    pre_hooks, post_hooks = scope.config["pre-hook"], scope.config["post-hook"]
    inputs = cache(partial(_steady_inputs, verdict))
    record: Record | None = None

    def on_written() -> None:
        nonlocal record
        if is_table:
            scope.warehouse.watch(scope.this)
        relation = Evidence(scope, fresh=True).of_itself(scope.this)
        record = replace(verdict.now, relation=relation, inputs=inputs())
        # Until its post-hooks have run, the build is not one to reuse.
        verdict.ledger.write(None if post_hooks else _with_hooks(scope, record))

    scope.on_staged, scope.on_written = inputs, on_written
    try:
        build(scope, result)
    finally:
        Evidence(scope).forget(None if pre_hooks or post_hooks or verdict.doubt else scope.this)
    if post_hooks or not record:
        verdict.ledger.write(record and _with_hooks(scope, record))
    return None


def _with_hooks(scope: Scope, record: Record) -> Record:
    if any(writes_rows(sql, str(scope.this.name)) for sql in scope.hook_sql):
        record.doubt = "a hook changes its rows, and may do so differently each time"
    return record


def _steady_inputs(verdict: Verdict) -> dict[str, str] | None:
    """If an input changed while we read it, we can't say which state the result comes from."""
    with suppress(Unsure):
        inputs = verdict.now.inputs
        if inputs is not None and inputs == verdict.input_evidence(
            Evidence(verdict.scope, fresh=True)
        ):
            return inputs
    return None


def test_unless_reusable(scope: Scope, result: Result, test: Work) -> None:
    if (verdict := _judged(scope, result)).is_reusable:
        result.status, result.failures = "pass", 0
        return
    test(scope, result)
    scope.warehouse.rollback()
    if result.status == "pass" and not result.failures and not verdict.doubt:
        ensure_schema(scope, verdict.ledger.table)
        verdict.ledger.create()
        verdict.ledger.write(replace(verdict.now, inputs=_steady_inputs(verdict)))


def forget_what_failed(test: Scope) -> None:
    """Whatever a failed test reads is rebuilt next time, and the test is run again."""
    for node in (test.record, *parents_read(test, test.record)):
        if node.resource_type != "source":
            forget(Scope(test.invocation, node, test.connect))


def forget(scope: Scope) -> None:
    if (ledger := Ledger(scope)).read():
        ledger.write(None)
