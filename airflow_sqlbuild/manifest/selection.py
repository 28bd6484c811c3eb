"""Which nodes a selection means, including the tests that come along with them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from airflow_sqlbuild.errors import ProjectError, did_you_mean
from airflow_sqlbuild.manifest.graph import reachable
from airflow_sqlbuild.manifest.manifest import Manifest
from airflow_sqlbuild.manifest.methods import STATEFUL, Matcher, matcher, stateful_matcher
from airflow_sqlbuild.manifest.nodes import TESTS
from airflow_sqlbuild.manifest.selectors import (
    INDIRECT_MODES,
    Criterion,
    Spec,
    parse_definition,
    parse_text,
)
from airflow_sqlbuild.manifest.state import State


@dataclass(frozen=True)
class Selection:
    select: Sequence[str] = ()
    exclude: Sequence[str] = ()
    selector: str | None = None
    indirect: str = "eager"
    # The artifacts of an earlier invocation, and those in this one's target path.
    earlier: State | None = None
    current: State | None = None


@dataclass
class _Found:
    nodes: set[str]
    # Tests with a selected parent, which join only if their other parents get selected too.
    waiting: set[str]


class Selector:
    def __init__(self, manifest: Manifest, selection: Selection) -> None:
        self._manifest = manifest
        self._selection = selection
        self._entered: list[str] = []
        self._comparisons = 0
        # One sentence for each criterion that matched no node.
        self.unmatched: list[str] = []

    def nodes(self) -> set[str]:
        selection = self._selection
        if name := selection.selector or self._default_selector():
            found = self._named(name, selection.indirect).nodes
        elif selection.select:
            found = self._evaluate(parse_text(selection.select), selection.indirect).nodes
        else:
            found = set(self._manifest.entries)
        if selection.exclude:
            reported = len(self.unmatched)
            found -= self._evaluate(parse_text(selection.exclude), "eager").nodes
            del self.unmatched[reported:]  # excluding what isn't there loses nothing
        return found

    def _default_selector(self) -> str | None:
        if self._selection.select or self._selection.exclude:
            return None
        return next((s["name"] for s in self._manifest.selectors if s.get("default")), None)

    def _named(self, name: str, indirect: str) -> _Found:
        known = {s["name"]: s["definition"] for s in self._manifest.selectors}
        if name not in known:
            advice = did_you_mean(name, known, "Define it in selectors.yml.")
            raise ProjectError(f"no selector is named {name!r}.{advice}")
        if name in self._entered:
            raise ProjectError(f"the selector {name!r} includes itself.", "selectors.yml")
        self._entered.append(name)
        found = self._evaluate(parse_definition(known[name]), indirect)
        self._entered.pop()
        return found

    def _evaluate(self, spec: Spec, indirect: str) -> _Found:
        if isinstance(spec, Criterion):
            return self._criterion(spec, spec.indirect or indirect)
        parts = [self._evaluate(part, indirect) for part in spec.parts] or [_Found(set(), set())]
        combine = getattr(set, spec.operation)
        nodes = reduce(combine, (part.nodes for part in parts))
        candidates = reduce(combine, (part.nodes | part.waiting for part in parts))
        return self._admit(nodes, candidates - nodes, indirect)

    def _criterion(self, criterion: Criterion, indirect: str) -> _Found:
        if indirect not in INDIRECT_MODES:
            advice = did_you_mean(indirect, INDIRECT_MODES)
            raise ProjectError(f"{indirect!r} is not a mode of indirect selection.{advice}")
        entries, compared_before = self._manifest.entries, self._comparisons
        if criterion.method == "selector":
            matched = self._named(criterion.value, indirect).nodes
        else:
            matches = self._matcher(criterion)
            matched = {key for key, entry in entries.items() if matches(entry)}
        if not matched and self._comparisons == compared_before:
            names = {e.name for e in entries.values()} if criterion.method == "fqn" else ()
            advice = did_you_mean(criterion.value, names)
            self.unmatched.append(f"The selector '{criterion}' matches no node.{advice}")
        nodes = matched | reachable(self._manifest.parents, matched, criterion.up)
        nodes |= reachable(self._manifest.children, matched, criterion.down)
        if criterion.childrens_parents:
            nodes |= reachable(self._manifest.children, matched)
            nodes |= reachable(self._manifest.parents, nodes)
        if indirect == "empty" or criterion.method == "selector":
            return _Found(nodes, set())
        children = reachable(self._manifest.children, nodes, 1)
        tests = {key for key in children if entries[key].resource_type in TESTS}
        if indirect == "eager":
            return _Found(nodes | tests, set())
        return self._admit(nodes, tests, indirect)

    def _matcher(self, criterion: Criterion) -> Matcher:
        query = self._manifest, criterion.method, criterion.value
        if criterion.method not in STATEFUL:
            return matcher(*query)
        self._comparisons += 1
        return stateful_matcher(*query, self._selection.earlier, self._selection.current)

    def _admit(self, nodes: set[str], tests: set[str], indirect: str) -> _Found:
        if not tests:
            return _Found(nodes, tests)
        available = nodes
        if indirect == "buildable":
            sources = {k for k, e in self._manifest.entries.items() if e.resource_type == "source"}
            available = nodes | reachable(self._manifest.parents, nodes) | sources
        ready = {test for test in tests if available.issuperset(self._manifest.parents[test])}
        return _Found(nodes | ready, tests - ready)
