"""Selection methods: each turns a value into a test of one node."""

import re
from collections.abc import Callable
from datetime import datetime
from fnmatch import fnmatchcase
from glob import glob
from os.path import basename, normpath, relpath, splitext
from typing import Any

from airflow_sqlbuild.errors import ProjectError, did_you_mean
from airflow_sqlbuild.manifest.manifest import Manifest
from airflow_sqlbuild.manifest.nodes import TESTS, Entry
from airflow_sqlbuild.manifest.state import State
from airflow_sqlbuild.manifest.values import as_list

Matcher = Callable[[Entry], bool]

RESOURCE_TYPES = (
    *("model", "seed", "snapshot", "function", "test", "unit_test", "source", "analysis"),
    *("exposure", "metric", "semantic_model", "saved_query", "operation"),
)
_BY_NAME = ("exposure", "metric", "semantic_model", "saved_query", "unit_test", "function")
# These compare with an earlier invocation, so matching nothing is good news and not a typo.
STATEFUL = ("state", "result", "source_status")
_STATUSES = (
    *("success", "error", "skipped", "pass", "fail", "warn"),
    *("runtime error", "partial success", "no-op"),
)


def matcher(manifest: Manifest, method: str, value: str) -> Matcher:
    name, *keys = method.split(".")
    if name == "config":
        return _config(manifest, keys, value)
    if name in ("group", "access"):
        return _config(manifest, [name], value)
    if name in _BY_NAME:
        return _named(name, value)
    if name not in _METHODS:
        known = [*_METHODS, *_BY_NAME, *STATEFUL, "config", "group", "access"]
        advice = did_you_mean(name, known, f"Use one of: {', '.join(sorted(known))}.")
        raise ProjectError(f"there is no selection method {name!r}.{advice}")
    return _METHODS[name](manifest, value)


def stateful_matcher(
    manifest: Manifest, method: str, value: str, earlier: State | None, current: State | None
) -> Matcher:
    if earlier is None or current is None:
        raise ProjectError(
            f"{method}:{value} compares with an earlier run. On the command line, pass --state "
            "with the folder of that run's artifacts."
        )
    if method == "state":
        return _state(manifest, value, earlier)
    if method == "result":
        _expect(method, value, _STATUSES)
        return lambda entry: earlier.statuses.get(entry.unique_id) == value
    _expect(method, value, ("fresher",))
    before, parse = earlier.load_times, datetime.fromisoformat
    now = current.load_times
    fresher = {key for key in now if key not in before or parse(now[key]) > parse(before[key])}
    return lambda entry: entry.unique_id in fresher


def _state(manifest: Manifest, value: str, earlier: State) -> Matcher:
    from airflow_sqlbuild.manifest.changes import ASPECTS, Changes

    aspects = (f"modified.{aspect}" for aspect in (*ASPECTS, "macros"))
    _expect("state", value, ("new", "old", "modified", "unmodified", *aspects))
    if value in ("new", "old"):
        return lambda entry: (entry.unique_id in earlier.nodes) == (value == "old")
    changes, (kind, _, aspect) = Changes(manifest, earlier), value.partition(".")
    return lambda entry: changes.has(entry.unique_id, aspect) == (kind == "modified")


def _fqn(manifest: Manifest, value: str) -> Matcher:
    wanted = value.split(".")
    # Most nodes lack this, which is quick to see. Every task makes its DAG's selections again.
    needed = re.split(r"[*?[]", value)[0].rpartition(".")[2]

    def starts(parts: list[str]) -> bool:
        if len(parts) < len(wanted):
            return False
        for index, part in enumerate(wanted):
            if "*" in part or "?" in part or "[" in part:
                return fnmatchcase(".".join(parts[index:]), ".".join(wanted[index:]))
            if part != parts[index]:
                return False
        return True

    def matches(entry: Entry) -> bool:
        whole = ".".join(entry.fqn)
        if not (needed in whole or needed in entry.name or entry.version):
            return False
        if entry.resource_type == "source":
            return False
        if fnmatchcase(entry.name, value):
            return True
        if entry.version and "_".join(entry.fqn[-2:]) == "_".join(wanted[-2:]):
            return True
        parts = whole.split(".")
        return starts(parts) or starts(parts[1:])

    return matches


def _path(manifest: Manifest, value: str) -> Matcher:
    root = manifest.project_dir
    found = {relpath(root / path, root) for path in glob(value, root_dir=root, recursive=True)}
    folders = tuple("" if path == "." else f"{path}/" for path in found)
    return lambda entry: (
        normpath(entry.original_file_path) in found
        or entry.original_file_path.startswith(folders)
        or (entry.patch_path or "").partition("://")[2] in found
    )


def _file(manifest: Manifest, value: str) -> Matcher:
    def matches(entry: Entry) -> bool:
        name = basename(entry.original_file_path)
        return fnmatchcase(name, value) or fnmatchcase(splitext(name)[0], value)

    return matches


def _tag(manifest: Manifest, value: str) -> Matcher:
    return lambda entry: any(fnmatchcase(tag, value) for tag in entry.tags)


def _package(manifest: Manifest, value: str) -> Matcher:
    name = manifest.root.name if value == "this" else value
    return lambda entry: fnmatchcase(entry.package_name, name)


def _source(manifest: Manifest, value: str) -> Matcher:
    parts = value.split(".")
    pattern = {1: f"*.{value}.*", 2: f"*.{value}"}.get(len(parts), value)
    return lambda entry: (
        entry.resource_type == "source"
        and all(map(fnmatchcase, [entry.package_name, *entry.fqn[-2:]], pattern.split(".")))
    )


def _named(resource_type: str, value: str) -> Matcher:
    package, _, name = value.rpartition(".")
    return lambda entry: (
        entry.resource_type == resource_type
        and fnmatchcase(entry.name, name)
        and fnmatchcase(entry.package_name, package or "*")
    )


def _resource_type(manifest: Manifest, value: str) -> Matcher:
    _expect("resource_type", value, RESOURCE_TYPES)
    return lambda entry: entry.resource_type == value


def _config(manifest: Manifest, keys: list[str], value: str) -> Matcher:
    def matches(entry: Entry) -> bool:
        found: Any = manifest.node(entry.unique_id).config
        for key in keys:
            found = found.get(key) if isinstance(found, dict) else None
        return any(
            str(item).lower() == value.lower()
            if isinstance(item, bool) or keys == ["severity"]
            else fnmatchcase(str(item), value)
            for item in as_list(found)
        )

    return matches


def _generic_name(manifest: Manifest, entry: Entry) -> str | None:
    metadata = manifest.node(entry.unique_id).properties.get("test_metadata")
    return metadata["name"] if metadata else None


def _test_type(manifest: Manifest, value: str) -> Matcher:
    _expect("test_type", value, ("generic", "schema", "singular", "data", "unit"))
    if value in ("unit", "data"):
        return _resource_type(manifest, "unit_test" if value == "unit" else "test")
    return lambda entry: (
        entry.resource_type == "test"
        and ((_generic_name(manifest, entry) is None) == (value == "singular"))
    )


def _test_name(manifest: Manifest, value: str) -> Matcher:
    return lambda entry: (
        entry.resource_type in TESTS
        and fnmatchcase(
            entry.name
            if entry.resource_type == "unit_test"
            else _generic_name(manifest, entry) or "",
            value,
        )
    )


def _version(manifest: Manifest, value: str) -> Matcher:
    _expect("version", value, ("latest", "prerelease", "old", "none"))

    def standing(entry: Entry) -> str:
        if entry.version is None or entry.is_latest:
            return "none" if entry.version is None else "latest"
        latest = manifest.node(entry.unique_id).properties["latest_version"]
        return "old" if version_order(entry.version) < version_order(latest) else "prerelease"

    return lambda entry: entry.resource_type == "model" and standing(entry) == value


def version_order(version: Any) -> tuple[float, str]:
    try:
        return float(version), ""
    except ValueError:
        return float("inf"), str(version)


def _expect(method: str, value: str, known: tuple[str, ...]) -> None:
    if value not in known:
        advice = did_you_mean(value, known, f"Use one of: {', '.join(known)}.")
        raise ProjectError(f"{method}:{value} is not a valid selector.{advice}")


_METHODS: dict[str, Callable[[Manifest, str], Matcher]] = {
    "fqn": _fqn,
    "path": _path,
    "file": _file,
    "tag": _tag,
    "package": _package,
    "source": _source,
    "resource_type": _resource_type,
    "test_type": _test_type,
    "test_name": _test_name,
    "version": _version,
}
