"""Properties files: reading their entries, and what those say of a node."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from airflow_sqlbuild.errors import ProjectError, did_you_mean
from airflow_sqlbuild.manifest.nodes import Config, Node
from airflow_sqlbuild.manifest.values import as_list, plain
from airflow_sqlbuild.parser.macros import all_files
from airflow_sqlbuild.parser.rendering import HOOK_KEYS, rendered
from airflow_sqlbuild.parser.spelling import near_misses
from airflow_sqlbuild.parser.state import Parse, Project, ProjectFile
from airflow_sqlbuild.parser.yamlfile import Located
from airflow_sqlbuild.templating import environment

SECTIONS = (
    *("models", "seeds", "snapshots", "analyses", "functions", "data_tests", "sources", "macros"),
    *("unit_tests", "exposures", "groups", "metrics", "semantic_models", "saved_queries"),
)
TEST_KEYS = ("tests", "data_tests")
_RENDERED_LATER = HOOK_KEYS | {*TEST_KEYS, "description", "loaded_at_query"}
_SEMANTIC = ("metrics", "semantic_models", "saved_queries")
_ENTRY_KEYS = (*TEST_KEYS, "columns", "config", "constraints", "versions", "tables", "freshness")
_COLUMN_KEYS = (*TEST_KEYS, "constraints", "data_type")
_CONSTRAINT: dict[str, Any] = {
    "type": None,
    "name": None,
    "expression": None,
    "warn_unenforced": True,
    "warn_unsupported": True,
    "to": None,
    "to_columns": [],
}


@dataclass
class Declared:
    """One entry of a properties file, such as an item under `models:`."""

    parse: Parse
    project: Project
    file: ProjectFile
    section: str
    data: Located
    names: dict[str, Any]
    unrendered: Located

    @property
    def name(self) -> str:
        return str(self.data["name"])

    def description(self, owner: Located) -> str:
        text, line = str(owner.get("description") or ""), owner.lines.get("description", 1)
        return str(environment.render(text, self.names, self.file.file, line))

    def config(self, owner: Located | None = None) -> Config:
        """Return the `config:` block, with the keys that older files write beside it."""
        owner = self.data if owner is None else owner
        older = {k: owner[k] for k in ("meta", "docs", "group", "access") if owner.get(k)}
        given = owner.mapping("config")
        meta = {"meta": {**older["meta"], **(given.get("meta") or {})}} if "meta" in older else {}
        return dict(plain(older | given | meta))

    def columns(self, listed: list[Located]) -> dict[str, dict[str, Any]]:
        columns = {}
        for column in listed:
            config = column.mapping("config")
            meta = {**column.mapping("meta"), **(config.get("meta") or {})}
            tags = column_tags(column)
            own = {k: v for k, v in column.items() if k not in TEST_KEYS}
            columns[column["name"]] = plain(
                {"data_type": None, "quote": None, "granularity": None, "doc_blocks": []}
                | own
                | {"description": self.description(column), "meta": meta, "tags": tags}
                | {"config": {"meta": meta, "tags": tags}, "constraints": constraints(column)}
            )
        return columns

    def describe(self, node: Node, columns: list[Located]) -> None:
        node.description = self.description(self.data)
        node.columns = self.columns(columns)
        node.patch_path = f"{self.project.name}://{self.file.original}"
        node.error = self.misspelling

    @cached_property
    def misspelling(self) -> str | None:
        owners: list[tuple[Located, tuple[str, ...]]] = []
        for table in (self.data, *self.data.named("tables")):
            owners += [(table, _ENTRY_KEYS), *((c, _COLUMN_KEYS) for c in table.named("columns"))]
        for owner, deciding in owners:
            for key, complaint in near_misses(owner, deciding):
                return str(owner.error(complaint, key))
        return None


def column_tags(column: Located) -> list[str]:
    tags = [*as_list(column.get("tags")), *as_list(column.mapping("config").get("tags"))]
    return list(dict.fromkeys(map(str, tags)))


def constraints(owner: Located) -> list[dict[str, Any]]:
    return [_CONSTRAINT | plain(constraint) for constraint in owner.listed("constraints")]


def load_declarations(parse: Parse, project: Project) -> list[Declared]:
    variables = parse.invocation.vars_for(project.name)
    names = parse.yaml_names(variables, doc=lambda *path: _doc(parse, project, *path))
    names["project_name"] = project.name
    declared = []
    for file in all_files(project, ".yml", ".yaml"):
        with parse.collecting(file.file):
            document = parse.load_yaml(file.file)
            for key, complaint in near_misses(document, (*SECTIONS, "tests")):
                parse.errors.append(document.error(complaint, key))
            for section in SECTIONS:
                # Semantic-layer filters hold Jinja of their own, which is not ours to render.
                later = _RENDERED_LATER | ({"filter", "where"} if section in _SEMANTIC else set())
                for entry in document.named(section):
                    with parse.collecting(file.file, entry.line):
                        data = rendered(entry, names, later | _own_later(section))
                        declared.append(Declared(parse, project, file, section, data, names, entry))
    return declared


def _own_later(section: str) -> set[str]:
    return {"metrics", "derived_semantics"} if section == "models" else set()


def _doc(parse: Parse, project: Project, *path: str) -> str:
    owners = parse.docs_by_name.get(path[-1], {})
    for package in path[:-1] or (parse.root.name, project.name, *owners):
        if package in owners:
            return owners[package]
    advice = did_you_mean(path[-1], parse.docs_by_name, "Add a {% docs %} block in a .md file.")
    raise ProjectError(f"no doc block is named {path[-1]!r}.{advice}")
