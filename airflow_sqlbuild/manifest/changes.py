"""How nodes differ from an earlier manifest's, leaving out what only the target changes."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from airflow_sqlbuild.logs import log
from airflow_sqlbuild.manifest.config import HOOKS
from airflow_sqlbuild.manifest.manifest import Manifest
from airflow_sqlbuild.manifest.shapes import as_dict
from airflow_sqlbuild.manifest.state import Shape, State

_RELATION = {"database", "schema", "alias"}
# As in dbt, these say how a node is found, and not what it builds.
_LABELS = {"tags", "group"}
_DESCRIBED = ("description", "label", "depends_on")
_DEFINITIONS = {
    "model": ("access", "latest_version", "deprecation_date"),
    "function": ("arguments", "returns"),
    "source": ("identifier", "quoting", "freshness", "loaded_at_field", "external"),
    "unit_test": ("model", "given", "expect", "overrides"),
    "exposure": (*_DESCRIBED, "type", "owner", "maturity", "url"),
    # Not the description: dbt makes one up for a metric that a measure creates.
    "metric": ("label", "depends_on", "type", "type_params", "filter"),
    "semantic_model": (*_DESCRIBED, "defaults", "entities", "measures", "dimensions"),
    "saved_query": (*_DESCRIBED, "query_params", "exports"),
}
_JINJA = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.S)
_CALL = re.compile(r"""dispatch\s*\(\s*(?:macro_name\s*=\s*)?['"](\w+)|\b(\w+)\s*\(""")


class Changes:
    def __init__(self, manifest: Manifest, state: State) -> None:
        self._manifest, self._state = manifest, state

    def has(self, unique_id: str, aspect: str = "") -> bool:
        """Whether a node is new, or differs in one aspect. Without `aspect`, in any."""
        old = self._state.nodes.get(unique_id)
        if old is None and aspect != "macros":
            return True
        node = self._manifest.node(unique_id)
        new = as_dict(node, self._manifest.project_dir, node.database, None)
        if old is None or aspect == "macros":
            return self._calls_changed_macro(new)
        if aspect:
            return ASPECTS[aspect](old, new)
        checks = (*ASPECTS.values(), _definition)
        return any(differs(old, new) for differs in checks) or self._calls_changed_macro(new)

    def _calls_changed_macro(self, shape: Shape) -> bool:
        if not self._changed_macros:
            return False
        recorded = shape.get("depends_on", {}).get("macros", [])
        names = {key.rpartition(".")[2] for key in recorded} | _calls(shape.get("raw_code", ""))
        return not names.isdisjoint(self._changed_macros)

    @cached_property
    def _changed_macros(self) -> set[str]:
        """Name the macros that were edited, added or removed, and those that lead to one."""
        packages = self._manifest.macros
        new = {(p, name): _text(m.source) for p in packages for name, m in packages[p].items()}
        old = {
            (macro["package_name"], macro["name"]): _text(macro["macro_sql"])
            for macro in self._state.manifest["macros"].values()
            if macro["package_name"] in packages
        }
        found = _callable_as(key[1] for key in old | new if old.get(key) != new.get(key))
        calls = {key: _calls(source) for key, source in new.items()} if found else {}
        while more := _callable_as(key[1] for key in calls if calls[key] & found) - found:
            found |= more
        return found


def _calls(source: str) -> set[str]:
    """Read from the text, since a parse never reaches the calls behind `if execute`."""
    return {a or b for tag in _JINJA.findall(source) for a, b in _CALL.findall(tag)}


def _callable_as(names: Iterable[str]) -> set[str]:
    """Dispatch reaches `default__x` as `x`."""
    return {spelling for name in names for spelling in (name, name.split("__", 1)[-1])}


def _text(code: str | None) -> str:
    return (code or "").replace("\r\n", "\n").strip()


def _body(old: Shape, new: Shape) -> bool:
    if new["resource_type"] == "seed":
        if new["checksum"]["name"] == "path" and old["checksum"] == new["checksum"]:
            log.warning("%s is over 1 MiB, so edits to it don't count as changes.", new["path"])
        return bool(old["checksum"] != new["checksum"])
    # A generic test has no body of its own: its arguments are part of its id.
    return "test_metadata" not in new and _text(old.get("raw_code")) != _text(new.get("raw_code"))


def _changed_keys(old: Shape, new: Shape) -> set[str]:
    before, after = (
        {key.replace("_hook", "-hook"): v for key, v in shape.get("unrendered_config", {}).items()}
        for shape in (old, new)
    )

    def is_same_template(key: str) -> bool:
        # Hooks add up over layers, of which the unrendered config shows only the last.
        is_same = key not in HOOKS and before.get(key) == after.get(key)
        return is_same and bool(_JINJA.search(str(after.get(key))))

    return {
        key
        for key in before | after
        if _essence(old["config"].get(key)) != _essence(new["config"].get(key))
        and not is_same_template(key)
    }


def _configs(old: Shape, new: Shape) -> bool:
    return bool(_changed_keys(old, new) - _RELATION - _LABELS)


def _relation(old: Shape, new: Shape) -> bool:
    if new["resource_type"] != "source":
        return bool(_changed_keys(old, new) & _RELATION)
    return any(
        old[part] != new[part] and old.get(f"unrendered_{part}") != new[f"unrendered_{part}"]
        for part in ("database", "schema")
    )


def _persisted_descriptions(old: Shape, new: Shape) -> bool:
    persisted = new["config"].get("persist_docs") or {}
    return bool(
        (persisted.get("relation") and old["description"] != new["description"])
        or (
            persisted.get("columns")
            and _columns(old, "description") != _columns(new, "description")
        )
    )


def _contract(old: Shape, new: Shape) -> bool:
    def terms(shape: Shape) -> Any:
        if not (shape.get("contract") or {}).get("enforced"):
            return None
        columns = [_columns(shape, key) for key in ("data_type", "constraints")]
        return _essence([sorted(shape["columns"]), columns, shape.get("constraints")])

    return bool(terms(old) != terms(new))


def _columns(shape: Shape, key: str) -> dict[str, Any]:
    return {name: column.get(key) for name, column in shape["columns"].items()}


def _definition(old: Shape, new: Shape) -> bool:
    def field(shape: Shape, key: str) -> Any:
        value = shape.get(key)
        if key == "depends_on":
            return set(shape[key]["nodes"])
        if key == "exports":  # the rest of each is filled in from the target
            value = [[each["name"], each.get("unrendered_config")] for each in shape[key]]
        if key == "type_params":  # these follow from the other parameters, in no fixed order
            value = shape[key] | {"input_measures": None}
        return _essence(value)

    keys = ("fqn", *_DEFINITIONS.get(new["resource_type"], ()))
    return any(field(old, key) != field(new, key) for key in keys)


def _essence(value: Any) -> Any:
    """Drop what is unset, since each version of dbt spells out other defaults."""
    if isinstance(value, dict):
        kept = {key: _essence(item) for key, item in value.items()}
        return {key: item for key, item in kept.items() if item is not None} or None
    if isinstance(value, list):
        return [_essence(item) for item in value] or None
    return None if value == "" else value


ASPECTS: dict[str, Callable[[Shape, Shape], bool]] = {
    "body": _body,
    "configs": _configs,
    "relation": _relation,
    "persisted_descriptions": _persisted_descriptions,
    "contract": _contract,
}
