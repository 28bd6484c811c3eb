"""Carrying what packages store in `graph` from one process to another.

In dbt all nodes share one `graph`. Here each task starts from what the start hooks stored and
hands on its own changes, and the end hooks get all of those merged.
"""

from collections.abc import Callable
from typing import Any

from airflow_sqlbuild.manifest.values import TAG, plain, revive, tagged
from airflow_sqlbuild.templating.graph import notes
from airflow_sqlbuild.templating.invocation import Invocation
from airflow_sqlbuild.warehouses.relation import Relation

Notes = dict[str, Any]


def _spelt(value: Any) -> Any:
    if not isinstance(value, Relation):
        return tagged(value)
    kept = ("path", "type", "quote_policy", "include_policy")
    return {TAG: "Relation", "value": {key: value.to_dict()[key] for key in kept}}


def exported(invocation: Invocation) -> Notes:
    return dict(plain(notes(invocation.graph), _spelt))


def install(invocation: Invocation, fetch: Callable[[], Notes]) -> None:
    revivers = {"Relation": lambda fields: Relation().incorporate(**fields)}
    invocation.graph.take_notes_from(lambda: revive(fetch(), revivers))


def changes(before: Any, after: Any) -> Any:
    """Return what was added to mappings, appended to lists, or replaced."""
    if _both_mappings(before, after):
        changed = (key for key in after if key not in before or before[key] != after[key])
        return {key: changes(before.get(key), after[key]) for key in changed}
    if isinstance(before, list) and isinstance(after, list):
        return [item for i, item in enumerate(after) if i >= len(before) or item != before[i]]
    return after


def merged(base: Any, change: Any) -> Any:
    if _both_mappings(base, change):
        return base | {key: merged(base.get(key), value) for key, value in change.items()}
    return base + change if isinstance(base, list) and isinstance(change, list) else change


def _both_mappings(*values: Any) -> bool:
    return all(isinstance(value, dict) and TAG not in value for value in values)
