"""What the page asks for: an index of the project, and the details of one node."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from posixpath import dirname
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from msgspec.structs import asdict

from airflow_sqlbuild.manifest.nodes import TESTS
from airflow_sqlbuild.site.bundle import Column, Item
from airflow_sqlbuild.site.columns import Lineage, Origin, Parent, trace

# The page shares Airflow's origin, so HTML is escaped. An image would be a request that the
# description's author makes as the reader.
_MARKDOWN = MarkdownIt("js-default").disable("image")
_UNKNOWN = Origin([], False)


class Compiled(NamedTuple):
    code: str = ""
    # Why the code is missing, or not whole.
    gap: str = ""


class Content:
    def __init__(self, items: Iterable[Item], compiled: Callable[[Item], Compiled]) -> None:
        every = list(items)
        self.items = {item.id: item for item in every if item.kind not in TESTS}
        self.tests: dict[str, list[Item]] = defaultdict(list)
        for test in (item for item in every if item.kind in TESTS):
            for parent in test.parents:
                self.tests[parent].append(test)
        self._compiled = cache(lambda key: compiled(self.items[key]))
        self._lineages: dict[str, Lineage] = {}

    def index(self) -> list[dict[str, Any]]:
        return [
            {
                "id": item.id,
                "kind": item.kind,
                "name": item.name,
                "package": item.package,
                "folder": dirname(item.file),
                "parents": [key for key in item.parents if key in self.items],
                "tests": [test.id for test in self.tests[item.id]],
                "description": item.description,
                "columns": [column.name for column in item.columns],
                "labels": [*item.tags, *item.owners],
            }
            for item in self.items.values()
        ]

    def details(self, unique_id: str) -> dict[str, Any]:
        item, compiled = self.items[unique_id], self._compiled(unique_id)
        lineage = self._lineage(item) if _is_query(item) else None
        return asdict(item) | {
            "description": _MARKDOWN.render(item.description),
            "compiled_code": compiled.code,
            "compiled_gap": compiled.gap,
            "lineage_gap": lineage.gap if lineage else "",
            "columns": _columns(item, lineage),
            "tests": [
                {"id": t.id, "name": t.name, "column": t.column, "test": t.facts.get("test", "")}
                for t in self.tests[unique_id]
            ],
        }

    def _lineage(self, item: Item) -> Lineage:
        """Trace first the parents whose columns only their SQL tells. Chains outgrow recursion."""
        waiting = [item]
        while waiting:
            parents = self._relations_read(current := waiting[-1])
            untold = [p for p in parents if _is_query(p) and not p.has_every_column]
            if untraced := [parent for parent in untold if parent.id not in self._lineages]:
                waiting += untraced
            elif waiting.pop().id not in self._lineages:
                self._lineages[current.id] = self._trace(current, parents)
        return self._lineages[item.id]

    def _trace(self, item: Item, parents: list[Item]) -> Lineage:
        if item.language != "sql":
            return Lineage({}, "This model is not SQL.")
        if (compiled := self._compiled(item.id)).gap:
            return Lineage({}, compiled.gap)
        return trace(compiled.code, item.dialect, tuple(map(self._as_parent, parents)))

    def _relations_read(self, item: Item) -> list[Item]:
        """An ephemeral parent is part of the compiled SQL, which so reads that one's parents."""
        found: dict[str, Item] = {}
        waiting = list(item.parents)
        while waiting:
            if (parent := self.items.get(waiting.pop())) and parent.id not in found:
                found[parent.id] = parent
                waiting += parent.parents if parent.materialized == "ephemeral" else []
        return [parent for parent in found.values() if parent.relation]

    def _as_parent(self, item: Item) -> Parent:
        names = None
        if item.has_every_column:
            names = tuple(column.name for column in item.columns)
        elif item.kind == "model" and not self._lineages[item.id].gap:
            names = tuple(self._lineages[item.id].origins)
        return Parent(item.id, tuple(item.relation), names)


def _is_query(item: Item) -> bool:
    return item.kind in ("model", "snapshot", "analysis")


def _columns(item: Item, lineage: Lineage | None) -> list[dict[str, Any]]:
    origins = lineage.origins if lineage else {}
    listed = {column.name.lower(): column for column in item.columns}
    order = {**listed, **origins} if item.has_every_column else {**origins, **listed}
    rows = []
    for name in order:
        column = listed.get(name) or Column(name)
        origin = origins.get(name, _UNKNOWN) if lineage else Origin([], True)
        description = _MARKDOWN.render(column.description) if column.description else ""
        rows.append(asdict(column) | origin._asdict() | {"description": description})
    return rows
