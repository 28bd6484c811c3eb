"""The routes behind a DAG's Lineage tab."""

from typing import Annotated, Any

import msgspec
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity
from airflow.api_fastapi.common.db.common import SessionDep
from airflow.api_fastapi.core_api.security import requires_access_dag
from fastapi import Depends, FastAPI, HTTPException, Response
from fastapi.responses import HTMLResponse

from airflow_sqlbuild.site.content import Content
from airflow_sqlbuild.site.page import render_page
from airflow_sqlbuild.ui.records import Records

# Airflow leaves a plugin's routes open. These guard every route, each of which must name its
# `dag_id`, with the permissions that Airflow's own pages need to show the same things.
_SHOWN = (None, DagAccessEntity.CODE, DagAccessEntity.TASK_INSTANCE, DagAccessEntity.XCOM)
app = FastAPI(
    openapi_url=None,
    dependencies=[Depends(requires_access_dag("GET", entity)) for entity in _SHOWN],
)
_HEADERS = {"Cache-Control": "private, no-store", "X-Content-Type-Options": "nosniff"}


def _records(dag_id: str, session: SessionDep) -> Records:
    return Records(session, dag_id)


RecordsDep = Annotated[Records, Depends(_records)]


def _json(value: Any) -> Response:
    return Response(msgspec.json.encode(value), headers=_HEADERS, media_type="application/json")


def _content(records: Records, unique_id: str) -> Content:
    content = Content(records.items, records.compiled)
    if unique_id not in content.items:
        raise HTTPException(404, "The DAG has no such node. Load the page again.")
    return content


@app.get("/{dag_id}/")
def page(dag_id: str) -> Response:
    return HTMLResponse(render_page({"title": dag_id, "dag_id": dag_id}), headers=_HEADERS)


@app.get("/{dag_id}/index")
def index(records: RecordsDep) -> Response:
    return _json(Content(records.items, records.compiled).index())


@app.get("/{dag_id}/latest")
def latest(records: RecordsDep) -> Response:
    return _json(records.latest())


@app.get("/{dag_id}/details")
def details(records: RecordsDep, id: str) -> Response:
    return _json(_content(records, id).details(id))


@app.get("/{dag_id}/history")
def history(records: RecordsDep, id: str) -> Response:
    return _json(records.history(_content(records, id).items[id]))
