"""Turning references into edges, and checking the graph that they make."""

from graphlib import CycleError, TopologicalSorter

from airflow_sqlbuild.errors import ProjectError, did_you_mean
from airflow_sqlbuild.manifest.graph import reachable
from airflow_sqlbuild.manifest.manifest import Names
from airflow_sqlbuild.manifest.nodes import REFABLE, TESTS, Node
from airflow_sqlbuild.parser.hidden_edges import add_hidden_edges
from airflow_sqlbuild.parser.primary_keys import infer_primary_keys
from airflow_sqlbuild.parser.state import Parse
from airflow_sqlbuild.templating.references import Reference

_LISTED_AS = {"ref": "refs", "source": "sources", "metric": "metrics", "function": "functions"}


def link(parse: Parse) -> None:
    root = parse.invocation.root
    enabled = Names([node.entry() for node in parse.nodes.values()], root)
    disabled = Names([node.entry() for node in parse.extras.disabled], root)
    for node in list(parse.nodes.values()):
        references = parse.references[node.unique_id]
        subject = next(iter(references), None) if "attached_node" in node.properties else None
        # In dbt's order, which packages record: sources first, and a test's own subject last.
        for reference in sorted(references, key=lambda r: (r.kind != "source", r is subject)):
            with parse.collecting(node.file, references[reference] or node.line):
                if parent := _parent(parse, node, reference, enabled, disabled):
                    _add_edge(node, reference, parent, reference is subject)
                else:
                    node.config["enabled"] = False
        if node.config.get("enabled") is False:
            parse.extras.stranded_tests.append(parse.nodes.pop(node.unique_id))
    _refuse_cycles(parse)
    _refuse_shared_relations(parse)
    if not parse.errors:  # such as a cycle
        add_hidden_edges(parse)
    _check_groups(parse)
    _inherit_measures(parse)
    infer_primary_keys(parse.nodes)


def _parent(
    parse: Parse, node: Node, reference: Reference, enabled: Names, disabled: Names
) -> Node | None:
    """Return None for a test whose parent is disabled or missing, as it has nothing to test."""
    kind, name, package, version = reference
    query = (kind, name, node.package_name, package, version)
    if not enabled.find(*query) and disabled.has(kind, name):
        if node.resource_type in TESTS:
            return None
        raise ProjectError(f"{name!r} is disabled. Enable it, or disable {node.name} as well.")
    try:
        parent = parse.nodes[enabled.require(*query).unique_id]
    except ProjectError as error:
        if node.resource_type != "test":
            raise
        error.message = f"the test {node.name} will not run: {error.message}"
        parse.warn(error.at(node.file, node.line))
        return None
    _check_access(parse, node, parent)
    return parent


def _add_edge(node: Node, reference: Reference, parent: Node, is_subject: bool) -> None:
    kind, name, package, version = reference
    if is_subject and kind == "ref":
        node.properties["attached_node"] = parent.unique_id
        node.config["group"] = node.config["group"] or parent.config.get("group")
    if parent.unique_id not in node.parents:
        node.parents.append(parent.unique_id)
    if kind in _LISTED_AS and node.resource_type not in ("unit_test", "seed", "saved_query"):
        as_ref = {"name": name, "package": package, "version": version}
        listed = node.properties.setdefault(_LISTED_AS[kind], [])
        listed.append(as_ref if kind == "ref" else name.split(".", 1))


def _check_access(parse: Parse, node: Node, parent: Node) -> None:
    if parent.resource_type != "model" or node.resource_type in (*TESTS, "operation"):
        return
    access, group = parent.config.get("access"), parent.config.get("group")
    if access == "private" and node.config.get("group") != group:
        cause = f"{parent.name} is private to the group {group!r}."
        raise ProjectError(f"{cause} Join that group, or change the model's access.")
    if access != "public" and parent.package_name != node.package_name:
        (owner,) = (project for project in parse.projects if project.name == parent.package_name)
        if owner.settings.get("restrict-access"):
            cause = f"{parent.name} is {access}, and the package {owner.name} restricts access."
            raise ProjectError(f"{cause} Use a public model.")


def _refuse_cycles(parse: Parse) -> None:
    parents = {key: list(node.parents) for key, node in parse.nodes.items()}
    for _ in range(20):
        try:
            TopologicalSorter(parents).prepare()
            return
        except CycleError as error:
            keys = error.args[1]
        child, path = parse.nodes[keys[1]], " -> ".join(parse.nodes[key].name for key in keys)
        lines = {reference.name: n for reference, n in parse.references[keys[1]].items()}
        line = lines.get(parse.nodes[keys[0]].name) or child.line
        cause = f"these nodes form a cycle: {path}. Remove one of those refs."
        parse.errors.append(ProjectError(cause, child.file, line))
        parents[keys[1]].remove(keys[0])


def _refuse_shared_relations(parse: Parse) -> None:
    spelt = str.lower if parse.invocation.dialect.ignores_case else str
    owners: dict[str, Node] = {}
    names: dict[tuple[str, ...], Node] = {}
    for node in parse.nodes.values():
        if node.resource_type not in REFABLE:
            continue
        other = names.setdefault((node.package_name, node.name, node.entry().version or ""), node)
        cause = f"{node.name!r} is also the name of {other.file}. Rename one of them."
        aliases = [node.alias, node.properties.get("latest_version_pointer_alias")]
        for alias in filter(None, aliases) if other is node and not node.is_ephemeral else ():
            relation = parse.invocation.relation(node).replace_path(identifier=alias).render()
            if (owner := owners.setdefault(spelt(relation), node)) is not node:
                other = owner
                cause = f"{other.file} also builds {relation}. Change an alias or a schema."
        if other is not node:
            parse.errors.append(ProjectError(cause, node.file, node.line))


def _inherit_measures(parse: Parse) -> None:
    """A metric made of other metrics lists their measures as its own."""
    metrics = {key: node for key, node in parse.nodes.items() if node.resource_type == "metric"}
    parents = {key: metrics.keys() & node.parents for key, node in metrics.items()}
    parameters = {key: node.properties["type_params"] for key, node in metrics.items()}
    for key in metrics:
        owners = (key, *sorted(reachable(parents, [key])))
        found = {m["name"]: m for owner in owners for m in parameters[owner]["input_measures"]}
        parameters[key]["input_measures"] = list(found.values())


def _check_groups(parse: Parse) -> None:
    groups = [group["name"] for group in parse.extras.groups.values()]
    for node in parse.nodes.values():
        if (name := node.config.get("group")) and name not in groups:
            advice = did_you_mean(name, groups, "Declare it under 'groups:'.")
            parse.errors.append(ProjectError(f"no group is named {name!r}.{advice}", node.file))
