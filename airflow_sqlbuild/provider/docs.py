"""Telling the API server, which has no DAG files, what is in the project."""

import zlib
from base64 import b64decode, b64encode
from hashlib import sha256
from typing import Any

import msgspec
from airflow.sdk.bases.xcom import BaseXCom

from airflow_sqlbuild.logs import log
from airflow_sqlbuild.provider.project import BoundProject, projects_of
from airflow_sqlbuild.secrets import scrub
from airflow_sqlbuild.site.bundle import Item, make_items, with_context
from airflow_sqlbuild.site.catalog import read_catalog
from airflow_sqlbuild.templating.invocation import Invocation
from airflow_sqlbuild.warehouses.base import Connect

KEY = "sqlbuild_docs"


class Pointer(msgspec.Struct, frozen=True):
    """What every run stores. The project itself is stored only by a run that finds it changed."""

    # Which of the DAG's projects this is, and how many it has.
    position: int
    count: int
    # The XCom that holds it.
    run_id: str
    task_id: str
    key: str


def publish(invocation: Invocation, project: BoundProject, ti: Any, connect: Connect) -> None:
    try:
        _publish(invocation, project, ti, connect)
    except Exception as error:
        log.warning("The DAG's Lineage tab was not updated: %s", error)


def _publish(invocation: Invocation, project: BoundProject, ti: Any, connect: Connect) -> None:
    keys = with_context(invocation.manifest, project.selected)
    items = make_items(invocation, keys, read_catalog(invocation, keys, connect))
    for item in items:
        item.task_id = project.task_ids.get(item.id, "")
    content = scrub(msgspec.json.encode(items).decode()).encode()
    key = f"{KEY}_{sha256(content).hexdigest()[:16]}"
    # BaseXCom passes by any custom backend, whose store the API server may not be able to read.
    here = {"dag_id": ti.dag_id, "task_id": ti.task_id, "run_id": ti.run_id}
    here["map_index"] = ti.map_index
    if not (stored := BaseXCom.get_one(key=key, include_prior_dates=True, **here)):
        stored = {"run_id": ti.run_id, "items": b64encode(zlib.compress(content)).decode()}
        BaseXCom.set(key, stored, **here)
    projects = [each for each in projects_of(ti.task.dag) if each.publisher]
    pointer = Pointer(projects.index(project), len(projects), stored["run_id"], ti.task_id, key)
    BaseXCom.set(KEY, msgspec.to_builtins(pointer), **here)


def unpacked(stored: dict[str, str]) -> list[Item]:
    return msgspec.json.decode(zlib.decompress(b64decode(stored["items"])), type=list[Item])
