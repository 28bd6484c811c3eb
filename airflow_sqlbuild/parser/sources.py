"""Source tables."""

from string import Template

from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.manifest.nodes import Config, Node
from airflow_sqlbuild.manifest.values import as_list, plain
from airflow_sqlbuild.parser.generic_tests import Subject, add_tests
from airflow_sqlbuild.parser.properties import Declared
from airflow_sqlbuild.parser.state import Parse, new_node
from airflow_sqlbuild.parser.yamlfile import Located
from airflow_sqlbuild.templating.references import Reference
from airflow_sqlbuild.warehouses.sqltext import literal

_OLDER_SPELLINGS = ("tags", "loaded_at_field", "loaded_at_query")
_NO_LIMIT = {"count": None, "period": None}


def load_sources(parse: Parse, declarations: list[Declared]) -> None:
    sources = [declared for declared in declarations if declared.section == "sources"]
    overriding = {(d.data["overrides"], d.name): d.data for d in sources if "overrides" in d.data}
    for declared in sources:
        if "overrides" in declared.data:
            continue
        with parse.collecting(declared.file.file, declared.data.line):
            if override := overriding.get((declared.project.name, declared.name)):
                _override(declared.data, override)
            if declared.misspelling:
                parse.errors.append(ProjectError(declared.misspelling))
            for table in declared.data.named("tables"):
                with parse.collecting(table.file, table.line):
                    _add_table(declared, table)


def _override(source: Located, override: Located) -> None:
    changed = {table["name"]: table for table in override.named("tables")}
    source.update({key: v for key, v in override.items() if key not in ("tables", "overrides")})
    for table in source.named("tables"):
        table.update(changed.get(table["name"], {}))


def _add_table(declared: Declared, table: Located) -> None:
    parse, project, source = declared.parse, declared.project, declared.data
    name = table["name"]
    node = new_node(project, declared.file, "source", name, path=declared.file.original)
    node.unique_id = f"source.{project.name}.{declared.name}.{name}"
    node.fqn.insert(-1, declared.name)
    node.line, node.description = table.line, declared.description(table)
    node.columns = declared.columns(table.named("columns"))
    node.database, node.schema = source.get("database"), str(source.get("schema") or declared.name)
    layers = [
        {key: owner[key] for key in (*_OLDER_SPELLINGS, "freshness") if key in owner}
        | declared.config(owner)
        for owner in (source, table)
    ]
    node.config = parse.config(project, "source", node.fqn, *layers)
    inherited = list(project.config_layers("source", node.fqn))
    node.config["freshness"] = _freshness([*inherited, *layers])
    if layers[1].get("loaded_at_field"):
        node.config["loaded_at_query"] = layers[1].get("loaded_at_query")
    node.config["tags"] = sorted(set(node.config["tags"]))
    quoting = dict.fromkeys(["database", "schema", "identifier", "column"])
    quoting |= source.mapping("quoting") | table.mapping("quoting")
    node.properties = plain(
        {
            "source_name": declared.name,
            "unrendered_database": declared.unrendered.get("database"),
            "unrendered_schema": declared.unrendered.get("schema"),
            "source_description": declared.description(source),
            "source_meta": layers[0].get("meta", {}),
            "loader": source.get("loader") or "",
            "identifier": str(table.get("identifier") or name),
            "quoting": quoting,
            "external": table.get("external"),
            **{
                key: node.config[key] for key in ("freshness", "loaded_at_field", "loaded_at_query")
            },
        }
    )
    parse.keep_unrendered(project, node, *layers)
    if parse.invocation.dialect.reads_files:
        _locate(declared, node)
    parse.add(node)
    reference = Reference("source", f"{declared.name}.{name}")
    # As in dbt, tests inherit the tags written beside `config`, and not those inside it.
    tags = [str(tag) for owner in (source, table) for tag in as_list(owner.get("tags"))]
    subject = Subject(declared, reference, tags, bool(quoting["column"]))
    add_tests(subject, table, table.named("columns"))


def _freshness(layers: list[Config]) -> Config | None:
    """A table refines its source's thresholds, and `freshness: null` switches them off."""
    merged: Config | None = {}
    for layer in layers:
        if "freshness" in layer:
            merged = None if layer["freshness"] is None else (merged or {}) | layer["freshness"]
    if merged is None:
        return None
    limits = {key: merged.get(key) or _NO_LIMIT for key in ("warn_after", "error_after")}
    return dict(plain(limits | {"filter": merged.get("filter")}))


def _locate(declared: Declared, node: Node) -> None:
    """Turn `external_location` into the SQL that reads it."""
    fields = node.config["meta"] | node.config
    if fields.get("plugin"):
        raise declared.data.error("DuckDB source plugins are not supported. Use external_location.")
    if not (pattern := fields.get("external_location")):
        return
    fields |= {"name": node.name, "schema": node.schema, "tags": as_list(node.tags)}
    fields |= {"identifier": node.properties["identifier"], "database": node.database}
    formatter = fields.get("formatter", "newstyle")
    if formatter == "newstyle":
        location = pattern.format_map(fields)
    else:
        location = (
            pattern % fields if formatter == "oldstyle" else Template(pattern).substitute(fields)
        )
    is_sql = "(" in location or location.startswith("'")
    node.config["external_location"] = location if is_sql else literal(location)
