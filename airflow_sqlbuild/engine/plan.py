"""From a selection to the nodes that run."""

from collections.abc import Collection

from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.manifest.manifest import Manifest
from airflow_sqlbuild.manifest.selection import Selection, Selector


def selected_nodes(
    manifest: Manifest, selection: Selection, resource_types: Collection[str]
) -> tuple[list[str], list[str]]:
    """Return the ids in the project's order, and a warning for each criterion that is idle."""
    selector = Selector(manifest, selection)
    found = selector.nodes()
    if not found and selector.unmatched:
        raise ProjectError(" ".join(selector.unmatched))
    entries = (manifest.entries[key] for key in manifest.entries if key in found)
    keys = [e.unique_id for e in entries if e.resource_type in resource_types and not e.is_blank]
    return keys, selector.unmatched
