"""Getting a manifest, from the cache where it holds. DAG parsing needs nothing else here."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from airflow_sqlbuild.manifest import cache
from airflow_sqlbuild.manifest.inputs import Inputs
from airflow_sqlbuild.manifest.manifest import Manifest


@contextmanager
def collector_paused() -> Iterator[None]:
    """Making many objects that all stay alive only sets off collections that find nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@collector_paused()
def load_manifest(inputs: Inputs, use_cache: bool = True) -> Manifest:
    found = cache.read(inputs) if use_cache else None
    if found and not found.edited:
        return found.parsed.manifest(inputs.project_dir)
    from airflow_sqlbuild.parser.edits import with_edits

    if not (parsed := with_edits(inputs, found) if found else None):
        from airflow_sqlbuild.parser.parse import parse_project

        parsed = parse_project(inputs)
    if use_cache:
        cache.write(inputs, parsed)
    return parsed.manifest(inputs.project_dir)
