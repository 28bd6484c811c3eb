"""What the command line prints."""

import json
import logging
import sys
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import click

from airflow_sqlbuild.engine.results import Result, timestamp
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.manifest.nodes import Entry

_LEVELS = {"debug": 10, "info": 20, "warn": 30, "error": 40, "none": 50}
_COLOURS = {"success": "green", "pass": "green", "warn": "yellow", "skipped": "yellow"}
_OUTCOMES = {"warn": "WARN", "skipped": "SKIP", "no-op": "NO-OP"}

_SLOWEST = 3


class _Printer(logging.Handler):
    def __init__(self, level: int, as_json: bool) -> None:
        super().__init__()
        self.least, self.as_json = level, as_json

    def emit(self, record: logging.LogRecord) -> None:
        is_wanted = record.levelno >= self.least and not hasattr(record, "task_log_only")
        if not is_wanted and not hasattr(record, "always"):
            return
        if self.as_json:
            level = next(name for name, least in _LEVELS.items() if record.levelno <= least)
            info = {"ts": timestamp(datetime.now(UTC)), "level": level}
            info["msg"] = click.unstyle(self.format(record)).strip()
            click.echo(json.dumps({"data": {}, "info": info}), sys.stdout)
        else:
            label = "Warning: " if record.levelno == logging.WARNING else ""
            click.echo(label + self.format(record), sys.stdout)


def start_logging(options: Mapping[str, Any]) -> None:
    usual = "debug" if options["debug"] else "error" if options["quiet"] else "info"
    level = options["log_level"] or usual
    log.handlers = [_Printer(_LEVELS[level], options["log_format"] == "json")]
    log.setLevel(min(_LEVELS[level], logging.INFO))
    log.propagate = False


def answer(text: str) -> None:
    """Print what the command was asked for, which --quiet doesn't hide."""
    log.info("%s", text, extra={"always": True})


def is_watched() -> bool:
    """Whether progress lines are printed, and to a terminal."""
    (printer,) = log.handlers
    is_usual = (
        isinstance(printer, _Printer) and printer.least == logging.INFO and not printer.as_json
    )
    return is_usual and sys.stdout.isatty()


def counted(count: int, noun: str) -> str:
    plurals = {"analysis": "analyses", "saved query": "saved queries"}
    return f"{count} {noun if count == 1 else plurals.get(noun, f'{noun}s')}"


def label(entry: Entry) -> str:
    kind = entry.materialized if entry.resource_type == "model" else entry.resource_type
    return f"{kind} {entry.name}" + (f" v{entry.version}" if entry.version else "")


class Progress:
    def __init__(self, entries: Mapping[str, Entry], total: int) -> None:
        self._entries, self._total = entries, total
        self._count = 0

    def __call__(self, result: Result) -> None:
        self._count += 1
        status = click.style(f"{result.status.upper():7}", _colour(result))
        note = "" if result.failed or not result.message else f"{result.message}, "
        place = f"{self._count:>{len(str(self._total))}}/{self._total}"
        log.info(
            "%s %s %s [%s%.2fs]", place, status, self._label(result), note, result.execution_time
        )

    def _label(self, result: Result) -> str:
        return label(self._entries[result.unique_id])

    def summarize(self, results: list[Result], seconds: float) -> None:
        for result in sorted(results, key=lambda each: not each.failed):
            if result.failed or result.status == "warn":
                where = (
                    ""
                    if result.error
                    else f" ({self._entries[result.unique_id].original_file_path})"
                )
                heading = click.style(result.status.upper(), _colour(result))
                level = logging.ERROR if result.failed else logging.INFO
                log.log(level, "\n%s %s%s\n%s", heading, self._label(result), where, result.message)
        timed = sorted((r for r in results if r.execution_time), key=lambda r: -r.execution_time)
        if len(timed) > _SLOWEST:
            lines = [f"{r.execution_time:8.2f}s {self._label(r)}" for r in timed[:_SLOWEST]]
            log.info("\nSlowest:\n%s", "\n".join(lines))
        counts = Counter(map(_outcome, results))
        shown = ["PASS", "WARN", "ERROR", "SKIP", "NO-OP", *({"REUSED"} & counts.keys())]
        tally = " ".join(f"{name}={counts[name]}" for name in shown)
        log.info("\nDone in %.2fs. %s TOTAL=%d", seconds, tally, len(results))


def _outcome(result: Result) -> str:
    if result.failed:
        return "ERROR"
    return "REUSED" if result.is_reused else _OUTCOMES.get(result.status, "PASS")


def _colour(result: Result) -> str | None:
    return "red" if result.failed else _COLOURS.get(result.status)
