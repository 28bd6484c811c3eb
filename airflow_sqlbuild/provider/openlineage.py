"""What a task tells OpenLineage. Only that provider's listener ever imports this."""

from typing import Any

from airflow.providers.common.compat.openlineage.facet import Dataset, SQLJobFacet
from airflow.providers.openlineage.extractors import OperatorLineage
from openlineage.client.facet_v2 import data_quality_assertions_dataset as quality

from airflow_sqlbuild.manifest.nodes import REFABLE, Entry
from airflow_sqlbuild.provider.operators import SqlBuildOperator


def lineage_of(task: SqlBuildOperator) -> Any:
    project, target = task.bound_project, task.target
    entries, fields = project.manifest.entries, target.describe(target.connection())
    place = fields.get("path") or f"{fields['host']}:{fields['port']}"

    def dataset(entry: Entry) -> Any:
        database = entry.database or target.database or fields["database"]
        name = f"{database}.{entry.schema}.{entry.alias}"
        return Dataset(f"{target.type}://{place}", name, facets={})

    inputs: dict[str, Any] = {}
    outputs = []
    for result in task.results:
        if result.unique_id not in entries or result.status in ("skipped", "unselected"):
            continue
        entry, read = entries[result.unique_id], project.inputs_of(result.unique_id)
        for parent in read:
            inputs.setdefault(parent.unique_id, dataset(parent))
        if entry.resource_type in REFABLE and not result.failed and not result.is_reused:
            outputs.append(dataset(entry))
        if entry.resource_type == "test" and read:
            column = project.manifest.node(entry.unique_id).properties.get("column_name")
            facet = inputs[read[-1].unique_id].facets.setdefault(
                "dataQualityAssertions", quality.DataQualityAssertionsDatasetFacet([])
            )
            facet.assertions.append(quality.Assertion(entry.name, result.status == "pass", column))
    sql = {"sql": SQLJobFacet(query=task.compiled_sql)} if task.compiled_sql else {}
    return OperatorLineage(inputs=list(inputs.values()), outputs=outputs, job_facets=sql)
