"""Everything besides its files that a parse can depend on."""

import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from airflow_sqlbuild.manifest.values import plain, tagged
from airflow_sqlbuild.version import __version__

# The kind, name and digest of an environment variable, flag or target field that a parse read.
Read = tuple[str, str, str]

DEFAULT_FLAGS: dict[str, Any] = {
    "WHICH": "build",
    "FULL_REFRESH": False,
    "STORE_FAILURES": False,
    "EMPTY": False,
    "WARN_ERROR": None,
    "FAIL_FAST": False,
    "DEBUG": False,
    "QUIET": False,
    "INDIRECT_SELECTION": "eager",
    "INVOCATION_COMMAND": "airflow-sqlbuild build",
}


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(plain(value), sort_keys=True).encode()).hexdigest()[:20]


@dataclass
class TargetInfo:
    """What projects see as `target`. It never holds a password."""

    type: str
    name: str
    schema: str
    given: dict[str, Any] = field(default_factory=dict)
    # Asks the connection for a field that is not given.
    look_up: Callable[[str], Any] | None = None

    def get(self, key: str) -> Any:
        """Return a field, or None if this target has no such field."""
        known = {"type": self.type, "name": self.name, "schema": self.schema} | self.given
        key = {"dbname": "database", "target_name": "name"}.get(key, key)
        if key not in known and self.look_up:
            known[key] = self.given[key] = self.look_up(key)
        return known.get(key)


@dataclass(frozen=True)
class Interval:
    """The time that a DAG run stands for. `start` equals `end` where that is only a moment."""

    start: datetime
    end: datetime
    # A backfill: just this time, with no lookback and no catching up from `begin`.
    is_exact: bool = False
    # A cleared run, which is exact if an earlier run of this time has caught up.
    is_rerun: bool = False


@dataclass
class Inputs:
    project_dir: Path
    target: TargetInfo
    vars: dict[str, Any] = field(default_factory=dict)
    # Vars whose values only a task knows. Parsing sees a stand-in for them.
    late_vars: frozenset[str] = frozenset()
    flags: dict[str, Any] = field(default_factory=dict)
    # What the keys of all of a DAG's runs start with, so that the cache can keep just a few.
    family: str = ""

    def key(self) -> str:
        """Digest what every parse depends on. The rest counts only if the project reads it."""
        target = [self.target.type, self.target.name, self.target.schema]
        # As text, since the order within a var counts and `digest` would lose it.
        variables = {name: json.dumps(plain(value, tagged)) for name, value in self.vars.items()}
        return self.family + digest([__version__, target, variables, sorted(self.late_vars)])

    def set_late_vars(self, values: dict[str, Any]) -> bool:
        """Take a run's values, and say whether they differ from those that parsing saw."""
        before = self.key()
        self.vars.update(values)
        if differ := self.key() != before:
            self.family = f"run-{before}-"
        return differ

    def read(self, kind: str, name: str) -> Any:
        if kind == "env":
            return os.environ.get(name, self._dotenv.get(name))
        if kind == "flag":
            return self.flags.get(name, DEFAULT_FLAGS.get(name))
        return self.target.get(name)

    def still_gives(self, reads: list[Read]) -> bool:
        return all(digest(self.read(kind, name)) == was for kind, name, was in reads)

    @cached_property
    def _dotenv(self) -> dict[str, str | None]:
        path = self.project_dir / ".env"
        if not path.is_file():
            return {}
        from dotenv import dotenv_values

        return dotenv_values(path, encoding="utf-8-sig")
