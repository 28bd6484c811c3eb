"""Assets. Their identity comes from the DAG file alone, never from a connection."""

from typing import Unpack
from urllib.parse import quote

from airflow.sdk import Asset

from airflow_sqlbuild.manifest.nodes import Entry
from airflow_sqlbuild.provider.arguments import ProjectArguments
from airflow_sqlbuild.provider.project import BoundProject
from airflow_sqlbuild.provider.targets import Target


def asset_for(target: Target, entry: Entry) -> Asset:
    path = [entry.schema, entry.alias]
    # `x-` marks a scheme of our own, for which Airflow need not load every provider's rules.
    start = (target.asset_uri or f"x-sqlbuild://{quote(target.conn_id, safe='')}").rstrip("/")
    # The URI's own path is the usual database, so a node in another one replaces it.
    if entry.database and start.count("/") > 2:
        start, path = start.rpartition("/")[0], [entry.database, *path]
    return Asset("/".join([start, *(quote(part, safe="") for part in path)]))


def parent_assets(*, sources: bool = False, **project: Unpack[ProjectArguments]) -> list[Asset]:
    """
    Return the assets of what a selection reads but doesn't build, for ``schedule=``::

        marts = dict(project_dir=SHOP, target=TARGET, select="marts")
        SqlBuildDag("marts", schedule=parent_assets(**marts), **marts)

    :param sources: Include sources, for where the DAGs that load them emit those assets.
    """
    bound = BoundProject(project, None)
    bound.select()
    entries, selected = bound.manifest.entries, set(bound.selected)
    built = (key for key in bound.selected if entries[key].resource_type != "test")
    outside = {e.unique_id: e for key in built for e in bound.inputs_of(key)}
    return [
        asset_for(bound.target, entry)
        for key, entry in sorted(outside.items())
        if (sources if entry.resource_type == "source" else key not in selected)
    ]
