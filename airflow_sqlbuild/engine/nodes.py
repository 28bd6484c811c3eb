"""Running one node. The command line and the operators both come through here."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from airflow_sqlbuild.builtins.incremental import KEYED_STRATEGIES
from airflow_sqlbuild.builtins.lifecycle import finish
from airflow_sqlbuild.engine.compiling import compile_node, ensure_schema, explained, open_scope
from airflow_sqlbuild.engine.results import Result, no_op
from airflow_sqlbuild.engine.session import Session
from airflow_sqlbuild.errors import ProjectError, TransientError
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.manifest.nodes import BUILDABLE, IDLE, Node
from airflow_sqlbuild.templating.invocation import Invocation
from airflow_sqlbuild.templating.scope import Scope
from airflow_sqlbuild.warehouses.journal import Attempt, Journal
from airflow_sqlbuild.warehouses.relation import Relation

# Building one of these twice leaves what building it once does.
_REPEATABLE = ("view", "table", "seed", "materialized_view", "function", "external")


@contextmanager
def reporting(node: Node, session: Session) -> Iterator[Result]:
    """Turn any failure into the node's result, with nothing half done left behind."""
    result = Result(node.unique_id)
    try:
        yield result
    except Exception as error:
        log.debug("%s failed.", node.unique_id, exc_info=True)
        result.error = explained(error, node)
        result.status = result.status if result.failed else "error"
        result.message = str(result.error)
    finally:
        session.rollback()


def run_node(
    invocation: Invocation,
    unique_id: str,
    session: Session,
    attempt: Attempt | None = None,
    journal: Journal | None = None,
    gate: Callable[[Relation], bool] | None = None,
) -> Result:
    node = invocation.manifest.node(unique_id)
    if node.resource_type in IDLE:
        return no_op(unique_id)
    with reporting(node, session) as result:
        scope = open_scope(invocation, invocation.node(unique_id), session)
        scope.journal, scope.gate = journal or scope.journal, gate
        if node.resource_type in BUILDABLE:
            _build(scope, result, attempt)
            scope.journal.may_start_over = _is_idempotent(scope)
        else:
            _checker(node.resource_type)(scope, result)
    return result


def compile_only(invocation: Invocation, unique_id: str, session: Session) -> Result:
    node = invocation.manifest.node(unique_id)
    with reporting(node, session) as result, result.timed("compile"):
        result.compiled_code = compile_node(open_scope(invocation, node, session))
    return result


def _checker(resource_type: str) -> Callable[[Scope, Result], None]:
    if resource_type == "unit_test":
        from airflow_sqlbuild.engine.unit_tests import run_unit_test

        return run_unit_test
    if resource_type == "source":
        from airflow_sqlbuild.engine.freshness import check_freshness

        return check_freshness
    return _test


def _test(scope: Scope, result: Result) -> None:
    if stores := scope.should_store_failures():
        _take_turn(scope)
    if not scope.invocation.inputs.flags.get("REUSE"):
        test_once(scope, result)
        return
    from airflow_sqlbuild.engine import reuse

    if stores:
        test_once(scope, result)
    else:
        reuse.test_unless_reusable(scope, result, test_once)
    if result.failed:
        reuse.forget_what_failed(scope)


def _take_turn(scope: Scope) -> None:
    ensure_schema(scope, scope.this)
    scope.warehouse.lock(f"{scope.this.schema}.{scope.this.identifier}".lower())


def _is_ours(scope: Scope) -> bool:
    found = scope.invocation.namespace.materialization(scope.config["materialized"])
    return found.package_name == "dbt"


def _is_idempotent(scope: Scope) -> bool:
    config = scope.config
    if not _is_ours(scope):
        return False
    if config["materialized"] != "incremental":
        return True
    strategy = config["incremental_strategy"]
    is_keyed = config["unique_key"] and strategy in KEYED_STRATEGIES
    return bool(is_keyed or strategy == "microbatch" or scope.should_full_refresh())


def _build(scope: Scope, result: Result, attempt: Attempt | None) -> None:
    config = scope.config
    # Before compiling: `is_incremental()` and any look at the table must see the last run's work.
    _take_turn(scope)
    is_ours = _is_ours(scope)
    if scope.gate and (not is_ours or config["materialized"] == "external"):
        raise ProjectError(
            f"the materialization {config['materialized']!r} publishes in its own way, so it can't "
            "be gated. Build this model without the gate, or use a built-in materialization."
        )
    has_hooks = config["pre-hook"] or config["post-hook"]
    if attempt and (has_hooks or not is_ours or config["materialized"] not in _REPEATABLE):
        scope.journal.open(scope.warehouse, scope.this, attempt)
    if scope.journal.has("data"):
        result.message = "An earlier try committed the data; this one finished what remained."
        with result.timed("execute"):
            finish(scope)
        return
    # From before compiling, as a model's own Jinja and its pre-hooks may change its table.
    scope.warehouse.holds_commits = bool(scope.gate)
    if config["materialized"] == "incremental" and config["incremental_strategy"] == "microbatch":
        from airflow_sqlbuild.engine.batches import run_batches

        with result.timed("execute"):
            run_batches(scope, result, build_once)
    elif scope.invocation.inputs.flags.get("REUSE"):
        from airflow_sqlbuild.engine.reuse import build_unless_reusable

        build_unless_reusable(scope, result, build_once)
    else:
        build_once(scope, result)


def build_once(scope: Scope, result: Result) -> None:
    _materialize(scope, result)
    scope.journal.record("data")
    scope.warehouse.commit()
    result.message = str(scope.results["main"].response)


def _materialize(scope: Scope, result: Result) -> None:
    with result.timed("compile"):
        if scope.record.resource_type != "seed" and result.compiled_code is None:
            result.compiled_code = compile_node(scope)
    kind = scope.config["materialized"]
    try:
        with result.timed("execute"):
            scope.bind(scope.invocation.namespace.materialization(kind))()
    finally:
        result.run_sql = scope.main_sql
    if "main" not in scope.results:
        raise ProjectError(f"the materialization {kind!r} ran no statement named 'main'. Add one.")
    response = scope.results["main"].response
    result.adapter_response = response.to_dict() if hasattr(response, "to_dict") else {}


def test_once(scope: Scope, result: Result) -> None:
    _materialize(scope, result)
    judge(scope, result)


def judge(scope: Scope, result: Result) -> None:
    row = scope.results["main"].first_row()
    if not row.keys() >= {"failures", "should_warn", "should_error"}:
        raise ProjectError("the test's fail_calc must give one row. Use an aggregate, as count(*).")
    if row["failures"] is None:
        raise ProjectError("the test's fail_calc came to NULL. Wrap it in coalesce(..., 0).")
    config, failures = scope.config, int(row["failures"])
    warns, errs = row["should_warn"], row["should_error"]
    result.status, result.failures = "pass", failures
    is_error = errs and config["severity"].lower() == "error"
    if is_error or warns:
        is_fatal = is_error or scope.invocation.inputs.flags.get("WARN_ERROR")
        result.status = "fail" if is_fatal else "warn"
        threshold = config["error_if" if is_error else "warn_if"]
        plural = "" if failures == 1 else "s"
        result.message = (
            f"Got {failures} result{plural}, configured to {result.status} if {threshold}"
        )


def is_worth_retrying(result: Result) -> bool:
    return isinstance(result.error, TransientError)
