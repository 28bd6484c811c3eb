"""Task ids. Each depends only on its own node, so adding another node renames nothing."""

import hashlib
import re
import unicodedata

from airflow_sqlbuild.manifest.nodes import Entry

_LONGEST = 64
_PLAIN = re.compile(rf"[A-Za-z0-9_]{{1,{_LONGEST}}}")
_VERBS = {"model": "run", "function": "create", "source": "freshness"}


def _short(name: str, digest: str = "") -> str:
    """Keep a plain name. Any other becomes ASCII, cut to length, with a digest of the whole."""
    if _PLAIN.fullmatch(name) and not digest:
        return name
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    digest = digest or hashlib.sha256(name.encode()).hexdigest()[:8]
    return f"{re.sub('[^A-Za-z0-9_]+', '_', letters)[:_LONGEST]}-{digest}"


def stem(entry: Entry, root: str) -> str:
    """Return the id of the group that holds a node and its tests."""
    parts = [entry.name, *([f"v{entry.version}"] if entry.version else [])]
    if entry.resource_type == "source":
        parts = ["source", *entry.fqn[-2:]]
    if entry.resource_type == "function":
        parts.insert(0, "function")
    if entry.package_name != root:
        parts.insert(0, entry.package_name)
    joined = "-".join(map(_short, parts))
    return joined if len(joined) <= _LONGEST + 10 else _short(joined)


def node_id(entry: Entry, root: str) -> str:
    return f"{stem(entry, root)}.{_VERBS.get(entry.resource_type, entry.resource_type)}"


def test_id(entry: Entry, root: str) -> str:
    """Generic tests may share a name, so theirs keeps the digest that ends their unique id."""
    if entry.resource_type == "unit_test":
        name = f"unit-{_short(entry.name)}"
    elif entry.unique_id.endswith(f".{entry.name}"):
        name = f"test-{_short(entry.name)}"
    else:
        name = _short(entry.name, entry.unique_id[-10:])
    return name if entry.package_name == root else f"{_short(entry.package_name)[:20]}-{name}"


def label(entry: Entry) -> str:
    name = ".".join(entry.fqn[-2:]) if entry.resource_type == "source" else entry.name
    return (f"{name} v{entry.version}" if entry.version else name)[:250]
