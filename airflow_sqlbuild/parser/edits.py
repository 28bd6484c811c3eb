"""The commonest change needs no new parse: an edit to a model that leaves its config and refs."""

from msgspec import structs

from airflow_sqlbuild.builtins import library
from airflow_sqlbuild.errors import SqlBuildError
from airflow_sqlbuild.manifest import records
from airflow_sqlbuild.manifest.cache import Found, Parsed
from airflow_sqlbuild.manifest.inputs import Inputs
from airflow_sqlbuild.manifest.manifest import pack
from airflow_sqlbuild.manifest.nodes import Node
from airflow_sqlbuild.parser.capturing import render_code
from airflow_sqlbuild.templating.invocation import Invocation
from airflow_sqlbuild.templating.namespace import Namespace
from airflow_sqlbuild.templating.scope import Scope


def with_edits(inputs: Inputs, found: Found) -> Parsed | None:
    """Return the cached parse brought up to date, or None if it takes a full one."""
    parsed, files, edited = found
    manifest = parsed.manifest(inputs.project_dir)
    invocation = Invocation(inputs)
    invocation.packages, invocation.root = manifest.packages, manifest.root
    dialect = invocation.dialect
    invocation.namespace = Namespace(manifest.macros, library(dialect), manifest.root, dialect)
    stored = parsed.stored()
    remaining = set(edited)
    for index, entry in enumerate(stored.entries):
        if entry.resource_type == "model" and entry.original_file_path in edited:
            node = manifest.node(entry.unique_id)
            if node.file in remaining:
                try:
                    node.set_code(files.text(node.file))
                    if not node.rendering or not _renders_alike(invocation, node):
                        return None
                except SqlBuildError:
                    return None  # the full parse reports it, with any others
                records.replace(stored.pages, index, node)
                stored.entries[index] = node.entry()
                remaining.remove(node.file)
    if remaining:
        return None
    reads = {*parsed.reads, *((kind, name, was) for (kind, name), was in invocation.reads.items())}
    return Parsed(parsed.places, files.digests(), sorted(reads), memoryview(pack(stored)))


def _renders_alike(invocation: Invocation, node: Node) -> bool:
    unnamed = {"database": None, "schema": invocation.inputs.target.schema, "alias": node.name}
    scope = Scope(invocation, structs.replace(node, **unnamed))
    render_code(scope)
    assert scope.capture
    # `model` would show this render the node's final config, where a full parse shows less.
    return (
        "model" not in scope.values and scope.capture.summary() == node.rendering and not node.error
    )
