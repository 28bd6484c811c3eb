"""Query results as templates see them."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from typing import Any

from airflow_sqlbuild.warehouses.base import Outcome, Row

_RESULT_KEYS = ("response", "data", "table")


@dataclass
class Response:
    _message: str
    code: str | None = None
    rows_affected: int | None = None

    @classmethod
    def of(cls, outcome: Outcome) -> "Response":
        code = " ".join(word for word in outcome.message.split() if not word.isdigit())
        return cls(outcome.message, code, outcome.rows_affected)

    def to_dict(self, **options: Any) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if value is not None}

    def __str__(self) -> str:
        return self._message


class StatementResult(Mapping[str, Any]):
    """What `load_result` returns. The agate table is only built, and imported, if it is used."""

    def __init__(self, response: Any, outcome: Outcome | None = None, table: Any = None) -> None:
        self.response = response
        self._outcome = outcome or Outcome("")
        self._table = table

    @property
    def table(self) -> Any:
        if self._table is None:
            self._table = as_table(self._outcome.columns, self._outcome.rows)
        return self._table

    @property
    def data(self) -> list[Row]:
        return [row.values() for row in self.table.rows]

    def __getitem__(self, key: str) -> Any:
        if key not in _RESULT_KEYS:
            raise KeyError(key)
        return getattr(self, key)

    def __iter__(self) -> Iterator[str]:
        return iter(_RESULT_KEYS)

    def __len__(self) -> int:
        return len(_RESULT_KEYS)

    def first_row(self) -> dict[str, Any]:
        source = self._outcome if self._table is None else self._table
        names = self._outcome.columns if self._table is None else self._table.column_names
        if len(source.rows) != 1:
            return {}
        return dict(zip(map(str.lower, names), source.rows[0], strict=True))


def as_table(names: list[str], rows: list[Row]) -> Any:
    import agate

    names = list(agate.utils.deduplicate(names, column_names=True))
    columns = [_typed(values) for values in zip(*rows, strict=True)]
    kinds = [kind for kind, _ in columns] or ["integer"] * len(names)
    cells = zip(*(values for _, values in columns), strict=True)
    typed_rows = [agate.Row(row, tuple(names)) for row in cells]
    return agate.Table(typed_rows, names, [agate_types()[kind] for kind in kinds], _is_fork=True)


@cache
def agate_types() -> dict[str, Any]:
    import agate

    class Integer(agate.DataType):  # type: ignore[misc]
        def cast(self, value: Any) -> int | None:
            return None if value is None else int(value)

        def jsonify(self, value: Any) -> Any:
            return value

    return {
        "integer": Integer(),
        "number": agate.Number(),
        "boolean": agate.Boolean(),
        "date": agate.Date(),
        "datetime": agate.DateTime(),
        "text": agate.Text(cast_nulls=False),
    }


_KINDS = {int: "integer", bool: "boolean", date: "date", datetime: "datetime"}


def _typed(values: Row) -> tuple[str, Any]:
    kind = next((type(value) for value in values if value is not None), int)
    if kind in _KINDS:
        return _KINDS[kind], values
    if kind in (float, Decimal):
        return "number", [None if value is None else Decimal(str(value)) for value in values]
    return "text", [None if value is None else _as_text(value) for value in values]


def _as_text(value: Any) -> str:
    return json.dumps(value, default=str) if isinstance(value, dict | list | tuple) else str(value)
