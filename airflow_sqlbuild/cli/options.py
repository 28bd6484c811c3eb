"""dbt's flags and `DBT_*` variables."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from airflow_sqlbuild.manifest.methods import RESOURCE_TYPES
from airflow_sqlbuild.manifest.selectors import INDIRECT_MODES
from airflow_sqlbuild.manifest.values import as_list

Options = list[click.Parameter]


def _option(*names: str, **settings: Any) -> click.Option:
    long_name = next(name for name in names if name.startswith("--")).partition("/")[0]
    stem = long_name[2:].replace("-", "_").upper()
    return click.Option(names, envvar=[f"DBT_ENGINE_{stem}", f"DBT_{stem}"], **settings)


def _switch(*names: str, help: str | None = None, default: bool = False) -> click.Option:
    spellings = [f"{n}/--no-{n[2:]}" if n.startswith("--") else n for n in names]
    return _option(*spellings, default=default, help=help, hidden=help is None)


def yaml_mapping(context: click.Context, parameter: click.Parameter, text: str | None) -> Any:
    import yaml

    try:
        value = yaml.safe_load(text or "{}")
    except yaml.YAMLError:
        value = None
    if not isinstance(value, dict):
        raise click.BadParameter("write a YAML mapping, such as '{day: 2026-01-31}'.")
    return value


def _warning_rules(context: click.Context, parameter: click.Parameter, text: str | None) -> Any:
    """Map each warning that is named to error, warn or silence."""
    given = yaml_mapping(context, parameter, text) if text else {}
    rules: dict[str, str] = {}
    for key, outcome in _WARNING_KEYS.items():
        rules |= dict.fromkeys(map(str, as_list(given.pop(key, None))), outcome)
    if given:
        raise click.BadParameter(f"{next(iter(given))!r} is not error, warn or silence.")
    for name in rules.keys() - {"all", "*", NO_MATCH, NOTHING_TO_DO}:
        if "Deprecation" not in name:  # we give none of those, so there is nothing to change
            cause = f"{name} is not supported. Use all, {NO_MATCH} or {NOTHING_TO_DO}."
            raise click.BadParameter(cause)
    return rules


_LOG_FORMATS = click.Choice(["text", "json", "debug", "default"], case_sensitive=False)
NO_MATCH, NOTHING_TO_DO = "NoNodesForSelectionCriteria", "NothingToDo"
_WARNING_KEYS = {
    **dict.fromkeys(["error", "include"], "error"),
    **dict.fromkeys(["warn", "exclude"], "warn"),
    "silence": "silence",
}
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_STATE = click.Path(file_okay=False, path_type=Path)
_TIME = click.DateTime(["%Y-%m-%d", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S"])
# Scripts pass these. They tune parts of dbt that have no counterpart here.
_IGNORED_SWITCHES = (
    *("use-colors", "use-colors-file", "send-anonymous-usage-stats", "version-check"),
    *("static-parser", "populate-cache", "cache-selected-only", "show-all-deprecations"),
)
_IGNORED_VALUES = ("log-path", "log-level-file", "log-format-file", "printer-width")

COMMON: Options = [
    _option("--project-dir", type=_FOLDER, help="The folder with dbt_project.yml."),
    _option("--profiles-dir", type=_FOLDER, help="The folder with profiles.yml."),
    _option("--profile", help="The profile to use, in place of the project's."),
    _option("--target", "-t", help="The profile's target to use."),
    click.Option(["--conn-id"], help="An Airflow connection to use in place of profiles.yml."),
    click.Option(["--schema"], help="With --conn-id, the schema to build into."),
    _option("--state", type=_STATE, help="A folder with the artifacts of an earlier run."),
    _switch("--defer", help="Read unselected nodes that are missing from where --state has them."),
    _option("--defer-state", type=_STATE, help="The artifacts to defer to, if not --state."),
    _switch("--favor-state", help="Defer even where this target has the relation."),
    _option("--target-path", help="Where to write artifacts. Default: target."),
    click.Option(["--vars"], callback=yaml_mapping, help="Vars, as a YAML mapping."),
    click.Option(["--threads"], type=click.IntRange(1), help="How many nodes run at once."),
    _switch("--quiet", "-q", help="Print only failures and requested output."),
    _switch("--debug", "-d", help="Also print SQL and tracebacks."),
    _option("--log-level", type=click.Choice(["debug", "info", "warn", "error", "none"])),
    _switch("--warn-error", help="Treat warnings as errors."),
    _option("--warn-error-options", callback=_warning_rules, help="Which warnings are errors."),
    _switch("--fail-fast", "-x", help="Stop at the first failure."),
    _switch("--write-json", default=True, help="Write manifest.json and run_results.json."),
    _switch("--partial-parse", default=True, help="Use the parse cache."),
    _option(
        "--log-format", type=_LOG_FORMATS, help="`json` prints each message as a line of JSON."
    ),
    *(_switch(f"--{name}") for name in _IGNORED_SWITCHES),
    *(_option(f"--{name}", hidden=True) for name in _IGNORED_VALUES),
]
SELECTING: Options = [
    click.Option(["--select", "-s", "--models", "-m"], multiple=True, help="Nodes to include."),
    click.Option(["--exclude"], multiple=True, help="Nodes to leave out."),
    click.Option(["--selector"], help="A selector from selectors.yml."),
    _option("--indirect-selection", type=click.Choice(INDIRECT_MODES), help="Which tests follow."),
]
_TYPES = click.Choice([*RESOURCE_TYPES, "all", "default"])
BY_TYPE: Options = [
    _option("--resource-types", "--resource-type", "resource_type", multiple=True, type=_TYPES),
    _option(
        *("--exclude-resource-types", "--exclude-resource-type", "exclude_resource_type"),
        multiple=True,
        type=_TYPES,
    ),
]
INLINE = click.Option(["--inline"], help="SQL to use in place of a node's.")
OUTPUT = click.Option(["--output"], type=click.Choice(["text", "json"]), default="text")
SHOW = click.Option(["--show"], is_flag=True, help="Print the first rows of each seed.")
FULL_REFRESH = _option("--full-refresh", "-f", is_flag=True, help="Rebuild from nothing.")
EMPTY = _switch("--empty", help="Read no rows from refs and sources.")
STORE_FAILURES = _option("--store-failures", is_flag=True, help="Keep failing rows in tables.")
GATE = click.Option(["--gate"], is_flag=True, help="Publish a node only if its own tests pass.")
REUSE = click.Option(["--reuse"], is_flag=True, help="Leave unchanged nodes alone.")
EVENT_TIME: Options = [
    _option("--event-time-start", type=_TIME, help="The start of the microbatch window (UTC)."),
    _option("--event-time-end", type=_TIME, help="The end of that window, exclusive."),
]

_TAKE_SEVERAL = {
    name
    for option in (*SELECTING, *BY_TYPE)
    if option.multiple
    for name in (*option.opts, "--output-keys")
}
_TAKE_ONE = {name for o in COMMON if not getattr(o, "is_flag", False) for name in o.opts}


def normalized(arguments: list[str], is_command: Callable[[str], bool]) -> list[str]:
    """Respell what dbt accepts and click doesn't: flags before the command, and `-s a b`."""
    words: list[str] = []
    flags: list[str] = []
    repeating = None
    for previous, word in zip(["", *arguments], arguments, strict=False):
        if word.startswith("-"):
            repeating = word if word in _TAKE_SEVERAL else None
            flags.append(word)
        elif repeating:
            flags += [word] if previous == repeating else [repeating, word]
        elif previous not in _TAKE_ONE and words in ([], ["source"], ["docs"]) and is_command(word):
            words.append(word)
        else:
            flags.append(word)
    return [*words, *flags]
