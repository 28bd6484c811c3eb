"""Generic tests: from a line of YAML to a node, under the name and id that dbt gives it."""

import hashlib
import re
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from airflow_sqlbuild.builtins.tests import generic_test_arguments
from airflow_sqlbuild.errors import ProjectError, did_you_mean
from airflow_sqlbuild.manifest.nodes import Config, Node
from airflow_sqlbuild.manifest.values import plain
from airflow_sqlbuild.parser.capturing import add_rendered
from airflow_sqlbuild.parser.properties import TEST_KEYS, Declared, column_tags
from airflow_sqlbuild.parser.rendering import rendered
from airflow_sqlbuild.parser.spelling import near_misses
from airflow_sqlbuild.parser.state import new_node
from airflow_sqlbuild.parser.validation import DECIDING_KEYS
from airflow_sqlbuild.parser.yamlfile import Located
from airflow_sqlbuild.templating.references import Reference, resolve
from airflow_sqlbuild.templating.scope import Scope
from airflow_sqlbuild.warehouses.sqltext import quote

_CONFIG_KEYS = (*DECIDING_KEYS["test"], "meta")
_BUILT_IN_ARGUMENTS = {
    "unique": ("column_name",),
    "not_null": ("column_name",),
    "accepted_values": ("column_name", "values"),
    "relationships": ("column_name", "to", "field"),
}


@dataclass
class Subject:
    """The model, seed, snapshot or source table that some tests are declared on."""

    declared: Declared
    reference: Reference
    tags: list[str] = field(default_factory=list)
    quotes_columns: bool = False

    @property
    def call(self) -> str:
        kind, name, _, version = self.reference
        if kind == "source":
            return "source('{}', '{}')".format(*name.split(".", 1))
        return f"ref('{name}')" if version is None else f"ref('{name}', version='{version}')"

    @property
    def label(self) -> str:
        kind, name, _, version = self.reference
        if kind == "source":
            return name.replace(".", "_", 1)
        return name if version is None else f"{name}_v{version}"


def add_tests(subject: Subject, owner: Located, columns: list[Located]) -> None:
    for place in (owner, *columns):
        for key in TEST_KEYS:
            for definition in place.listed(key):
                line = getattr(definition, "line", place.lines.get(key, place.line))
                with subject.declared.parse.collecting(place.file, line):
                    _add_test(subject, definition, None if place is owner else place, line)


def _add_test(subject: Subject, definition: Any, column: Located | None, line: int) -> None:
    declared = subject.declared
    called, given = _unpack(definition)
    namespace, _, kind = called.rpartition(".")
    custom_name, description = given.pop("name", None), given.pop("description", None)
    config = _config(declared, given, line)
    arguments = plain(given)
    if column is not None:
        is_quoted = column.get("quote", subject.quotes_columns)
        arguments["column_name"] = quote(column["name"]) if is_quoted else column["name"]
    prefix = "_".join(filter(None, [namespace, "source" * (declared.section == "sources"), kind]))
    name, short = _names(f"{prefix}_{subject.label}", arguments)
    if custom_name:
        name = short = str(custom_name)
    if short != name:
        config.setdefault("alias", short)
    arguments["model"] = f"{{{{ get_where_subquery({subject.call}) }}}}"
    metadata = {"name": kind, "kwargs": arguments, "namespace": namespace or None}
    node = new_node(declared.project, declared.file, "test", name, path=f"{short}.sql", line=line)
    node.unique_id += "." + _md5(name + repr(_as_text(metadata)))[-10:]
    macro = f"{namespace}.test_{kind}".lstrip(".")
    node.raw_code = f"{{{{ {macro}(**_dbt_generic_test_kwargs) }}}}"
    node.description = str(rendered(description or "", declared.names, (), node.file, line))
    node.tags = sorted({*subject.tags, *(column_tags(column) if column else ())})
    node.properties = {
        "test_metadata": metadata,
        "column_name": arguments.get("column_name") if column else None,
        "file_key_name": f"{declared.section}.{declared.name}",
        "attached_node": None,
    }
    render = partial(_render, subject=subject, own=config)
    add_rendered(declared.parse, declared.project, node, render=render)


def _unpack(definition: Any) -> tuple[str, dict[str, Any]]:
    if isinstance(definition, str):
        return definition, {}
    if isinstance(definition, dict) and "test_name" in definition:
        given = dict(definition)
        called = given.pop("test_name")
    elif isinstance(definition, dict) and len(definition) == 1:
        ((called, given),) = definition.items()
    else:
        raise ProjectError(
            "a test must be a name, or one name with its settings indented beneath it. Check the "
            "indentation."
        )
    if not isinstance(given, dict | None):
        raise ProjectError(f"the settings of the test {called!r} must be a mapping, not {given!r}.")
    given = dict(given or {})
    if isinstance(given.get("arguments"), dict):
        given |= given.pop("arguments")
    return str(called), given


def _config(declared: Declared, given: dict[str, Any], line: int) -> Config:
    """Take the config out of a test's settings, leaving its arguments."""
    config = {key: given.pop(key) for key in _CONFIG_KEYS if key in given}
    config |= given.pop("config", None) or {}
    return {
        key: plain(rendered(value, declared.names, (), declared.file.file, line))
        for key, value in config.items()
        if value is not None
    }


def _names(stem: str, arguments: dict[str, Any]) -> tuple[str, str]:
    """Return the test's name, and a form of it that is short enough for a table."""
    parts: list[Any] = []
    for _, value in sorted(arguments.items()):
        values = value.values() if isinstance(value, dict) else value
        parts += values if isinstance(value, dict | list) else [value]
    name = f"{stem}_" + "__".join(re.sub("[^0-9a-zA-Z_]+", "_", str(part)) for part in parts)
    return name, name if len(name) < 64 else f"{stem[:30]}_{_md5(name)}"


def _as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_text(value[key]) for key in sorted(value)}
    return [_as_text(item) for item in value] if isinstance(value, list) else str(value)


def _md5(text: str) -> str:
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()


def _render(scope: Scope, subject: Subject, own: Config) -> None:
    assert scope.capture
    node, namespace = scope.record, scope.invocation.namespace
    metadata = node.properties["test_metadata"]
    name, package = f"test_{metadata['name']}", metadata["namespace"]
    # Resolved first, which is how the linker knows the subject among the test's parents.
    model = scope.get_where_subquery(resolve(scope, subject.reference))
    arguments = generic_test_arguments(scope, skip="model")
    found = namespace.packages.get(package, {}).get(name) if package else None
    found = found or (None if package else namespace.find(name, node.package_name))
    if found is None:
        _fail(node, _no_such_test(scope))
    elif found.package_name == "dbt" and not namespace.is_overridden(name, node.package_name):
        # Ours set no config and call no ref, so there is nothing to learn by rendering them.
        scope.capture.macros[f"macro.dbt.{name}"] = None
        _check_arguments(node, metadata["name"], arguments)
    else:
        scope.bind(found)(model=model, **arguments)
    scope.capture.config_calls.append(own)


def _no_such_test(scope: Scope) -> str:
    metadata = scope.record.properties["test_metadata"]
    called = ".".join(filter(None, [metadata["namespace"], metadata["name"]]))
    own = ("dbt", scope.invocation.root.name)
    known = [
        name.removeprefix("test_") if package in own else f"{package}.{name.removeprefix('test_')}"
        for package, macros in scope.invocation.namespace.packages.items()
        for name in macros
        if name.startswith("test_")
    ]
    advice = did_you_mean(called, known, "Define it, or install its package.")
    return f"no generic test is named {called!r}.{advice}"


def _check_arguments(node: Node, kind: str, arguments: dict[str, Any]) -> None:
    required = _BUILT_IN_ARGUMENTS[kind]
    allowed = (*required, *(["quote"] if kind == "accepted_values" else []))
    for key in arguments.keys() - set(allowed):
        known = (*allowed, *_CONFIG_KEYS, "arguments", "config")
        complaint = next((text for _, text in near_misses([key], known)), None)
        _fail(node, complaint or f"the test {kind} takes no argument {key!r}. Remove it.")
    for key in set(required) - arguments.keys():
        _fail(node, f"the test {kind} needs the argument {key!r}. Add it.")


def _fail(node: Node, complaint: str) -> None:
    node.error = node.error or str(ProjectError(complaint, node.file, node.line))
