"""A whole invocation in one process: start hooks, the graph, end hooks."""

from collections.abc import Callable, Mapping
from contextlib import closing

from airflow_sqlbuild.engine import hooks
from airflow_sqlbuild.engine.results import Result
from airflow_sqlbuild.engine.session import Session
from airflow_sqlbuild.engine.threads import GraphRun
from airflow_sqlbuild.templating.invocation import Invocation
from airflow_sqlbuild.warehouses.base import Connect


class WholeRun:
    def __init__(
        self, invocation: Invocation, connect: Connect, report: Callable[[Result], None]
    ) -> None:
        self._invocation, self._connect, self._report = invocation, connect, report

    def run(
        self,
        order: Mapping[str, set[str]],
        run: Callable[[str, Session], Result],
        threads: int,
        fail_fast: bool = False,
        with_hooks: bool = True,
    ) -> None:
        may_run = not with_hooks or self._start()
        entries, work = self._invocation.manifest.entries, run if may_run else _skip
        graph = GraphRun(entries, order, work, self._connect, self._report, fail_fast)
        graph.start(threads)
        if with_hooks:
            self._hooks("on-run-end", graph.results)

    def _start(self) -> bool:
        """Prepare the warehouse, and tell whether nodes may run."""
        with closing(Session(self._connect)) as session:
            session()  # a warehouse that can't be reached is one error, not one for each node
            hooks.create_schemas(self._invocation, session)
        went_well = self._hooks("on-run-start", [])
        return went_well or not self._invocation.root.flags.get("skip_nodes_if_on_run_start_fails")

    def _hooks(self, when: str, results: list[Result]) -> bool:
        with closing(Session(self._connect)) as session:
            outcomes = session.interruptibly(
                lambda: hooks.run_project_hooks(self._invocation, when, session, results)
            )
        for outcome in outcomes:
            self._report(outcome)
        return not any(outcome.failed for outcome in outcomes)


def _skip(unique_id: str, session: Session) -> Result:
    return Result(unique_id, "skipped")
