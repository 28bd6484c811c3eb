"""`ref`, `source` and their kin: noted while parsing, resolved while running."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.manifest.inputs import digest
from airflow_sqlbuild.manifest.nodes import Config, Node
from airflow_sqlbuild.templating.environment import current_line
from airflow_sqlbuild.warehouses.relation import Policy, Relation

if TYPE_CHECKING:
    from airflow_sqlbuild.templating.scope import Scope


class Reference(NamedTuple):
    kind: str
    name: str
    package: str | None = None
    version: Any = None


@dataclass
class Capture:
    """What rendering a node with `execute` false reveals."""

    references: dict[Reference, int | None] = field(default_factory=dict)
    config_calls: list[Config] = field(default_factory=list)
    config_line: int | None = None
    macros: dict[str, None] = field(default_factory=dict)
    # The schema and name, in lower case, of each table that it names without a ref.
    spelt_tables: set[tuple[str, str]] = field(default_factory=set)
    # True if the render read something that changes from run to run, such as the clock.
    is_volatile: bool = False

    def note_table(self, schema: object, name: object) -> None:
        self.spelt_tables.add((str(schema).lower(), str(name).lower()))

    def summary(self) -> str:
        read = [list(self.references), sorted(self.spelt_tables)]
        return digest([self.config_calls, read, self.macros, self.is_volatile])


class Resolver:
    """The callable behind `ref`, `source`, `function` or `metric`."""

    def __init__(self, scope: "Scope", kind: str) -> None:
        self._scope = scope
        self._kind = kind

    @property
    def config(self) -> dict[str, Any]:
        """Packages reach the invocation's settings this way."""
        invocation = self._scope.invocation
        return {
            "project_name": invocation.root.name,
            "dependencies": {
                name: {"version": p.version} for name, p in invocation.packages.items()
            },
            "target_name": invocation.inputs.target.name,
            "credentials": invocation.target,
            "quoting": invocation.quoting._asdict(),
            "cli_vars": invocation.vars,
            "vars": _Vars(invocation.root.vars),
            "args": self._scope.built_in("invocation_args_dict"),
        }

    def __call__(self, *names: Any, version: Any = None, v: Any = None) -> Any:
        counts = (2,) if self._kind == "source" else (1, 2)
        if len(names) not in counts or not all(isinstance(name, str) for name in names):
            wanted = "a source's name and a table's" if self._kind == "source" else "a name"
            raise ProjectError(f"{self._kind}() takes {wanted}, in quotes, but got {names!r}.")
        if self._kind == "source":
            reference = Reference("source", ".".join(names))
        else:
            package = names[0] if len(names) == 2 else None
            reference = Reference(self._kind, names[-1], package, v if version is None else version)
        return resolve(self._scope, reference)


class _Vars(dict[str, Any]):
    def to_dict(self) -> dict[str, Any]:
        return dict(self)


def resolve(scope: "Scope", reference: Reference) -> Any:
    if scope.capture:
        if reference not in scope.capture.references:
            scope.capture.references[reference] = current_line(scope.record.file)
        return scope.this
    manifest, node = scope.invocation.manifest, scope.record
    kind, name, package, version = reference
    key = manifest.names.require(kind, name, node.package_name, package, version).unique_id
    is_ordered = key in (*node.parents, node.unique_id) or node.resource_type == "operation"
    if not is_ordered and kind != "source":
        call = repr(name)
        raise ProjectError(
            f"{kind}({call}) was not reached while parsing, so nothing makes it run first, and "
            f"a run can't change the graph. Add this line to {node.file}: "
            f"-- depends_on: {{{{ {kind}({call}) }}}}"
        )
    if kind == "metric":
        return {"metric_name": name, "package_name": package}
    if scope.overrides.relations is not None and kind != "function":
        if key not in scope.overrides.relations:
            raise ProjectError(f"the unit test gives no rows for {name!r}. Add it under 'given'.")
        return scope.overrides.relations[key]
    return _as_read(scope, scope.invocation.node(key))


def cte_relation(name: str) -> Relation:
    name = Relation.add_ephemeral_prefix(name)
    return Relation(None, None, name, "cte", Policy(identifier=not name.isidentifier()))


def _as_read(scope: "Scope", parent: Node) -> Relation:
    relation = scope.overrides.stages.get(parent.unique_id) or scope.invocation.relation(parent)
    if parent.is_ephemeral:
        scope.ephemerals.append(parent.unique_id)
        relation = cte_relation(parent.alias)
    row_filter = None
    if scope.reads_no_rows and parent.resource_type != "function":
        row_filter = "false limit 0"
    elif scope.window and (column := parent.config.get("event_time")):
        row_filter = f"{column} >= '{scope.window[0]}' and {column} < '{scope.window[1]}'"
    if row_filter is None:
        return relation
    aliased = scope.invocation.dialect.subqueries_need_aliases
    return replace(relation, row_filter=row_filter, require_alias=aliased)
