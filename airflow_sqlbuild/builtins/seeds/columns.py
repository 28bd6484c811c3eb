"""Deciding each seed column's type from all its values, and respelling values to suit it."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import product

from airflow_sqlbuild.builtins.seeds import moments, numbers
from airflow_sqlbuild.builtins.seeds.reader import SeedFile
from airflow_sqlbuild.errors import ProjectError

NULLS = frozenset(["", *map("".join, product("nN", "uU", "lL", "lL"))])
_FAMILIES = {
    "integer": r"u?(tiny|small|big|huge)?int(eger|[0-9]*)",
    "number": r"(numeric|decimal|float|double|real)[^\[]*",
    "date": r"date",
    "timestamptz": r"timestamptz(\(\d\))?|timestamp(\(\d\))? with time zone",
    "timestamp": r"datetime|timestamp(\(\d\))?( without time zone)?",
    "boolean": r"bool(ean)?",
}
_INFERRED_TYPES = {"date": "date", "spaced": "timestamp", "iso": "timestamp"}
_LOOSE_NUMBER = re.compile(r"[-+$%]*[0-9][0-9,_]*(\.[0-9]*)?([eE][-+]?[0-9]+)?%?")
_PADDED_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}( [0-9]{2}:[0-9]{2}:[0-9]{2})?")


def family(sql_type: str) -> str:
    spelling = " ".join(sql_type.lower().split())
    return next((name for name, form in _FAMILIES.items() if re.fullmatch(form, spelling)), "text")


class SeedColumn:
    def __init__(self, name: str, declared: str | None, file: SeedFile) -> None:
        self.name = name
        self.sql_type = declared or "text"
        self._declared = family(declared) if declared else None
        self._file = file
        self._is_empty = True
        # True while every value is spelt as the warehouse wants it, so none needs touching.
        self._is_plain = True
        self._needs_cleaning = False
        self._is_boolean = self._dbt_sees_numbers = not declared
        marks = "." if file.delimiter == "," else ".,"
        wanted = self._declared in (None, "integer", "number")
        self._readings = [numbers.Reading(mark) for mark in marks if wanted]
        self._mark = "."
        self._forms = {} if declared else dict(moments.INFERRED)
        self._offsets: set[object] = set()
        self._orders = [moments.DAY_FIRST, moments.MONTH_FIRST]
        # The first value that reads two ways, with its line.
        self._doubt: tuple[str, int] | None = None

    def observe(self, cells: Sequence[str], lines: list[int]) -> None:
        distinct = set(cells)
        values = set(map(str.strip, distinct))
        self._needs_cleaning |= values != distinct or not values.isdisjoint(NULLS)
        values -= NULLS
        if not values:
            return
        self._is_empty = False

        def line_of(value: str) -> int:
            return next(n for n, cell in zip(lines, cells, strict=True) if cell.strip() == value)

        self._is_boolean = self._is_boolean and {v.lower() for v in values} <= {"true", "false"}
        if self._dbt_sees_numbers:
            self._dbt_sees_numbers = all(map(_LOOSE_NUMBER.fullmatch, values))
        if self._readings:
            self._observe_numbers(values, line_of)
        if self._forms:
            self._observe_inferred_moments(values)
        if self._declared in ("date", "timestamp", "timestamptz"):
            self._observe_declared_moments(values, line_of)

    def _observe_numbers(self, values: set[str], line_of: Callable[[str], int]) -> None:
        if all(map(numbers.PLAIN_INTEGER.fullmatch, values)):
            for reading in self._readings:
                reading.observe_plain(has_fractions=False)
            return
        if self._file.delimiter == "," and all(map(numbers.PLAIN_DECIMAL.fullmatch, values)):
            has_fractions = any(not float(value).is_integer() for value in values)
            self._readings[0].observe_plain(has_fractions)
            self._is_plain = self._is_plain and has_fractions and self._declared != "integer"
            return
        self._is_plain = False
        for reading in self._readings:
            reading.observe(values)
        self._readings = [reading for reading in self._readings if reading.holds]
        if len(self._readings) == 2 and not self._doubt:
            torn = [v for v in values if numbers.canonical(v, ".") != numbers.canonical(v, ",")]
            self._doubt = min(((v, line_of(v)) for v in torn[:20]), key=_line, default=None)

    def _observe_inferred_moments(self, values: set[str]) -> None:
        self._forms = {
            k: form for k, form in self._forms.items() if all(map(form.fullmatch, values))
        }
        parsed = list(map(moments.parse, values)) if self._forms else []
        if None in parsed:
            self._forms = {}
        elif "iso" in self._forms:
            self._offsets |= {moment.utcoffset() for moment in parsed if moment}

    def _observe_declared_moments(self, values: set[str], line_of: Callable[[str], int]) -> None:
        unsure = [value for value in values if moments.may_be_either_order(value)]
        for value in unsure:
            readings = {order: moments.parse(value, order) for order in self._orders}
            self._orders = [order for order in self._orders if readings[order]]
            if not self._orders:
                raise self._error(
                    f"{value!r} is not a date in the day and month order of the column's other "
                    "values. Write the dates as YYYY-MM-DD.",
                    line_of(value),
                )
            if not self._doubt and len({readings[order] for order in self._orders}) > 1:
                self._doubt = value, line_of(value)

    @property
    def differs_from_dbt(self) -> bool:
        if self._dbt_sees_numbers:
            return self.sql_type not in ("integer", "double precision")
        return not self._declared and self.sql_type == "timestamp with time zone"

    @property
    def settled_mark(self) -> str | None:
        """The decimal mark, if this column's values alone show it."""
        is_settled = len(self._readings) == 1 and self._readings[0].scale
        return self._readings[0].mark if is_settled else None

    def decide(self, marks_in_file: set[str]) -> None:
        if self._declared in ("date", "timestamp", "timestamptz"):
            if self._doubt and len(self._orders) > 1:
                raise self._error(
                    f"the date {self._doubt[0]!r} is ambiguous: nothing in the column tells "
                    "whether the day or the month comes first. Write the dates as YYYY-MM-DD.",
                    self._doubt[1],
                )
            return
        reading = self._chosen_reading(marks_in_file)
        self._mark = reading.mark if reading else "."
        if self._declared:
            return
        if self._is_empty:
            self.sql_type = "integer"
        elif self._is_boolean:
            self.sql_type = "boolean"
        elif reading:
            self.sql_type = reading.sql_type() or "text"
        elif self._forms and not any(self._offsets):
            self.sql_type = _INFERRED_TYPES[next(iter(self._forms))]
        elif self._forms and None not in self._offsets:
            self.sql_type = "timestamp with time zone"

    def _chosen_reading(self, marks_in_file: set[str]) -> numbers.Reading | None:
        if len(self._readings) < 2 or not self._doubt:
            return self._readings[0] if self._readings else None
        value, line = self._doubt
        marks = marks_in_file or self._customary_marks(value)
        if len(marks) != 1:
            raise self._error(
                f"the number {value!r} is ambiguous: nothing in the file tells whether its mark "
                "is a decimal mark or groups thousands. Save the file with commas between values "
                "and decimal points, or declare the column as text.",
                line,
            )
        return next(reading for reading in self._readings if reading.mark in marks)

    def _customary_marks(self, value: str) -> set[str]:
        """Semicolons come from spreadsheets with decimal commas, unless dbt was told of them."""
        from_spreadsheet = self._file.delimiter == ";" and not self._file.is_delimiter_given
        mark = "," if from_spreadsheet else "."
        return {mark} if mark in value else set()

    def converted(self, cells: Sequence[str], lines: list[int]) -> Sequence[str | None]:
        kind = family(self.sql_type)
        if kind in ("date", "timestamp", "timestamptz"):
            is_plain = all(map(_PADDED_ISO.fullmatch, cells)) and kind != "date"
        else:
            is_plain = self._is_plain or kind in ("text", "boolean")
        if is_plain and not self._needs_cleaning:
            return cells
        spellings: dict[str, str | None] = {}
        for cell in set(cells):
            value = cell.strip()
            if value in NULLS or kind == "text":
                spellings[cell] = None if value in NULLS else cell
            elif (spelling := value if is_plain else self._respelt(value, kind)) is not None:
                spellings[cell] = spelling
            else:
                cause = f"{value!r} is not a valid {self.sql_type}. Correct it or column_types."
                raise self._error(cause, lines[cells.index(cell)])
        return [spellings[cell] for cell in cells]

    def _respelt(self, value: str, kind: str) -> str | None:
        """Spellings that we don't know, such as 007 or 'infinity', are left to the warehouse."""
        if kind in ("integer", "number"):
            number = numbers.canonical(value, self._mark)
            if number is None:
                is_padded = re.fullmatch(
                    r"[-+]?[0-9]+" + (r"\.?[0-9]*" * (kind == "number")), value
                )
                return value if is_padded else None
            return numbers.as_integer(number) if kind == "integer" else number
        moment: datetime | None = moments.parse(value, self._orders[0])
        return moments.spelt(moment, kind) if moment else value

    def _error(self, cause: str, line: int) -> ProjectError:
        return ProjectError(f"in the column {self.name!r}, {cause}", self._file.shown, line)


def _line(doubt: tuple[str, int]) -> int:
    return doubt[1]


def infer(file: SeedFile, declared: dict[str, str]) -> tuple[list[SeedColumn], int]:
    """Read the whole file once, and return its columns and its number of rows."""
    columns = [SeedColumn(name, declared.get(name), file) for name in file.names]
    rows = 0
    for lines, cells in file.chunks():
        rows += len(lines)
        for column, values in zip(columns, cells, strict=True):
            column.observe(values, lines)
    marks = {mark for column in columns if (mark := column.settled_mark)}
    for column in columns:
        column.decide(marks)
    return columns, rows
