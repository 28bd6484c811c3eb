"""Errors of one shape: `path:line: what happened. What to do.`"""

from collections.abc import Iterable, Sequence
from typing import Self

from airflow_sqlbuild.secrets import scrub


class SqlBuildError(Exception):
    """A failure that the user can act on, shown without a traceback."""

    def __init__(self, message: str, path: str | None = None, line: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.path = path
        self.line = line
        self.calls: list[str] = []

    def at(self, path: str, line: int | None = None) -> Self:
        """Say where it happened, unless something closer to the cause already has."""
        if self.path is None:
            self.path, self.line = path, line
        return self

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else self.path
        head = f"{place}: {self.message}" if self.path else self.message
        return scrub("\n  ".join([head, *self.calls]))


class ProjectError(SqlBuildError):
    """A mistake in the project, its data or its settings. Trying again would repeat it."""


class WarehouseError(SqlBuildError):
    """The warehouse refused a statement."""

    def __init__(self, message: str, code: str = "", sql_line: str | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.sql_line = sql_line
        self.remedy = "Correct the SQL or the data that it reads."


class TransientError(WarehouseError):
    """A lost connection, a deadlock, a lock timeout or a cancelled query. Worth another try."""


def combined(errors: Sequence[SqlBuildError]) -> ProjectError:
    texts = list(dict.fromkeys(map(str, errors)))
    heading = [f"The project has {len(texts)} errors:"] if len(texts) > 1 else []
    return ProjectError("\n".join([*heading, *texts]))


def did_you_mean(name: object, known: Iterable[str], otherwise: str = "") -> str:
    """Return a sentence to append to a message: the closest known name, or other advice."""
    from difflib import get_close_matches

    close = get_close_matches(str(name), sorted(known), n=1)
    advice = f"Did you mean {close[0]!r}?" if close else otherwise
    return f" {advice}" if advice else ""
