"""One task's nodes: any unit tests, the node that they precede, then its data tests."""

from airflow_sqlbuild.engine.compiling import open_scope
from airflow_sqlbuild.engine.gate import Gate
from airflow_sqlbuild.engine.nodes import is_worth_retrying, run_node
from airflow_sqlbuild.engine.results import Result
from airflow_sqlbuild.engine.screening import passing_tests
from airflow_sqlbuild.engine.session import Session
from airflow_sqlbuild.manifest.nodes import BUILDABLE
from airflow_sqlbuild.templating.invocation import Invocation
from airflow_sqlbuild.warehouses.journal import Attempt, Journal


def run_in_order(
    invocation: Invocation,
    unique_ids: list[str],
    session: Session,
    attempt: Attempt | None = None,
    journal: Journal | None = None,
    gate: bool = False,
) -> list[Result]:
    results: dict[str, Result] = {}
    tests = [key for key in unique_ids if key.startswith("test.")]
    goes_on = True
    for key in unique_ids:
        if key.partition(".")[0] in BUILDABLE:
            goes_on = not any(result.failed for result in results.values())
            if goes_on:
                own_gate = Gate(invocation, key, tests, session) if gate and tests else None
                results[key] = run_node(invocation, key, session, attempt, journal, own_gate)
                goes_on = not results[key].failed
                results |= own_gate.settle(published=goes_on) if own_gate else {}
        elif key not in tests:
            results[key] = run_node(invocation, key, session)
    tests = [key for key in tests if key not in results and goes_on]
    # With reuse, each test must note what it read, or be skipped on what it read last time.
    if len(tests) > 1 and not invocation.inputs.flags.get("REUSE"):
        results |= passing_tests(
            tests, lambda k: open_scope(invocation, invocation.node(k), session)
        )
    for key in tests:
        results[key] = results.get(key) or run_node(invocation, key, session)
        if is_worth_retrying(results[key]):
            break
    return [results.get(key) or Result(key, "skipped") for key in unique_ids]
