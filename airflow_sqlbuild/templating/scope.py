"""One node's view of the world: the names its Jinja sees, and its connection."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from jinja2.runtime import Macro as JinjaMacro

from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.logs import log
from airflow_sqlbuild.manifest.nodes import Config, Macro, Node
from airflow_sqlbuild.templating import environment
from airflow_sqlbuild.templating.blocks import DEFINED_AS, as_jinja_macro
from airflow_sqlbuild.templating.context import PROVIDERS
from airflow_sqlbuild.templating.functions import FUNCTIONS, MISSING, Lookup
from airflow_sqlbuild.templating.invocation import Invocation
from airflow_sqlbuild.templating.namespace import Definition, PythonMacro
from airflow_sqlbuild.templating.references import Capture
from airflow_sqlbuild.templating.results import StatementResult
from airflow_sqlbuild.warehouses.base import Bindings, Connect, Outcome, Warehouse
from airflow_sqlbuild.warehouses.journal import Journal
from airflow_sqlbuild.warehouses.relation import Relation
from airflow_sqlbuild.warehouses.sqltext import ends_transaction, refuses_transaction


@dataclass
class Overrides:
    """What a test puts in the place of the real thing."""

    macros: dict[str, Any] = field(default_factory=dict)
    vars: dict[str, Any] = field(default_factory=dict)
    env_vars: dict[str, Any] = field(default_factory=dict)
    relations: dict[str, Relation] | None = None
    # For a gate's tests: where a node's new data is waiting.
    stages: dict[str, Relation] = field(default_factory=dict)


class Scope:
    """With `connect`, a running node. Without it, a node being parsed: `execute` is false.

    Any macro can be called as a method, as in `node.run_hooks(hooks)`. That goes through the
    namespace, so a project's override is honoured wherever a built-in calls it.
    """

    def __init__(self, invocation: Invocation, node: Node, connect: Connect | None = None) -> None:
        self.invocation: Invocation = invocation
        self.record: Node = node
        self.capture: Capture | None = None if connect else Capture()
        self.connect = connect
        self.values: dict[str, Any] = {}
        # Further names, whose values are worked out only if a template uses them.
        self.on_demand: Mapping[str, Callable[[], Any]] = {}
        self.overrides = Overrides()
        self.journal = Journal()
        self.results: dict[str, StatementResult] = {}
        self.ephemerals: list[str] = []
        # Set while the node's own SQL compiles: what narrows the rows that its refs read.
        self.window: tuple[datetime, datetime] | None = None
        self.reads_no_rows = False
        # Parts of the unique key that are NULL somewhere in the batch being written.
        self.null_keys: set[str] = set()
        # Added to the names of a stage's constraints, where the old table still has those names.
        self.constraint_suffix = ""
        # Called with where the new data is, before readers can see it. It raises to stop that, and
        # returns False to be asked again once the data stands, uncommitted, in its final place.
        self.gate: Callable[[Relation], bool] | None = None
        # Whether a gated node's transaction holds nothing yet that readers must not get.
        self.may_commit_early = False
        # Changes that would hold readers up, put off until the gate has been passed.
        self.after_gate: list[Callable[[], object]] = []
        # Called once a stage is filled, before the swap makes readers wait.
        self.on_staged: Callable[[], object] | None = None
        # Called once the data is written, in its transaction.
        self.on_written: Callable[[], None] | None = None
        self.main_sql: str | None = None
        self.is_in_hook = False
        # What the hooks have run, through `run_query` too.
        self.hook_sql: list[str] = []
        self.comment = ("", "")
        self.depth = 0
        self._provided: dict[str, Any] = {}

    @property
    def config(self) -> Config:
        return self.record.config

    @cached_property
    def this(self) -> Relation:
        return self.invocation.relation(self.record)

    @property
    def sql(self) -> str:
        return str(self["sql"])

    @property
    def warehouse(self) -> Warehouse:
        if self.connect is None:
            raise ProjectError(
                "the warehouse can't be reached while parsing. Test `execute` first."
            )
        return self.connect()

    def execute(self, sql: str, bindings: Bindings = None) -> Outcome:
        """Run the project's SQL, with its query comment."""
        before, after = self.comment
        self.warehouse.project_statements += 1
        if self.warehouse.holds_commits:
            self._join_gated_transaction(sql)
        if self.is_in_hook:
            self.hook_sql.append(sql)
        if log.isEnabledFor(logging.DEBUG):
            log.debug("On %s: %s", self.record.unique_id, before + sql + after)
        if bindings is not None:
            before, after = before.replace("%", "%%"), after.replace("%", "%%")
        return self.warehouse.execute(before + sql + after, bindings)

    def _join_gated_transaction(self, sql: str) -> None:
        if ends_transaction(sql):
            raise ProjectError(
                "this SQL would commit before the gate's tests have passed. Remove its COMMIT, "
                "or use tests='inline'."
            )
        if not refuses_transaction(sql):
            self.warehouse.begin()

    def execute_main(self, sql: str) -> None:
        self.statement("main", caller=lambda: sql)

    def render(self, source: str, native: bool = False, line: int | None = None) -> Any:
        place = self.record.file, line or self.record.line
        return environment.render(source, self, *place, native, self.capture is not None)

    def __contains__(self, name: str) -> bool:
        return self.find(name) is not MISSING

    def __getitem__(self, name: str) -> Any:
        if (value := self.find(name)) is MISSING:
            raise KeyError(name)
        return value

    def __getattr__(self, name: str) -> Any:
        if definition := self.invocation.namespace.find(name, self.record.package_name):
            return self.bind(definition)
        raise AttributeError(name)

    def find(self, name: str) -> Any:
        if name not in self.values:
            self.values[name] = self._resolve(name)
        return self.values[name]

    def _resolve(self, name: str) -> Any:
        if name in self.on_demand:
            return self.on_demand[name]()
        namespace = self.invocation.namespace
        definition = namespace.find(name, self.record.package_name)
        if definition and (definition.package_name != "dbt" or name not in namespace.packages):
            return self.bind(definition)
        if (macros := namespace.packages.get(name)) is not None:
            return Lookup(lambda key: self.bind(macros[key]) if key in macros else MISSING, macros)
        return self.built_in(name)

    def built_in(self, name: str) -> Any:
        """Return a member of the context, whatever macro may have taken its name."""
        if name not in PROVIDERS:
            return FUNCTIONS.get(name, MISSING)
        if name not in self._provided:
            self._provided[name] = PROVIDERS[name](self)
        return self._provided[name]

    def bind(self, definition: Definition) -> Callable[..., Any]:
        if faked := self.overrides.macros:
            for key in (f"{definition.package_name}.{definition.name}", definition.name):
                if key in faked:
                    return _constant(faked[key])
        return BoundMacro(self, definition)


def _constant(value: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: value


class BoundMacro:
    """A macro as one node calls it. Jinja source compiles on the first call."""

    def __init__(self, scope: Scope, definition: Definition) -> None:
        self._scope = scope
        self._definition = definition
        self._compiled: JinjaMacro | None = None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        scope, definition = self._scope, self._definition
        if scope.capture and not scope.depth:
            scope.capture.macros[f"macro.{definition.package_name}.{definition.name}"] = None
        scope.depth += 1
        try:
            if isinstance(definition, PythonMacro):
                return definition.function(scope, *args, **kwargs)
            self._compiled = self._compiled or self._compile(definition)
            return self._compiled(*args, **kwargs)
        except environment.Return as returned:
            return returned.value
        except TypeError as error:
            error.args = tuple(str(arg).replace(DEFINED_AS, definition.name) for arg in error.args)
            raise
        finally:
            scope.depth -= 1

    def _compile(self, macro: Macro) -> JinjaMacro:
        tolerant = self._scope.capture is not None
        template = environment.template(
            as_jinja_macro(macro), macro.file, macro.line, False, tolerant
        )
        context = environment.new_context(template, self._scope)
        list(template.root_render_func(context))
        compiled: JinjaMacro = context.vars[DEFINED_AS]
        return compiled

    def __repr__(self) -> str:
        return f"<macro {self._definition.package_name}.{self._definition.name}>"
