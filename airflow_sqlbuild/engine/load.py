"""Getting a manifest, from the cache where it holds. DAG parsing needs nothing else here."""

from airflow_sqlbuild.manifest import cache
from airflow_sqlbuild.manifest.inputs import Inputs
from airflow_sqlbuild.manifest.manifest import Manifest


def load_manifest(inputs: Inputs, use_cache: bool = True) -> Manifest:
    if use_cache and (manifest := cache.read(inputs)):
        return manifest
    from airflow_sqlbuild.parser.parse import parse_project

    parsed = parse_project(inputs)
    if use_cache:
        cache.write(inputs, parsed)
    return parsed.manifest(inputs.project_dir)
