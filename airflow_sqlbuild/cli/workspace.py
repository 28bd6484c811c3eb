"""What every command starts from: the project, its profile and its manifest."""

import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from airflow_sqlbuild.cli.console import start_logging
from airflow_sqlbuild.cli.options import NO_MATCH
from airflow_sqlbuild.cli.profiles import Profile, Settings
from airflow_sqlbuild.engine.load import load_manifest
from airflow_sqlbuild.engine.plan import selected_nodes
from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.manifest.inputs import Inputs
from airflow_sqlbuild.manifest.selection import Selection
from airflow_sqlbuild.manifest.state import State

if TYPE_CHECKING:
    from airflow_sqlbuild.engine.artifacts import Artifacts
    from airflow_sqlbuild.templating.invocation import Invocation
    from airflow_sqlbuild.warehouses.base import Connect

_FLAGS = (
    *("full_refresh", "store_failures", "empty", "warn_error", "fail_fast", "debug", "quiet"),
    *("indirect_selection", "event_time_start", "event_time_end", "select", "exclude", "selector"),
    *("target", "threads", "gate", "reuse"),
)


class Workspace:
    def __init__(self, which: str, options: dict[str, Any], shows_warnings: bool = True) -> None:
        start_logging(options)
        self.options = options
        settings = Settings(options)
        project_dir = settings.folder
        self.target_dir = project_dir / settings.target_path
        self.profile = Profile(settings, options)
        for key in ("warn_error", "fail_fast", "indirect_selection"):
            options[key] = options.get(key) or settings.raw.mapping("flags").get(key)
        rules = options["warn_error_options"]
        options["warn_error"] = options["warn_error"] or "error" in map(rules.get, ("all", "*"))
        flags = {key.upper(): options[key] for key in _FLAGS if options.get(key)}
        flags["WHICH"] = which
        flags["INVOCATION_COMMAND"] = " ".join(["airflow-sqlbuild", *sys.argv[1:]])
        late_vars = frozenset(options.get("run_var", ()))
        self.inputs = Inputs(project_dir, self.profile.target, options["vars"], late_vars, flags)
        self.manifest = load_manifest(self.inputs, options["partial_parse"])
        if shows_warnings:
            self.warn(self.manifest.warnings)

    def warn(self, warnings: list[str], name: str = "") -> None:
        """`name` is what --warn-error-options calls these warnings."""
        usual = "error" if self.options["warn_error"] else "warn"
        outcome = self.options["warn_error_options"].get(name, usual)
        if warnings and outcome == "error":
            raise ProjectError("\n".join(warnings))
        for warning in warnings if outcome == "warn" else ():
            log.warning("%s", warning)

    @property
    def selection(self) -> Selection:
        options = self.options
        indirect = options["indirect_selection"] or "eager"
        asked = options["select"], options["exclude"], options["selector"]
        return Selection(*asked, indirect, self.state, State(self.target_dir))

    @cached_property
    def state(self) -> State | None:
        return State(self.inputs.project_dir / path) if (path := self.options["state"]) else None

    @contextmanager
    def connected(self) -> Iterator["Connect"]:
        """Give a source of connections. With --defer, refs look through it while it lasts."""
        options, invocation = self.options, self.invocation
        usual = invocation.node
        with self.profile.open() as connect:
            if options["defer"]:
                from airflow_sqlbuild.engine.deferral import Deferral

                other = options["defer_state"]
                if not (state := State(self.inputs.project_dir / other) if other else self.state):
                    raise ProjectError("--defer needs a manifest to defer to. Pass --state.")
                invocation.node = Deferral(invocation, state, connect, options["favor_state"])
            try:
                yield connect
            finally:
                invocation.node = usual

    def resource_types(self, usual: Collection[str], every: Collection[str] = ()) -> set[str]:
        asked = set(self.options.get("resource_type") or ["default"])
        asked |= set(usual) if "default" in asked else set()
        asked |= set(every or usual) if "all" in asked else set()
        return (asked & {*usual, *every}) - set(self.options.get("exclude_resource_type") or ())

    def select(self, usual: Collection[str]) -> list[str]:
        found, warnings = selected_nodes(self.manifest, self.selection, self.resource_types(usual))
        self.warn(warnings, NO_MATCH)
        return found

    @cached_property
    def invocation(self) -> "Invocation":
        from airflow_sqlbuild.engine.start import start_invocation

        return start_invocation(self.inputs, self.manifest)

    @cached_property
    def artifacts(self) -> "Artifacts":
        from airflow_sqlbuild.engine.artifacts import Artifacts

        return Artifacts(self.invocation, self.target_dir, self.options["write_json"])
