"""What a task shows of its results: its log, its rendered SQL and its XCom."""

from typing import Any

from airflow_sqlbuild.engine.results import Result
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.manifest.nodes import TESTS
from airflow_sqlbuild.provider.operators import SqlBuildOperator
from airflow_sqlbuild.secrets import scrub

_MESSAGE_CHARACTERS = 1000


def report(task: SqlBuildOperator, context: Any, results: list[Result]) -> dict[str, Any]:
    """Log each result, show the SQL, tell the callbacks, and return the task's value."""
    task.results = results
    for result in results:
        _log(result)
    _tell_callbacks(task, context, results)
    compiled = [result for result in results if result.compiled_code]
    heading = "-- {}\n" if len(compiled) > 1 else ""
    parts = [heading.format(r.unique_id) + str(r.compiled_code).strip() for r in compiled]
    task.compiled_sql = scrub("\n\n".join(parts))
    own = [value_of(result) for result in results if result.unique_id == task.unique_id]
    others = [value_of(result) for result in results if result.unique_id != task.unique_id]
    return {**(own[0] if own else {}), **({"results": others} if others else {})}


def _tell_callbacks(task: SqlBuildOperator, context: Any, results: list[Result]) -> None:
    """Failure callbacks are given this same context."""
    entries = task.bound_project.manifest.entries
    notable = [r for r in results if (r.failed or r.status == "warn") and r.unique_id in entries]
    context["sqlbuild_results"] = [
        value_of(r) | {"name": entries[r.unique_id].name, "sql": scrub(r.compiled_code or "")}
        for r in notable
    ]
    if warned := [each for each in context["sqlbuild_results"] if each["status"] == "warn"]:
        # The names under which Cosmos gives them.
        context["test_names"] = [each["name"] for each in warned]
        context["test_results"] = [each["message"] for each in warned]
        try:
            if callback := task.bound_project.given.get("on_warning_callback"):
                callback(context)
        except Exception:
            log.exception("on_warning_callback failed.")  # as with Airflow's own callbacks


def complaint(failed: list[Result]) -> str:
    return scrub("\n".join(f"{result.unique_id}: {result.message}" for result in failed))


def _rows(result: Result) -> int | None:
    rows = result.adapter_response.get("rows_affected")
    is_test = result.unique_id.partition(".")[0] in TESTS
    return rows if isinstance(rows, int) and rows >= 0 and not is_test else None


def value_of(result: Result) -> dict[str, Any]:
    return {
        "unique_id": result.unique_id,
        "status": "reused" if result.is_reused else result.status,
        "message": result.message and scrub(result.message)[:_MESSAGE_CHARACTERS],
        "rows_affected": _rows(result),
        "failures": result.failures,
        "execution_time": round(result.execution_time, 3),
    }


def results_in(value: dict[str, Any]) -> list[Result]:
    """Undo `report`, as far as a task's value allows: it holds no SQL and no timing."""
    results = []
    for fields in [each for each in (value, *value.get("results", ())) if "unique_id" in each]:
        same = ("unique_id", "status", "message", "failures", "execution_time")
        results.append(result := Result(**{key: fields[key] for key in same}))
        if fields["rows_affected"] is not None:
            result.adapter_response = {"rows_affected": fields["rows_affected"]}
        if result.status == "reused":
            result.status = "pass" if result.unique_id.partition(".")[0] in TESTS else "success"
    return results


def _log(result: Result) -> None:
    rows = _rows(result)
    took = f"{result.execution_time:.2f} s" + ("" if rows is None else f", rows affected: {rows}")
    line = f"{value_of(result)['status'].upper()} {result.unique_id} in {took}"
    write = log.error if result.failed else log.warning if result.status == "warn" else log.info
    write("%s", f"{line}: {result.message}" if result.message else line)
    if result.failures and result.unique_id.startswith("test."):
        write("This query finds the failing rows:\n%s", str(result.compiled_code).strip())
