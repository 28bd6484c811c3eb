"""The `graph` variable: filled on first use, and a place where packages keep notes for a run."""

from collections.abc import Callable, Iterator, MutableMapping
from typing import TYPE_CHECKING, Any

from airflow_sqlbuild.manifest.shapes import SECTIONS

if TYPE_CHECKING:
    from airflow_sqlbuild.templating.invocation import Invocation

_PARTS = ("nodes", "groups", *(part for part in SECTIONS.values() if part != "unit_tests"))


class Graph(MutableMapping[str, Any]):
    def __init__(self, invocation: "Invocation") -> None:
        self._invocation = invocation
        self._parts: dict[str, Any] = {}
        self.take_notes_from(dict)

    def take_notes_from(self, fetch: Callable[[], dict[str, Any]]) -> None:
        """Replace the notes by what `fetch` gives, which is called only if they are used."""
        self._fetch, self.has_fetched_notes = fetch, False

    @property
    def _notes(self) -> dict[str, Any]:
        with self._invocation.lock:
            if not self.has_fetched_notes:
                self._fetched, self.has_fetched_notes = self._fetch(), True
            return self._fetched

    def __getitem__(self, key: str) -> Any:
        if key not in _PARTS:
            return self._notes[key]
        with self._invocation.lock:
            if key not in self._parts:
                self._parts[key] = self._part(key)
            return self._parts[key]

    def _part(self, part: str) -> dict[str, Any]:
        manifest = self._invocation.manifest
        if part == "groups":
            return manifest.extras.groups
        entries = manifest.entries.items()
        nodes = [
            manifest.node(k) for k, e in entries if SECTIONS.get(e.resource_type, "nodes") == part
        ]
        nodes += manifest.extras.stranded_tests if part == "nodes" else []
        return {node.unique_id: self._invocation.shape(node) for node in nodes}

    def __setitem__(self, key: str, value: Any) -> None:
        (self._parts if key in _PARTS else self._notes)[key] = value

    def __delitem__(self, key: str) -> None:
        del self._notes[key]

    def __iter__(self) -> Iterator[str]:
        return iter([*_PARTS, *self._notes])

    def __len__(self) -> int:
        return len(_PARTS) + len(self._notes)

    def setdefault(self, key: str, default: Any = None) -> Any:
        return self[key] if key in _PARTS else self._notes.setdefault(key, default)


def notes(graph: Graph) -> dict[str, Any]:
    """Return what the project has stored in `graph`, to read or to change."""
    return graph._notes
