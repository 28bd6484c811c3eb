"""Leaving a node alone when building it again would change nothing."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from airflow_sqlbuild.engine.compiling import compile_node, ensure_schema
from airflow_sqlbuild.engine.results import Result
from airflow_sqlbuild.engine.reuse.evidence import Evidence
from airflow_sqlbuild.engine.reuse.purity import Unsure
from airflow_sqlbuild.engine.reuse.verdict import Ledger, Record, Verdict, parents_read
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.manifest.inputs import digest
from airflow_sqlbuild.manifest.nodes import REFABLE
from airflow_sqlbuild.templating.scope import Scope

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
    has_hooks = scope.config["pre-hook"] or scope.config["post-hook"]
    records: list[Record] = []

    def on_written() -> None:
        if is_table:
            scope.warehouse.watch(scope.this)
        records.append(_record_of_build(verdict))
        # Until its post-hooks have run, the build is not one to reuse.
        verdict.ledger.write(None if scope.config["post-hook"] else records[0])

    scope.on_written = on_written
    try:
        build(scope, result)
    finally:
        Evidence(scope).forget(None if has_hooks or verdict.doubt else scope.this)
    if scope.config["post-hook"] or not records:
        verdict.ledger.write(records[0] if records else None)
    return None


def _record_of_build(verdict: Verdict) -> Record:
    scope, fresh = verdict.scope, Evidence(verdict.scope, fresh=True)
    record = replace(
        verdict.now, relation=fresh.of_itself(scope.this), inputs=_steady_inputs(verdict)
    )
    if scope.config["materialized"] == "incremental" and not verdict.doubt:
        # Note the SQL as the next run will compile it, now that the table exists.
        again = Scope(scope.invocation, scope.record, scope.connect)
        again.overrides.macros["should_full_refresh"] = False
        record.sql = digest(compile_node(again))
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
        ledger = Ledger(Scope(test.invocation, node, test.connect))
        if node.resource_type != "source" and ledger.read():
            ledger.write(None)
