"""What came of running a node."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from airflow_sqlbuild.errors import SqlBuildError
from airflow_sqlbuild.logs import thread_id
from airflow_sqlbuild.manifest.nodes import Entry

FAILED = frozenset({"error", "fail", "runtime error", "partial success"})


@dataclass
class Result:
    unique_id: str
    status: str = "success"
    message: str | None = None
    failures: int | None = None
    adapter_response: dict[str, Any] = field(default_factory=dict)
    execution_time: float = 0.0
    timing: list[dict[str, str]] = field(default_factory=list)
    thread_id: str = field(default_factory=thread_id)
    compiled_code: str | None = None
    is_reused: bool = False
    # The rest stays in this process.
    run_sql: str | None = None
    freshness: dict[str, Any] = field(default_factory=dict)
    error: SqlBuildError | None = None

    @property
    def failed(self) -> bool:
        return self.status in FAILED

    def blocks(self, entry: Entry) -> bool:
        """Whether the nodes that wait for this one are skipped."""
        return self.status == "skipped" or (self.failed and not entry.continues_on_error)

    def summary(self) -> dict[str, Any]:
        """Return the small fields, under the names that run_results.json gives them."""
        large = ("compiled_code", "is_reused", "run_sql", "freshness", "error")
        return {key: value for key, value in vars(self).items() if key not in large}

    @contextmanager
    def timed(self, phase: str) -> Iterator[None]:
        began = datetime.now(UTC)
        try:
            yield
        finally:
            ended = datetime.now(UTC)
            self.execution_time += (ended - began).total_seconds()
            self.timing.append(
                {"name": phase, "started_at": timestamp(began), "completed_at": timestamp(ended)}
            )


def no_op(unique_id: str) -> Result:
    return Result(unique_id, "no-op", "NO-OP", failures=0)


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
