"""Order that a project relies on without declaring it.

dbt starts nodes by their depth in the graph, so a model can read a shallower one by its table's
name, or through a source, and find it built. Airflow keeps no such order unless there is an edge.
"""

from graphlib import TopologicalSorter

from airflow_sqlbuild.manifest.nodes import REFABLE, Node
from airflow_sqlbuild.parser.state import Parse


def add_hidden_edges(parse: Parse) -> None:
    nodes = parse.nodes
    built = {
        (node.schema.lower(), node.alias.lower()): node
        for node in nodes.values()
        if node.resource_type in REFABLE and not node.is_ephemeral
    }
    behind: dict[str, Node] = {}
    for key, source in nodes.items():
        if source.resource_type == "source":
            node = built.get((source.schema.lower(), source.properties["identifier"].lower()))
            if node and len({node.database, source.database} - {None}) < 2:
                if node.resource_type == "seed" and not node.parents:
                    source.waits_for.append(node.unique_id)
                else:
                    behind[key] = node
    depths = _depths(nodes)
    for key, reader in nodes.items():
        if reader.resource_type in REFABLE:
            read = [built[name] for name in parse.spelt_tables.get(key, ()) if name in built]
            read += [behind[parent] for parent in reader.parents if parent in behind]
            earlier = {node.unique_id for node in read if depths[node.unique_id] < depths[key]}
            reader.waits_for = sorted(earlier.difference(reader.parents))


def _depths(nodes: dict[str, Node]) -> dict[str, int]:
    """Seeds and sources come before everything, as `dbt run` finds them already there."""
    depths: dict[str, int] = {}
    for key in TopologicalSorter({key: node.parents for key, node in nodes.items()}).static_order():
        first = -1 if nodes[key].resource_type in ("seed", "source") else 0
        depths[key] = max((depths[parent] + 1 for parent in nodes[key].parents), default=first)
    return depths
