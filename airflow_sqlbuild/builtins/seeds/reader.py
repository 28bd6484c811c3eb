"""Splitting a seed file into a header and rows, as people really save such files."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.manifest.files import decode

MAX_FIELD_CHARACTERS = 16_000_000
SEPARATORS = ",;\t|"
_SAMPLE_RECORDS = 60
_CHUNK_CELLS = 50_000
_NUMERIC = re.compile(r"\s*[-+]?\d[\d.,:/ -]*")
_CSV_CAUSES = {
    "unexpected end of data": "a quote opens here and is never closed. Close it",
    "expected after": 'text follows a closing quote. Write a quote inside a value as ""',
    "field limit": f"a value is over {MAX_FIELD_CHARACTERS:,} characters. Look for an open quote",
}

csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD_CHARACTERS))


class Record(NamedTuple):
    line: int
    cells: list[str]


class Chunk(NamedTuple):
    lines: list[int]
    columns: list[tuple[str, ...]]


class SeedFile:
    """Reads in chunks, so memory doesn't grow with the number of rows."""

    def __init__(self, path: Path, shown: str, delimiter: str | None = None) -> None:
        self.path, self.shown = path, shown
        self.is_delimiter_given = bool(delimiter)
        self._skips_spaces = False
        self.delimiter = delimiter or max(SEPARATORS, key=self._plausibility)
        sample = self._sample(self.delimiter)
        # "a, b" all through the file, header included, is a way of writing the separator.
        later_cells = [cell for _, cells in sample for cell in cells[1:]]
        self._skips_spaces = all(cell.startswith(" ") for cell in later_cells) and bool(later_cells)
        sample = self._sample(self.delimiter) if self._skips_spaces else sample
        if not (header := _find_header(sample, self.delimiter)):
            next(self._records(self.delimiter), None)  # a broken first line explains itself
            raise ProjectError("the file is empty. Give it at least a header line.", shown, 1)
        self._header = header
        self.names = self._column_names(header)
        self.separator_rows = 0

    def chunks(self) -> Iterator[Chunk]:
        self.separator_rows = 0
        width, lines, rows = len(self.names), [], []
        records = (pair for pair in self._records(self.delimiter) if pair[0] > self._header.line)
        for line, cells in _with_inner_blanks_as_nulls(records) if width == 1 else records:
            if len(cells) != width or not cells[0]:
                if (fitted := self._fitted(line, cells)) is None:
                    continue
                cells = fitted
            lines.append(line)
            rows.append(cells)
            if len(rows) * width >= _CHUNK_CELLS:
                yield Chunk(lines, list(zip(*rows, strict=True)))
                lines, rows = [], []
        if rows:
            yield Chunk(lines, list(zip(*rows, strict=True)))

    def _fitted(self, line: int, cells: list[str]) -> list[str] | None:
        """Return an unusual row at the header's width, or None if it is a blank line."""
        width = len(self.names)
        if not _filled(cells):
            if not cells or (len(cells) == 1 and width > 1):
                return None
            self.separator_rows += 1
            return [""] * width
        if len(cells) < width or _filled(cells[width:]):
            raise ProjectError(
                f"this row has {len(cells)} value{'s' * (len(cells) > 1)}, but the header on line "
                f"{self._header.line} has {width}. "
                f"Put quotes around any value that holds {self.delimiter!r}.",
                self.shown,
                line,
            )
        return cells[:width]

    def _column_names(self, header: Record) -> list[str]:
        names = [cell.strip() for cell in header.cells]
        last = max(index for index, name in enumerate(names) if name)
        # Spreadsheets pad lines with separators. An unnamed column that holds values is kept.
        if last + 1 < len(names):
            rows = (cells for line, cells in self._records(self.delimiter) if line > header.line)
            if not any(_filled(cells[last + 1 :]) for cells in rows):
                names = names[: last + 1]
        if names.count("") > 1:
            message = f"{names.count('')} columns have no name. Give each one, on a single line."
            raise ProjectError(message, self.shown, header.line)
        # One unnamed column, such as a data frame's index, gets a letter, as in dbt.
        names = [name or chr(97 + i % 26) * (i // 26 + 1) for i, name in enumerate(names)]
        for name, count in Counter(names).items():
            if count > 1:
                message = f"the header has a duplicate column, {name!r}. Rename one of them."
                raise ProjectError(message, self.shown, header.line)
        return names

    def _plausibility(self, delimiter: str) -> tuple[bool, bool, int, int]:
        sample = self._sample(delimiter)
        header = _find_header(sample, delimiter)
        if header is None or len(header.cells) < 2:
            return False, delimiter == ",", 0, 0
        width = len(header.cells)
        rows = [cells for line, cells in sample if line > header.line and _filled(cells)]
        is_even = all(len(cells) == width for cells in rows)
        return True, is_even, -header.line, width

    def _sample(self, delimiter: str) -> list[Record]:
        sample = []
        try:
            for line, cells in islice(self._records(delimiter), _SAMPLE_RECORDS):
                sample.append(Record(line, cells))
        except _Malformed:
            pass  # perhaps only under this delimiter; reading in earnest will tell
        return sample

    def _records(self, delimiter: str) -> Iterator[tuple[int, list[str]]]:
        line = 1
        try:
            with self.path.open(encoding="utf-8-sig") as file:
                lines, skips = self._checked(file), self._skips_spaces
                reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=skips, strict=True)
                for cells in reader:
                    yield line, cells
                    line = reader.line_num + 1
        except csv.Error as error:
            cause = next((c for key, c in _CSV_CAUSES.items() if key in str(error)), str(error))
            raise _Malformed(f"{cause}.", self.shown, line) from None
        except UnicodeDecodeError:
            with self.path.open("rb") as raw:
                for number, content in enumerate(raw, 1):
                    decode(content, self.shown, number)
            raise
        except OSError as error:
            raise ProjectError(f"the file can't be read: {error.strerror}.", self.shown) from None

    def _checked(self, lines: Iterable[str]) -> Iterator[str]:
        for number, text in enumerate(lines, 1):
            if "\0" in text:
                cause = "the file holds NUL bytes, so it is not UTF-8 text. Save it again as UTF-8."
                raise ProjectError(cause, self.shown, number)
            yield text


class _Malformed(ProjectError):
    pass


def _with_inner_blanks_as_nulls(
    records: Iterable[tuple[int, list[str]]],
) -> Iterator[tuple[int, list[str]]]:
    """In a file of one column, a blank line is how a NULL is written, unless no row follows."""
    blanks: list[int] = []
    for line, cells in records:
        if cells:
            yield from ((blank, [""]) for blank in blanks)
            yield line, cells
            blanks.clear()
        else:
            blanks.append(line)


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _find_header(sample: list[Record], delimiter: str) -> Record | None:
    """Return the first record, or a later one if all those above it are plainly a title."""
    records = [record for record in sample if _filled(record.cells)]
    for index, candidate in enumerate(records[:12]):
        below = [record.cells for record in records[index + 1 :]]
        width = len(candidate.cells)
        is_header = (
            _filled(candidate.cells) > 1
            and not any(map(_NUMERIC.fullmatch, candidate.cells))
            and 2 * sum(len(cells) == width for cells in below) >= len(below)
        )
        if is_header:
            above = records[:index]
            is_set_off = bool(above) and candidate.line > above[-1].line + 1
            if all(_is_title(r.cells, candidate, below, is_set_off, delimiter) for r in above):
                return candidate
            break
    return records[0] if records else None


def _is_title(
    cells: list[str], header: Record, below: list[list[str]], is_set_off: bool, delimiter: str
) -> bool:
    if _filled(cells) > 1 or not cells[0].strip() or re.search(r"[,;\t|]\S", cells[0]):
        return is_set_off and _filled(cells) < _filled(header.cells)
    # One word above "a;b" could be the header of a single column whose values hold semicolons.
    is_one_word = len(cells) == 1 and cells[0].strip().isidentifier()
    has_numbers = any(_NUMERIC.fullmatch(cell) for row in below for cell in row)
    return not is_one_word or is_set_off or has_numbers or delimiter == ","
