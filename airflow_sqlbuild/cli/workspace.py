"""What every command starts from: the project, its profile and its manifest."""

import sys
from collections.abc import Collection
from functools import cached_property
from typing import TYPE_CHECKING, Any

from airflow_sqlbuild.cli.console import start_logging
from airflow_sqlbuild.cli.profiles import Profile, find_project
from airflow_sqlbuild.engine.load import load_manifest
from airflow_sqlbuild.engine.plan import selected_nodes
from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.manifest.inputs import Inputs
from airflow_sqlbuild.manifest.selection import Selection

if TYPE_CHECKING:
    from airflow_sqlbuild.engine.artifacts import Artifacts
    from airflow_sqlbuild.templating.invocation import Invocation

_FLAGS = (
    *("full_refresh", "store_failures", "empty", "warn_error", "fail_fast", "debug", "quiet"),
    *("indirect_selection", "event_time_start", "event_time_end", "select", "exclude", "selector"),
    *("target", "threads"),
)


class Workspace:
    def __init__(self, which: str, options: dict[str, Any], shows_warnings: bool = True) -> None:
        usual = "debug" if options["debug"] else "error" if options["quiet"] else "info"
        start_logging(options["log_level"] or usual)
        self.options = options
        project_dir = find_project(options["project_dir"])
        self.profile = Profile(project_dir, options)
        for key in ("warn_error", "fail_fast", "indirect_selection"):
            options[key] = options.get(key) or self.profile.flags.get(key)
        flags = {key.upper(): options[key] for key in _FLAGS if options.get(key)}
        flags["WHICH"] = which
        flags["INVOCATION_COMMAND"] = " ".join(["airflow-sqlbuild", *sys.argv[1:]])
        self.inputs = Inputs(project_dir, self.profile.target, options["vars"], flags=flags)
        self.manifest = load_manifest(self.inputs, options["partial_parse"])
        if shows_warnings:
            self.warn(self.manifest.warnings)

    def warn(self, warnings: list[str]) -> None:
        if warnings and self.options["warn_error"]:
            raise ProjectError("\n".join(warnings))
        for warning in warnings:
            log.warning("%s", warning)

    @property
    def selection(self) -> Selection:
        options = self.options
        indirect = options["indirect_selection"] or "eager"
        return Selection(options["select"], options["exclude"], options["selector"], indirect)

    def resource_types(self, usual: Collection[str], every: Collection[str] = ()) -> set[str]:
        asked = set(self.options.get("resource_type") or ["default"])
        asked |= set(usual) if "default" in asked else set()
        asked |= set(every or usual) if "all" in asked else set()
        return (asked & {*usual, *every}) - set(self.options.get("exclude_resource_type") or ())

    def select(self, usual: Collection[str]) -> list[str]:
        found, warnings = selected_nodes(self.manifest, self.selection, self.resource_types(usual))
        self.warn(warnings)
        return found

    @cached_property
    def invocation(self) -> "Invocation":
        from airflow_sqlbuild.engine.start import start_invocation

        return start_invocation(self.inputs, self.manifest)

    @cached_property
    def artifacts(self) -> "Artifacts":
        from airflow_sqlbuild.engine.artifacts import Artifacts

        folder = self.options["target_path"] or self.profile.target_path or "target"
        return Artifacts(
            self.invocation, self.inputs.project_dir / folder, self.options["write_json"]
        )
