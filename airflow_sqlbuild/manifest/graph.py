"""Walking the graph, and the order in which selected nodes run."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from graphlib import TopologicalSorter

from airflow_sqlbuild.manifest.nodes import BUILDABLE, TESTS, Entry

Edges = Mapping[str, Collection[str]]


def inverted(edges: Edges) -> dict[str, list[str]]:
    result: dict[str, list[str]] = {node: [] for node in edges}
    for node, neighbours in edges.items():
        for neighbour in neighbours:
            result[neighbour].append(node)
    return result


def reachable(edges: Edges, start: Iterable[str], depth: int | None = None) -> set[str]:
    """Return what lies one to `depth` steps from `start`."""
    found: set[str] = set()
    frontier = set(start)
    steps = 0
    while frontier and (depth is None or steps < depth):
        frontier = {neighbour for node in frontier for neighbour in edges[node]} - found
        found |= frontier
        steps += 1
    return found


def run_order(
    entries: Mapping[str, Entry], selected: Collection[str], tests_block: bool = True
) -> dict[str, set[str]]:
    """Map each selected node to the selected nodes that must finish first, in running order.

    Order survives through nodes that don't run. With `tests_block`, a test comes before every
    node that descends from all of its parents, and a unit test comes before its model.
    """
    waits: dict[str, set[str]] = {}
    unseen = list(selected)
    while unseen:  # only ancestors matter, and a selection may be a sliver of the project
        if (key := unseen.pop()) not in waits:
            waits[key] = {*entries[key].parents, *entries[key].waits_for}
            unseen += waits[key]
    waits = dict(sorted(waits.items()))
    if tests_block:
        tests = [entries[key] for key in selected if entries[key].resource_type in TESTS]
        _add_data_tests(waits, entries, [test for test in tests if test.resource_type == "test"])
        unit_tests = [test for test in tests if test.resource_type == "unit_test"]
        for test in unit_tests:
            if test.parents[0] in selected:
                waits[test.unique_id] = set(waits[test.parents[0]])
        for test in unit_tests:
            if test.parents[0] in selected:
                waits[test.parents[0]].add(test.unique_id)
    return {k: parents for k, parents in nearest_kept(waits, selected).items() if k in selected}


def nearest_kept(waits: Edges, kept: Collection[str]) -> dict[str, set[str]]:
    """Give each node its parents, with those not in `kept` replaced by their own, and so on."""
    nearest: dict[str, set[str]] = {}
    for key in TopologicalSorter(waits).static_order():
        nearest[key] = set()
        for parent in waits[key]:
            nearest[key].update((parent,) if parent in kept else nearest[parent])
    return nearest


def _add_data_tests(
    waits: dict[str, set[str]], entries: Mapping[str, Entry], tests: list[Entry]
) -> None:
    in_warehouse = BUILDABLE | {"source"}
    built = {k: entries[k].parents for k in waits if entries[k].resource_type in in_warehouse}
    built = {
        key: [parent for parent in parents if parent in built] for key, parents in built.items()
    }
    children = inverted(built)
    tests_by_parents = defaultdict(list)
    for test in tests:
        tests_by_parents[frozenset(built.keys() & test.parents)].append(test.unique_id)
    descent = None
    for parents, test_ids in tests_by_parents.items():
        if len(parents) > 1:
            descent = descent or _Descent(built, children)
            blocked = descent.first_common(parents)
        else:
            blocked = [child for parent in parents for child in children[parent]]
        for key in blocked:
            waits[key].update(test_ids)


class _Descent:
    """Each node's descendants as the bits of an integer, which keeps large graphs cheap."""

    def __init__(self, parents: Edges, children: Edges) -> None:
        self._order = list(TopologicalSorter(parents).static_order())
        bit = {key: 1 << index for index, key in enumerate(self._order)}
        self._below: dict[str, int] = {}
        for key in reversed(self._order):
            self._below[key] = 0
            for child in children[key]:
                self._below[key] |= bit[child] | self._below[child]

    def first_common(self, nodes: Iterable[str]) -> list[str]:
        """Return the common descendants that descend from no other common descendant."""
        common = -1
        for key in nodes:
            common &= self._below[key]
        first = []
        while common:
            lowest = common & -common
            first.append(self._order[lowest.bit_length() - 1])
            common &= ~(lowest | self._below[first[-1]])
        return first
