"""`retry`: the last command again, with its options, on the nodes that it didn't finish."""

from typing import Any

from airflow_sqlbuild.cli import running
from airflow_sqlbuild.cli.console import start_logging
from airflow_sqlbuild.cli.profiles import Settings
from airflow_sqlbuild.cli.workspace import Workspace
from airflow_sqlbuild.engine.results import FAILED
from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.manifest.state import State

_RUNNERS = {
    **dict.fromkeys(["build", "run", "seed", "snapshot", "test"], running.run_nodes),
    **dict.fromkeys(["compile", "generate"], running.compile_nodes),
}


def retry(given: dict[str, Any]) -> bool:
    start_logging(given)
    settings = Settings(given)
    last = State(settings.folder / (given["state"] or settings.target_path))
    before = last.read("run_results.json")["args"]
    unfinished = {key for key, status in last.statuses.items() if status in {*FAILED, "skipped"}}
    if not unfinished:
        log.info("Nothing to retry: the last command left no node unfinished.")
        return True
    # Here --state said where the results are. What was deferred to stays as it was.
    options = given | {"state": None, "select": (), "exclude": (), "selector": None}
    options |= {key: options.get(key) or before[key] for key in running.REPEATED if key in before}
    which = before.get("which")
    if which == "run-operation":
        workspace = Workspace(which, options)
        return running.run_operation(workspace, before["macro"], before.get("args") or {})
    if which not in _RUNNERS:
        raise ProjectError(f"the last command was {which}, which has no retry. Run it again.")
    workspace = Workspace(which, options)
    entries = workspace.manifest.entries
    if options.get("gate"):  # new rows must pass every test, not only those that failed
        tests = [key for key in last.statuses if key.startswith("test.") and key in entries]
        unfinished |= {key for key in tests if not unfinished.isdisjoint(entries[key].parents)}
    keys = [k for k in entries if k in unfinished and entries[k].resource_type != "operation"]
    if not keys and not unfinished.isdisjoint(entries):
        raise ProjectError(f"only a hook failed, and hooks run with nodes. Run {which} again.")
    return _RUNNERS[which](workspace, keys)
