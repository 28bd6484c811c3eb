"""`debug`: each thing that a run needs, checked in turn."""

import platform
import sys
from contextlib import closing
from typing import Any

import click

from airflow_sqlbuild.cli.console import answer, counted, start_logging
from airflow_sqlbuild.cli.profiles import Profile, Settings
from airflow_sqlbuild.cli.workspace import Workspace
from airflow_sqlbuild.errors import SqlBuildError
from airflow_sqlbuild.version import DBT_VERSION, __version__

_SHOWN = ("type", "host", "port", "user", "path", "database", "schema", "threads")


def diagnose(options: dict[str, Any]) -> bool:
    start_logging(options)
    answer(f"airflow-sqlbuild {__version__}, following dbt {DBT_VERSION}")
    answer(f"Python {platform.python_version()} at {sys.executable}\n")
    step = "Project"
    try:
        settings = Settings(options)
        _passed(step, str(settings.folder))
        step = "Target"
        profile = Profile(settings, options)
        _passed(step, f"{profile.target.name}, from {profile.origin}")
        for key in _SHOWN:
            if (value := profile.target.get(key)) is not None:
                answer(f"        {key}: {value}")
        step = "Connection"
        with profile.open() as connect, closing(connect()) as warehouse:
            _passed(step, warehouse.query("select version()")[0][0])
        if not options["connection"]:
            step = "Parse"
            _passed(step, counted(len(Workspace("debug", options).manifest.entries), "node"))
    except SqlBuildError as error:
        answer(f"{click.style('ERROR', 'red')} {step}: {error}")
        return False
    answer("\nAll checks passed.")
    return True


def _passed(step: str, detail: str) -> None:
    answer(f"{click.style('OK   ', 'green')} {step}: {detail}")
