"""Deferring: a ref to a node that this run doesn't build reads it where an earlier run did."""

from contextlib import closing
from functools import cached_property

from msgspec import structs

from airflow_sqlbuild.manifest.nodes import REFABLE, Node
from airflow_sqlbuild.manifest.state import State
from airflow_sqlbuild.templating.invocation import Invocation
from airflow_sqlbuild.warehouses.base import Connect


class Deferral:
    """Takes the place of `Invocation.node`, through which every ref resolves."""

    def __init__(
        self, invocation: Invocation, state: State, connect: Connect, favors_state: bool
    ) -> None:
        self._invocation, self._own = invocation, invocation.node
        self._earlier, self._connect, self._favors_state = state.nodes, connect, favors_state
        self._exists: dict[str, bool] = {}

    def __call__(self, unique_id: str) -> Node:
        node, old = self._own(unique_id), self._earlier.get(unique_id)
        if node.resource_type not in REFABLE or node.is_ephemeral or unique_id in self._selected:
            return node
        if not old or old["config"]["materialized"] == "ephemeral":
            return node
        if not self._favors_state and self._is_here(node):
            return node
        return structs.replace(node, **{key: old[key] for key in ("database", "schema", "alias")})

    @cached_property
    def _selected(self) -> set[str]:
        return set(self._invocation.selected)

    def _is_here(self, node: Node) -> bool:
        if node.unique_id not in self._exists:
            with closing(self._connect()) as warehouse:
                found = warehouse.relations(self._invocation.relation(node))
            self._exists[node.unique_id] = bool(found)
        return self._exists[node.unique_id]
