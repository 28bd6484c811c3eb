"""The nodes that have a file of their own: models, seeds, snapshots, functions, singular tests."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from airflow_sqlbuild.errors import did_you_mean
from airflow_sqlbuild.manifest.config import as_hook
from airflow_sqlbuild.manifest.methods import version_order
from airflow_sqlbuild.manifest.nodes import Config, Node
from airflow_sqlbuild.manifest.values import as_list, plain
from airflow_sqlbuild.parser.capturing import add_rendered, render_code
from airflow_sqlbuild.parser.generic_tests import Subject, add_tests
from airflow_sqlbuild.parser.properties import TEST_KEYS, Declared, constraints
from airflow_sqlbuild.parser.python_models import read_calls
from airflow_sqlbuild.parser.state import Parse, Project, ProjectFile, new_node
from airflow_sqlbuild.parser.yamlfile import Located
from airflow_sqlbuild.templating.blocks import find_blocks
from airflow_sqlbuild.templating.references import Reference

_SECTIONS = {
    "models": "model",
    "seeds": "seed",
    "snapshots": "snapshot",
    "analyses": "analysis",
    "functions": "function",
    "data_tests": "test",
}
_SUFFIXES = {"model": (".sql", ".py"), "function": (".sql", ".py"), "seed": (".csv",)}


@dataclass
class Draft:
    """A node as its file gives it, waiting for its properties before it is rendered."""

    project: Project
    node: Node
    declared: Declared | None = None
    layers: tuple[Config, ...] = ()


def load_nodes(parse: Parse, declarations: list[Declared]) -> None:
    drafts: dict[tuple[str, str], list[Draft]] = {}
    for draft in _drafts(parse, declarations):
        drafts.setdefault((draft.node.resource_type, draft.node.name), []).append(draft)
    for declared in declarations:
        if declared.section in _SECTIONS:
            with parse.collecting(declared.file.file, declared.data.line):
                _apply(declared, drafts)
    for draft in (draft for named in drafts.values() for draft in named):
        is_python = draft.node.properties.get("language") == "python"
        is_python_model = is_python and draft.node.resource_type == "model"
        if is_python_model and not _sets_materialized(parse, draft):
            draft.layers = ({"materialized": "table"}, *draft.layers)
        render = read_calls if is_python_model else render_code
        add_rendered(parse, draft.project, draft.node, *draft.layers, render=render)


def _sets_materialized(parse: Parse, draft: Draft) -> bool:
    layers = draft.project.config_layers("model", draft.node.fqn)
    return any("materialized" in layer for layer in layers)


def _drafts(parse: Parse, declarations: list[Declared]) -> Iterator[Draft]:
    for project in parse.projects:
        for kind in _SECTIONS.values():
            for file in project.files[kind]:
                is_support = kind == "test" and file.folders[:1] in (["generic"], ["fixtures"])
                if file.is_a(*_SUFFIXES.get(kind, (".sql",))) and not is_support:
                    with parse.collecting(file.file):
                        yield from (
                            Draft(project, n) for n in _nodes_in(parse, project, file, kind)
                        )
    for declared in declarations:
        if declared.section == "snapshots" and (relation := declared.data.get("relation")):
            code = f"select * from {{{{ {relation} }}}}"
            node = new_node(
                declared.project, declared.file, "snapshot", declared.name, raw_code=code
            )
            node.path, node.line = f"{node.path}/{node.name}.sql", declared.data.lines["relation"]
            yield Draft(declared.project, node)


def _nodes_in(parse: Parse, project: Project, file: ProjectFile, kind: str) -> list[Node]:
    text = parse.files.text(file.file)
    if kind == "snapshot":
        return [
            new_node(
                *(project, file, kind, block.name),
                fqn=[project.name, *file.folders, file.stem, block.name],
                raw_code=block.body,
                line=block.body_line,
            )
            for block in find_blocks(text, ("snapshot",), file.file)
        ]
    node = new_node(project, file, kind, file.stem)
    node.set_code(text)
    if kind == "analysis":
        node.fqn.insert(1, "analysis")
        node.path = f"analysis/{node.path}"
    if kind == "model":
        unset = ("version", "latest_version", "deprecation_date", "time_spine")
        node.properties = dict.fromkeys(unset) | {"constraints": [], "primary_key": []}
    if file.is_a(".py"):
        node.properties["language"] = "python"
    return [node]


def _apply(declared: Declared, drafts: dict[tuple[str, str], list[Draft]]) -> None:
    """Give an entry's properties to its node, or to each of its versions, and add its tests."""
    data, kind = declared.data, _SECTIONS[declared.section]
    versions = data.listed("versions") if kind == "model" else []
    numbers = [version["v"] for version in versions]
    latest = data.get("latest_version", max(numbers, key=version_order, default=None))
    if versions and str(latest) not in map(str, numbers):
        raise data.error(f"latest_version is {latest}, which is not listed. Add it.", "versions")
    for version in versions or [None]:
        stems = [declared.name]
        if version:
            plainly = stems if str(version["v"]) == str(latest) else []
            stems = [version.get("defined_in") or f"{declared.name}_v{version['v']}", *plainly]
        found = next((drafts[kind, stem] for stem in stems if (kind, stem) in drafts), [])
        if len(found) > 1:
            found = [draft for draft in found if _is_enabled(declared.parse, draft)] or found
            found = [draft for draft in found if draft.project is declared.project] or found
        columns = _columns(data, version)
        for draft in found:
            _describe(draft, declared, columns)
            if version:
                _set_version(draft, declared, version, latest)
        if not found:
            advice = did_you_mean(stems[0], [name for _, name in drafts], "Correct or remove it.")
            cause = f"no {kind} is named {stems[0]!r}, so this entry is not applied.{advice}"
            declared.parse.warn(data.error(cause))
        if kind in ("model", "seed", "snapshot"):
            tested = version if version and not version.keys().isdisjoint(TEST_KEYS) else data
            reference = Reference("ref", declared.name, None, version["v"] if version else None)
            add_tests(Subject(declared, reference), tested, columns)


def _is_enabled(parse: Parse, draft: Draft) -> bool:
    return bool(parse.config(draft.project, draft.node.resource_type, draft.node.fqn)["enabled"])


def _moment(value: Any) -> str | None:
    return datetime.fromisoformat(str(value)).astimezone().isoformat() if value else None


def _columns(data: Located, version: Located | None) -> list[Located]:
    inherited = data.named("columns")
    if version is None:
        return inherited
    listed = version.listed("columns")
    rule: dict[str, Any] = next((item for item in listed if "name" not in item), {})
    own = [item for item in listed if "name" in item]
    wanted = rule.get("include", "all")
    dropped = {*as_list(rule.get("exclude")), *(column["name"] for column in own)}
    kept = [c for c in inherited if wanted in ("all", "*") or c["name"] in as_list(wanted)]
    return [*(column for column in kept if column["name"] not in dropped), *own]


def _describe(draft: Draft, declared: Declared, columns: list[Located]) -> None:
    node, data = draft.node, declared.data
    if draft.declared and draft.declared is not declared:
        other = draft.declared.data
        raise data.error(
            f"{node.name} is also described at {other.file}:{other.line}. Join the two."
        )
    draft.declared, draft.layers = declared, (declared.config(),)
    declared.describe(node, columns)
    if node.resource_type == "model":
        node.properties["constraints"] = [{"columns": []} | each for each in constraints(data)]
        node.properties["time_spine"] = plain(data.get("time_spine"))
        node.properties["deprecation_date"] = _moment(data.get("deprecation_date"))
    if node.resource_type == "function" and data.get("returns"):
        unset = {"description": None, "default_value": None}
        node.properties["arguments"] = [unset | plain(each) for each in data.named("arguments")]
        node.properties["returns"] = {"description": None} | plain(data.mapping("returns"))


def _set_version(draft: Draft, declared: Declared, version: Located, latest: Any) -> None:
    node, label = draft.node, f"v{version['v']}"
    node.name = declared.name
    node.fqn = [*node.fqn[:-1], node.name, label]
    node.unique_id = f"model.{node.package_name}.{node.name}.{label}"
    node.description = declared.description(version) or node.description
    node.properties |= {"version": version["v"], "latest_version": latest}
    node.properties["deprecation_date"] = _moment(version.get("deprecation_date"))
    if version.get("constraints"):
        node.properties["constraints"] = [{"columns": []} | each for each in constraints(version)]
    draft.layers += (declared.config(version),)


def load_hooks(parse: Parse) -> None:
    """Add `on-run-start` and `on-run-end` in running order: packages by name, then the root."""
    for project in (*sorted(parse.projects[1:], key=lambda each: each.name), parse.root):
        settings = project.settings
        for when in ("on-run-start", "on-run-end"):
            for index, hook in enumerate(as_list(settings.get(when))):
                name = f"{project.name}-{when}-{index}"
                file = ProjectFile(settings.file, "./dbt_project.yml", f"hooks/{name}.sql")
                with parse.collecting(settings.file, settings.lines[when]):
                    node = new_node(project, file, "operation", name, raw_code=as_hook(hook)["sql"])
                    node.line, node.tags = settings.lines[when], [when]
                    node.properties["index"] = index
                    add_rendered(parse, project, node)
