"""Handing on the connections of reused nodes, as opening one costs more than judging a node."""

from contextlib import suppress

from airflow_sqlbuild.engine.session import Session
from airflow_sqlbuild.errors import TransientError
from airflow_sqlbuild.warehouses.base import Connect, Warehouse


class Spares:
    def __init__(self, connect: Connect) -> None:
        self._connect = connect
        self._idle: list[Warehouse] = []

    def take(self) -> Warehouse:
        with suppress(IndexError, TransientError):
            warehouse = self._idle.pop()
            warehouse.execute("select 1")  # the server may have dropped it since
            return warehouse
        return self._connect()

    def keep(self, session: Session) -> None:
        with suppress(TransientError):
            if warehouse := session.give_up_if_untouched():
                self._idle.append(warehouse)

    def close(self) -> None:
        for warehouse in self._idle:
            warehouse.close()
