"""Running a graph of nodes in threads."""

from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from graphlib import TopologicalSorter

from airflow_sqlbuild.engine.results import Result
from airflow_sqlbuild.engine.session import Session, cancel_until_done
from airflow_sqlbuild.engine.spares import Spares
from airflow_sqlbuild.manifest.nodes import Entry
from airflow_sqlbuild.warehouses.base import Connect


class GraphRun:
    def __init__(
        self,
        entries: Mapping[str, Entry],
        order: Mapping[str, set[str]],
        run: Callable[[str, Session], Result],
        connect: Connect,
        report: Callable[[Result], None],
        fail_fast: bool = False,
    ) -> None:
        self._entries, self._order = entries, order
        self._run, self._spares, self._report = run, Spares(connect), report
        self._fail_fast = fail_fast
        self._sessions: dict[Future[Result], Session] = {}
        self._blocking: set[str] = set()
        self._stopped = False
        # Results that another node's work has already given, as a gate does for its tests.
        self.known: dict[str, Result] = {}
        self.results: list[Result] = []

    def start(self, threads: int) -> None:
        """Return once every node has a result. On any exception, end the queries first."""
        sorter = TopologicalSorter(self._order)
        sorter.prepare()
        with closing(self._spares), ThreadPoolExecutor(threads, "Thread") as pool:
            try:
                while sorter.is_active():
                    for key in sorter.get_ready():
                        session = Session(self._spares.take)
                        self._sessions[pool.submit(self._one, key, session)] = session
                    for future in wait(self._sessions, return_when=FIRST_COMPLETED).done:
                        del self._sessions[future]
                        sorter.done(self._note(future.result()))
            finally:
                self._stop()

    def _one(self, key: str, session: Session) -> Result:
        if key in self.known:
            return self.known[key]
        if self._stopped or not self._blocking.isdisjoint(self._order[key]):
            return Result(key, "skipped")
        with closing(session):
            result = self._run(key, session)
            if result.is_reused:
                self._spares.keep(session)
            return result

    def _note(self, result: Result) -> str:
        key = result.unique_id
        if result.blocks(self._entries[key]):
            self._blocking.add(key)
        self.results.append(result)
        self._report(result)
        if result.failed and self._fail_fast:
            self._stop()
        return key

    def _stop(self) -> None:
        self._stopped = True
        cancel_until_done(self._sessions)
