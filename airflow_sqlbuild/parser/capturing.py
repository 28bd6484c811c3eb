"""Rendering a node with `execute` false, to learn its config, its parents and its name."""

from collections.abc import Callable
from typing import Any

from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.manifest.config import HOOKS, layered
from airflow_sqlbuild.manifest.nodes import BUILDABLE, Config, Node
from airflow_sqlbuild.parser.state import Parse, Project
from airflow_sqlbuild.parser.validation import validate
from airflow_sqlbuild.templating.environment import located
from airflow_sqlbuild.templating.invocation import Invocation, LateName
from airflow_sqlbuild.templating.references import Capture
from airflow_sqlbuild.templating.scope import Scope
from airflow_sqlbuild.warehouses.sqltext import tables_read

Render = Callable[[Scope], object]


def render_code(scope: Scope) -> None:
    assert scope.capture
    sql = scope.render(scope.record.raw_code)
    # While parsing, every ref() gives the node's own relation.
    own = scope.record.schema.lower(), scope.record.alias.lower()
    scope.capture.spelt_tables = (scope.capture.spelt_tables | tables_read(sql)) - {own}


def add_rendered(
    parse: Parse, project: Project, node: Node, *own: Config, render: Render = render_code
) -> None:
    """Add a node, even if rendering it fails, so that refs to it raise no further errors."""
    references = {}
    with parse.collecting(node.file, node.line):
        layers = parse.config_layers(project, node.resource_type, node.fqn, *own)
        capture = configure(parse.invocation, node, layers, render)
        references = capture.references
        if node.config["enabled"]:  # a disabled twin has the same id
            parse.spelt_tables[node.unique_id] = capture.spelt_tables
        parse.keep_unrendered(project, node, *own, *capture.config_calls)
        if capture.is_volatile and render is not render_code:
            parse.needs_late_vars |= bool(parse.inputs.late_vars) and _names_are_custom(parse, node)
        elif capture.is_volatile and (capture.config_calls or _names_are_custom(parse, node)):
            node.config_layers = layers
    with parse.collecting(node.file, node.line):
        parse.add(node, references)


def _names_are_custom(parse: Parse, node: Node) -> bool:
    names = (f"generate_{part}_name" for part in ("database", "schema", "alias"))
    return any(parse.invocation.namespace.is_overridden(n, node.package_name) for n in names)


def configure(
    invocation: Invocation, node: Node, layers: tuple[Config, list[Config]], render: Render
) -> Capture:
    beneath, above = layers
    node.config = layered(beneath, *above)
    node.database, node.schema, node.alias = None, invocation.inputs.target.schema, node.name
    scope = Scope(invocation, node)
    capture = scope.capture
    assert capture
    try:
        render(scope)
        is_model = node.resource_type == "model" and render is render_code
        node.rendering = capture.summary() if is_model else ""
        node.config = layered(beneath, *capture.config_calls, *above)
        node.macros = list(capture.macros)
        _settle_stored_failures(node.config)
        _name(scope)
        if node.resource_type in BUILDABLE:
            _render_hooks_and_keys(invocation, node, capture)
    except Exception as error:
        raise located(error) from None
    validate(invocation, node, capture.config_line)
    return capture


def _settle_stored_failures(config: Config) -> None:
    if stored_as := config.get("store_failures_as"):
        config["store_failures"] = stored_as != "ephemeral"
    elif config.get("store_failures") is not None:
        config["store_failures_as"] = "table" if config["store_failures"] else "ephemeral"


def _name(scope: Scope) -> None:
    node, config = scope.record, scope.config
    shape = scope.invocation.shape(node)

    def generated(part: str, custom: Any, macro: str = "") -> Any:
        name = getattr(scope, macro or f"generate_{part}_name")(custom, shape)
        if part == "database" and (isinstance(name, LateName) or not str(name or "").strip()):
            return None
        if not str(name or "").strip():
            raise ProjectError(f"generate_{part}_name gave no name for {node.name}. Return one.")
        shape[part] = str(name).strip()
        return shape[part]

    node.database = config.get("target_database") or generated("database", config["database"])
    node.schema = config.get("target_schema") or generated("schema", config["schema"])
    node.alias = generated("alias", config["alias"])
    pointer = config.get("latest_version_pointer") or {}
    by_default = scope.invocation.root.flags.get("latest_version_pointer_enabled_by_default")
    if pointer.get("enabled", by_default) and node.entry().version and node.entry().is_latest:
        name = generated("alias", pointer.get("alias"), "generate_latest_version_pointer_alias")
        if name != node.alias and not node.is_ephemeral:
            node.properties["latest_version_pointer_alias"] = name


def _render_hooks_and_keys(invocation: Invocation, node: Node, capture: Capture) -> None:
    """Hooks and foreign keys render when the node runs, but their refs make edges now."""
    sources = [hook["sql"] for key in HOOKS for hook in node.config.get(key, [])]
    for owner in (node.properties, *node.columns.values()):
        sources += [f"{{{{ {c['to']} }}}}" for c in owner.get("constraints", []) if c.get("to")]
    if sources:
        scope = Scope(invocation, node)
        assert scope.capture
        for source in sources:
            scope.render(source)
        for reference in scope.capture.references:
            if reference.name != node.name:
                capture.references.setdefault(reference, None)
        node.macros = list(dict.fromkeys([*node.macros, *scope.capture.macros]))
