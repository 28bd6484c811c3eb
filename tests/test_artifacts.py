"""Our artifacts against dbt's schemas, a third party's reader, and what dbt writes itself."""

import json
import subprocess

import jsonschema
from dbt_artifacts_parser import parser

from tests.differential.test_against_dbt import FILES, ORACLE, RAW, in_dbt
from tests.support import Project

SCHEMAS = """
import json
from dbt.artifacts.schemas.freshness import FreshnessExecutionResultArtifact as sources
from dbt.artifacts.schemas.manifest import WritableManifest as manifest
from dbt.artifacts.schemas.run import RunResultsArtifact as run_results
print(json.dumps({n: globals()[n].json_schema() for n in ("manifest", "run_results", "sources")}))
"""
MORE = {
    "functions/twice.sql": "select x * 2",
    "functions/functions.yml": "functions: [{name: twice, arguments: [{name: x, data_type: int}], returns: {data_type: int}}]",
    "models/more.md": "{% docs note %}A note.{% enddocs %}",
    "models/more.yml": """
sources:
  - name: timed
    schema: raw
    config: {loaded_at_field: changed, freshness: {warn_after: {count: 1, period: day}}}
    tables: [{name: people}, {name: missing}]
models:
  - {name: series, constraints: [{type: primary_key, columns: [generated_number]}]}
macros: [{name: factorial, description: "{{ doc('note') }}", arguments: [{name: n}]}]
semantic_models:
  - name: visits
    model: ref('people')
    defaults: {agg_time_dimension: changed}
    entities: [{name: person, type: primary, expr: id}, {name: sale, type: foreign, expr: id}]
    dimensions: [{name: changed, type: time, type_params: {time_granularity: day}}]
    measures: [{name: visits, agg: sum, expr: 1, create_metric: true}]
metrics:
  - {name: running, label: R, type: cumulative, type_params: {measure: amount, cumulative_type_params: {window: 7 days}}}
  - {name: share, label: S, type: ratio, type_params: {numerator: spend, denominator: running}}
  - {name: growth, label: G, type: derived, type_params: {expr: spend - earlier, metrics: [spend, {name: spend, alias: earlier, offset_window: 1 month}]}}
  - name: again
    label: A
    type: conversion
    type_params: {conversion_type_params: {entity: sale, base_measure: visits, conversion_measure: {name: visits}, window: 7 days}}
saved_queries:
  - {name: daily, query_params: {metrics: [spend]}, exports: [{name: daily, config: {export_as: table}}]}
""",
}


def test_every_resource_type_is_valid_and_reads_as_dbts(tmp_path, postgres):
    project = Project(tmp_path, postgres, FILES | MORE)
    in_dbt(project, "parse")
    theirs = project.artifact("manifest.json")
    postgres.query(RAW)
    assert [project.call(command)[0] for command in ("source freshness", "build")] == [1, 1]
    schemas = json.loads(subprocess.check_output([ORACLE / "bin/python", "-c", SCHEMAS]))
    for name, schema in schemas.items():
        artifact = project.artifact(f"{name}.json")
        jsonschema.Draft202012Validator(schema).validate(artifact)
        assert getattr(parser, f"parse_{name}")(artifact).metadata.invocation_id
    ours = project.artifact("manifest.json")
    for section, field in (("nodes", "primary_key"), ("semantic_models", "node_relation")):
        found = [{k: node.get(field) for k, node in m[section].items()} for m in (ours, theirs)]
        assert found[0] == found[1]
    project.write({"theirs/manifest.json": json.dumps(theirs)})
    assert project.run("ls -q -s state:modified --state theirs") == ""
