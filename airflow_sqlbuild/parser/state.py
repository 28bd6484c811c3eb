"""What one parse has found so far."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from posixpath import normpath
from typing import Any

from airflow_sqlbuild.errors import ProjectError, SqlBuildError
from airflow_sqlbuild.manifest.config import defaults, layered
from airflow_sqlbuild.manifest.files import Files
from airflow_sqlbuild.manifest.inputs import Inputs
from airflow_sqlbuild.manifest.manifest import Extras
from airflow_sqlbuild.manifest.nodes import Config, Node, Package
from airflow_sqlbuild.manifest.values import as_list, plain
from airflow_sqlbuild.parser import yamlfile
from airflow_sqlbuild.parser.rendering import yaml_names
from airflow_sqlbuild.parser.yamlfile import Located
from airflow_sqlbuild.templating.context import LATE_STAND_IN
from airflow_sqlbuild.templating.functions import MISSING, Lookup
from airflow_sqlbuild.templating.invocation import Invocation
from airflow_sqlbuild.templating.references import Reference

# The keys of dbt_project.yml that configure each resource type.
CONFIG_SECTIONS = {
    "model": ("models",),
    "analysis": ("models", "analyses"),
    "operation": ("models",),
    "seed": ("seeds",),
    "snapshot": ("snapshots",),
    "function": ("functions",),
    "test": ("tests", "data_tests"),
    "unit_test": ("unit_tests",),
    "source": ("sources",),
    "exposure": ("exposures",),
    "metric": ("metrics",),
    "semantic_model": ("semantic-models",),
    "saved_query": ("saved-queries",),
}


@dataclass(frozen=True)
class ProjectFile:
    # From the root project, from the file's own project, and from the folder searched.
    file: str
    original: str
    inner: str

    @property
    def folders(self) -> list[str]:
        return self.inner.split("/")[:-1]

    @property
    def stem(self) -> str:
        name = self.inner.rpartition("/")[2]
        return plain_name(name).rpartition(".")[0]

    def is_a(self, *suffixes: str) -> bool:
        return plain_name(self.inner).lower().endswith(suffixes)


def plain_name(name: str) -> str:
    return name.removesuffix(".j2").removesuffix(".jinja").removesuffix(".jinja2")


@dataclass
class Project:
    """The root project or a package: its settings, and its files by kind of folder."""

    package: Package
    settings: Located
    unrendered: Located
    files: dict[str, list[ProjectFile]] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.package.name

    def path(self, relative: str) -> str:
        return normpath(f"{self.package.folder}/{relative}")

    def config_layers(
        self, resource_type: str, fqn: list[str], as_written: bool = False
    ) -> Iterator[Config]:
        for section in CONFIG_SECTIONS.get(resource_type, ()):
            if section not in self.settings:
                continue
            level = (self.unrendered if as_written else self.settings).mapping(section)
            for step in (*fqn, None):
                yield plain(config_at(level))
                level = level.get(step)  # type: ignore[arg-type, assignment]
                if not isinstance(level, dict):
                    break


def config_at(level: dict[str, Any]) -> Config:
    """At one level of dbt_project.yml, a mapping is a folder unless its key starts with '+'."""
    return {
        str(key).lstrip("+ "): value
        for key, value in level.items()
        if str(key).startswith("+") or not isinstance(value, dict | None)
    }


class Parse:
    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.invocation = Invocation(inputs)
        self.files = Files(inputs.project_dir)
        self.projects: list[Project] = []
        self.nodes: dict[str, Node] = {}
        # For each node, what it refers to and from which line.
        self.references: dict[str, dict[Reference, int | None]] = {}
        self.spelt_tables: dict[str, set[tuple[str, str]]] = {}
        self.extras = Extras()
        self.selectors: list[dict[str, Any]] = []
        self.errors: list[SqlBuildError] = []
        self.warnings: list[str] = []
        self.needs_late_vars = False

    @property
    def root(self) -> Project:
        return self.projects[0]

    def warn(self, problem: SqlBuildError) -> None:
        self.warnings.append(str(problem))

    @contextmanager
    def collecting(self, file: str, line: int | None = None) -> Iterator[None]:
        """Note an error and carry on, so that one parse reports them all."""
        try:
            yield
        except SqlBuildError as error:
            self.errors.append(error.at(file, line))
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            # YAML can hold a list, a number or a mapping anywhere.
            cause = f"a value here has the wrong shape ({type(error).__name__}: {error})."
            self.errors.append(ProjectError(f"{cause} Compare it with dbt's docs.", file, line))

    def load_yaml(self, file: str) -> Located:
        return yamlfile.load(self.files.text(file).rstrip(), file, self.warn)

    def yaml_names(self, variables: dict[str, Any], **more: Any) -> dict[str, Any]:
        def find(name: str) -> Any:
            is_late = name in self.inputs.late_vars
            self.needs_late_vars |= is_late
            return variables.get(name, LATE_STAND_IN if is_late else MISSING)

        invocation = self.invocation
        more |= {"target": invocation.target, "flags": invocation.flags}
        return yaml_names(lambda name: invocation.read("env", name), Lookup(find), **more)

    def config_layers(
        self, project: Project, resource_type: str, fqn: list[str], *own: Config
    ) -> tuple[Config, list[Config]]:
        """Return the config beneath a node's own `config()` call, and the layers above it.

        Only a package's node has any above: the root project has the last word on it.
        """
        layers = project.config_layers(resource_type, fqn)
        beneath = layered(defaults(resource_type), *layers, *map(plain, own))
        above = [] if project is self.root else self.root.config_layers(resource_type, fqn)
        return beneath, list(above)

    def config(self, project: Project, resource_type: str, fqn: list[str], *own: Config) -> Config:
        beneath, above = self.config_layers(project, resource_type, fqn, *own)
        return layered(beneath, *above)

    def keep_unrendered(self, project: Project, node: Node, *own: Config) -> None:
        """Note the config before dbt_project.yml is rendered, which is alike on every target."""
        query = node.resource_type, node.fqn, True
        above = () if project is self.root else self.root.config_layers(*query)
        layers = (*project.config_layers(*query), *own, *above)
        if written := {key: value for layer in layers for key, value in layer.items()}:
            node.properties["unrendered_config"] = plain(written)

    def add(self, node: Node, references: dict[Reference, int | None] | None = None) -> None:
        node.tags = list(dict.fromkeys([*node.tags, *as_list(node.config.get("tags"))]))
        if not node.config.get("enabled", True):
            self.extras.disabled.append(node)
        elif other := self.nodes.get(node.unique_id):
            raise ProjectError(
                f"the {node.resource_type.replace('_', ' ')} {node.name!r} is also defined at "
                f"{other.file}:{other.line}. Rename or remove one of them.",
                node.file,
                node.line,
            )
        else:
            self.nodes[node.unique_id] = node
            self.references[node.unique_id] = references or {}

    @cached_property
    def docs_by_name(self) -> dict[str, dict[str, str]]:
        found: dict[str, dict[str, str]] = {}
        for doc in self.extras.docs.values():
            found.setdefault(doc["name"], {})[doc["package_name"]] = doc["block_contents"]
        return found


def new_node(
    project: Project, file: ProjectFile, resource_type: str, name: str, **more: Any
) -> Node:
    fields: dict[str, Any] = {
        "unique_id": f"{resource_type}.{project.name}.{name}",
        "fqn": [project.name, *file.folders, name],
        "path": file.inner,
    }
    return Node(
        resource_type=resource_type,
        name=name,
        package_name=project.name,
        original_file_path=file.original,
        file=file.file,
        **(fields | more),
    )
