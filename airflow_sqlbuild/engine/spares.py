"""Handing on the connections of reused nodes, as opening one costs more than judging a node."""

import time
from contextlib import suppress

from airflow_sqlbuild.engine.session import Session
from airflow_sqlbuild.errors import TransientError
from airflow_sqlbuild.warehouses.base import Connect, Warehouse

_FRESH_SECONDS = 0.1


class Spares:
    def __init__(self, connect: Connect) -> None:
        self._connect = connect
        self._idle: list[tuple[Warehouse, float]] = []

    def take(self) -> Warehouse:
        with suppress(IndexError, TransientError):
            warehouse, since = self._idle.pop()
            if time.monotonic() - since > _FRESH_SECONDS:
                warehouse.execute("select 1")  # the server may have dropped it since
            return warehouse
        return self._connect()

    def keep(self, session: Session) -> None:
        with suppress(TransientError):
            if warehouse := session.give_up_if_untouched():
                self._idle.append((warehouse, time.monotonic()))

    def close(self) -> None:
        for warehouse, _ in self._idle:
            warehouse.close()
