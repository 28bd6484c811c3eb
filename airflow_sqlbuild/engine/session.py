"""One node's connection: opened when first needed, and cancellable from another thread."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from typing import Any, TypeVar

from airflow_sqlbuild.errors import TransientError
from airflow_sqlbuild.warehouses.base import Connect, Warehouse

Outcome = TypeVar("Outcome")


class Session:
    def __init__(self, connect: Connect) -> None:
        self._connect = connect
        self._warehouse: Warehouse | None = None
        self._cancelled = False

    def __call__(self) -> Warehouse:
        if self._warehouse is None:
            self._warehouse = self._connect()
        if self._cancelled:
            raise TransientError("the query was cancelled.")
        return self._warehouse

    @property
    def has_process_state(self) -> bool:
        return bool(self._warehouse and self._warehouse.has_process_state)

    def interruptibly(self, work: Callable[[], Outcome]) -> Outcome:
        """Do the work in a thread, so that a signal or a timeout here can end its query."""
        with ThreadPoolExecutor(1, "Thread") as pool:
            future = pool.submit(copy_context().run, work)
            try:
                return future.result()
            finally:
                cancel_until_done({future: self})

    def cancel(self) -> None:
        self._cancelled = True
        if warehouse := self._warehouse:
            warehouse.cancel()

    def commit(self) -> None:
        if self._warehouse:
            self._warehouse.commit()

    def rollback(self) -> None:
        if self._warehouse:
            self._warehouse.holds_commits = False
            self._warehouse.rollback()

    def give_up_if_untouched(self) -> Warehouse | None:
        """Return the connection, free of locks, unless the project's SQL may have left a mark."""
        if not (warehouse := self._warehouse) or warehouse.project_statements:
            return None
        warehouse.unlock_all()
        self._warehouse = None
        return warehouse

    def close(self) -> None:
        warehouse, self._warehouse = self._warehouse, None
        if warehouse:
            warehouse.close()


def cancel_until_done(sessions: Mapping[Future[Any], Session]) -> None:
    """A cancel that lands between two statements is lost on the server, so it is repeated."""
    while running := [future for future in sessions if future.running()]:
        for future in running:
            sessions[future].cancel()
        wait(running, timeout=0.5)
