"""A whole invocation in one process: start hooks, the graph, end hooks."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import closing

from airflow_sqlbuild.engine import hooks
from airflow_sqlbuild.engine.in_order import run_in_order
from airflow_sqlbuild.engine.results import Result
from airflow_sqlbuild.engine.session import Session
from airflow_sqlbuild.engine.threads import GraphRun
from airflow_sqlbuild.manifest.nodes import REFABLE
from airflow_sqlbuild.templating.invocation import Invocation
from airflow_sqlbuild.warehouses.base import Connect
from airflow_sqlbuild.warehouses.journal import Attempt, Journal


class WholeRun:
    def __init__(
        self, invocation: Invocation, connect: Connect, report: Callable[[Result], None]
    ) -> None:
        self._invocation, self._connect, self._report = invocation, connect, report
        self._gated: dict[str, Result] = {}
        self.journals: list[Journal] = []
        self.is_running = False
        self.failed_start_blocks = invocation.root.flags.get("skip_nodes_if_on_run_start_fails")

    def runner(
        self, order: Mapping[str, set[str]], gate: bool, attempt: Attempt | None = None
    ) -> Callable[[str, Session], Result]:
        """Return a way to run each node. With `gate`, a node's own tests run as part of it."""
        entries, tests = self._invocation.manifest.entries, defaultdict(list)
        for key in order if gate else ():
            parents = entries[key].parents
            if (
                key.startswith("test.")
                and len(parents) == 1
                and entries[parents[0]].resource_type in REFABLE
            ):
                tests[parents[0]].append(key)

        def run(key: str, session: Session) -> Result:
            own = attempt and Attempt(f"{attempt.key} {key}", attempt.is_first)
            self.journals.append(journal := Journal())
            keys = [key, *tests.get(key, [])]
            first, *others = run_in_order(self._invocation, keys, session, own, journal, gate)
            self._gated.update((result.unique_id, result) for result in others)
            return first

        return run

    def run(
        self,
        order: Mapping[str, set[str]],
        run: Callable[[str, Session], Result],
        threads: int,
        fail_fast: bool = False,
        with_hooks: bool = True,
    ) -> None:
        self.is_running = True
        try:
            may_run = not with_hooks or self._start()
            entries, work = self._invocation.manifest.entries, run if may_run else _skip
            graph = GraphRun(entries, order, work, self._connect, self._report, fail_fast)
            graph.known = self._gated
            graph.start(threads)
            if with_hooks:
                results = {result.unique_id: result for result in graph.results}
                values = hooks.end_values(self._invocation, results, results.__getitem__)
                self._hooks("on-run-end", values)
        finally:
            self.is_running = False

    def _start(self) -> bool:
        """Prepare the warehouse, and tell whether nodes may run."""
        with closing(Session(self._connect)) as session:
            session()  # a warehouse that can't be reached is one error, not one for each node
            hooks.create_schemas(self._invocation, session)
        failed = [result for result in self._hooks("on-run-start", {}) if result.failed]
        for result in failed:
            # As in dbt, a hook whose Jinja raises ends the run. That is how projects guard one.
            if result.compiled_code is None and result.error:
                raise result.error
        return not (failed and self.failed_start_blocks)

    def _hooks(self, when: str, values: hooks.Values) -> list[Result]:
        with closing(Session(self._connect)) as session:
            outcomes = session.interruptibly(
                lambda: hooks.run_project_hooks(self._invocation, when, session, values)
            )
        for outcome in outcomes:
            self._report(outcome)
        return outcomes


def _skip(unique_id: str, session: Session) -> Result:
    return Result(unique_id, "skipped")
