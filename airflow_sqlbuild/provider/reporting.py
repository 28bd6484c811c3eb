"""What a task shows of its results: its log, its rendered SQL and its XCom."""

from typing import Any

from airflow_sqlbuild.engine.results import Result
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.manifest.nodes import TESTS
from airflow_sqlbuild.provider.operators import SqlBuildOperator
from airflow_sqlbuild.secrets import scrub

_MESSAGE_CHARACTERS = 1000


def report(task: SqlBuildOperator, results: list[Result]) -> dict[str, Any]:
    """Log each result, show the SQL, and return the task's value."""
    for result in results:
        _log(result)
    compiled = [result for result in results if result.compiled_code]
    heading = "-- {}\n" if len(compiled) > 1 else ""
    parts = [heading.format(r.unique_id) + str(r.compiled_code).strip() for r in compiled]
    task.compiled_sql = scrub("\n\n".join(parts))
    own = [_value(result) for result in results if result.unique_id == task.unique_id]
    others = [_value(result) for result in results if result.unique_id != task.unique_id]
    return {**(own[0] if own else {}), **({"results": others} if others else {})}


def complaint(failed: list[Result]) -> str:
    return scrub("\n".join(f"{result.unique_id}: {result.message}" for result in failed))


def _rows(result: Result) -> int | None:
    rows = result.adapter_response.get("rows_affected")
    is_test = result.unique_id.partition(".")[0] in TESTS
    return rows if isinstance(rows, int) and rows >= 0 and not is_test else None


def _value(result: Result) -> dict[str, Any]:
    return {
        "unique_id": result.unique_id,
        "status": result.status,
        "message": result.message and scrub(result.message)[:_MESSAGE_CHARACTERS],
        "rows_affected": _rows(result),
        "failures": result.failures,
        "execution_time": round(result.execution_time, 3),
    }


def _log(result: Result) -> None:
    rows = _rows(result)
    took = f"{result.execution_time:.2f} s" + ("" if rows is None else f", {rows} rows affected")
    line = f"{result.status.upper()} {result.unique_id} in {took}"
    write = log.error if result.failed else log.warning if result.status == "warn" else log.info
    write("%s", f"{line}: {result.message}" if result.message else line)
    if result.failures and result.unique_id.startswith("test."):
        write("This query finds the failing rows:\n%s", str(result.compiled_code).strip())
