"""What an earlier invocation left behind, whether ours or dbt's: the folder behind `--state`."""

from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from airflow_sqlbuild.errors import ProjectError
from airflow_sqlbuild.manifest.shapes import SECTIONS

Shape = dict[str, Any]

# The oldest version of each schema that has the fields read here, which is dbt 1.5's.
_SCHEMAS = {
    "manifest.json": ("manifest", 9),
    "run_results.json": ("run-results", 4),
    "sources.json": ("sources", 3),
}


class State:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def read(self, name: str) -> dict[str, Any]:
        path, (schema, oldest) = self.folder / name, _SCHEMAS[name]
        if not path.is_file():
            raise ProjectError(
                f"there is no {name} in {self.folder}. Run the command that writes it, or point "
                "--state at a folder that holds one."
            )
        try:
            content: dict[str, Any] = msgspec.json.decode(path.read_bytes())
            version = content["metadata"]["dbt_schema_version"].partition(f"/{schema}/v")[2]
            is_readable = int(version.removesuffix(".json")) >= oldest
        except (msgspec.DecodeError, AttributeError, KeyError, TypeError, ValueError):
            is_readable = False
        if not is_readable:
            cause = f"this is not a {name} as dbt 1.5 or later writes it. Write it again."
            raise ProjectError(cause, str(path))
        return content

    @cached_property
    def manifest(self) -> dict[str, Any]:
        return self.read("manifest.json")

    @cached_property
    def nodes(self) -> dict[str, Shape]:
        sections = (self.manifest.get(name) or {} for name in ("nodes", *SECTIONS.values()))
        return {key: shape for section in sections for key, shape in section.items()}

    @cached_property
    def statuses(self) -> dict[str, str]:
        return {row["unique_id"]: row["status"] for row in self.read("run_results.json")["results"]}

    @cached_property
    def load_times(self) -> dict[str, str]:
        rows = self.read("sources.json")["results"]
        return {row["unique_id"]: row["max_loaded_at"] for row in rows if "max_loaded_at" in row}
