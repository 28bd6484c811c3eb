"""The Lineage tab in a real Airflow, whose API server can't see the DAG file or the project."""

import json
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from airflow import __version__ as airflow_version
from packaging.version import Version
from playwright.sync_api import expect

from dev.local_airflow import LocalAirflow, wait_for
from tests.site.conftest import FILES, check_text_stays_text
from tests.support import write_files

pytestmark = pytest.mark.xdist_group("site")

IS_BEFORE_3_4 = Version(airflow_version) < Version("3.4")
SECRET = "hunter2-hunter2"
ORDERS = "model.shop.orders"
ROUTES = ["", "index", "latest", f"details?id={ORDERS}", f"history?id={ORDERS}"]
DAGS = """
from datetime import UTC, datetime
from pathlib import Path
from airflow.sdk import DAG
from airflow_sqlbuild import DuckDBTarget, SqlBuildTaskGroup

PROJECT = dict(project_dir=Path(__file__).parent / "shop", target=DuckDBTarget("lake", "analytics"))
plain = DAG("plain")
with DAG("shop") as shop:
    first = SqlBuildTaskGroup("load", select="+stg_orders", **PROJECT)
    first >> SqlBuildTaskGroup("marts", select="orders", tests="inline", **PROJECT)

if __name__ == "__main__":
    shop.test(logical_date=None)
    for _ in range(2):
        shop.test(logical_date=datetime.now(UTC))
"""


@pytest.fixture(scope="module")
def airflow(browser, tmp_path_factory):
    home = tmp_path_factory.mktemp("site")
    leaky = {"models/staging/about.yml": f"models: [{{name: stg_orders, description: {SECRET}}}]"}
    write_files(home / "dags/shop", {"dbt_project.yml": "", **FILES, **leaky})
    (home / "dags/shop.py").write_text(DAGS)
    (home / "passwords.json").write_text(json.dumps({"viewer": "viewer", "outsider": "outsider"}))
    airflow = LocalAirflow(home, home / "dags")
    airflow.add_connection("lake", conn_type="duckdb", host=str(home / "lake.duckdb"))
    airflow.env["PYTHONPATH"] = str(Path(__file__).parents[2])
    airflow.configure(
        core__auth_manager="tests.site.auth.PerDagAuthManager",
        core__simple_auth_manager_all_admins=False,
        core__simple_auth_manager_users="viewer:viewer,outsider:viewer",
        core__simple_auth_manager_passwords_file=home / "passwords.json",
    )
    airflow.command("db", "migrate")
    airflow.command("dags", "reserialize")
    env = airflow.env | {"DBT_ENV_SECRET_WORD": SECRET}
    subprocess.run([sys.executable, home / "dags/shop.py"], env=env, check=True)
    shutil.rmtree(home / "dags")
    with airflow.process("api-server", "api-server"), browser.new_context() as context:

        def is_up():
            try:
                return context.request.get(f"{airflow.url}/api/v2/version").ok
            except Exception:
                return False

        wait_for(is_up, f"the API server; see {home}/api-server.log")
        yield airflow


def log_in(page, airflow, user):
    answer = page.request.post(
        f"{airflow.url}/auth/token", data={"username": user, "password": user}
    )
    cookie = {"name": "_token", "value": answer.json()["access_token"], "url": airflow.url}
    page.context.add_cookies([cookie])


def statuses(page, airflow, dag_id="shop"):
    return {page.goto(f"{airflow.url}/sqlbuild/{dag_id}/{route}").status for route in ROUTES}


def test_every_route_needs_a_login_and_access_to_the_dag(page, airflow):
    assert statuses(page, airflow) == {401}
    assert page.request.get(f"{airflow.url}/sqlbuild/openapi.json").status == 401
    log_in(page, airflow, "outsider")
    assert statuses(page, airflow) == {403}
    assert page.request.get(f"{airflow.url}/sqlbuild/shop/index?dag_id=plain").status == 403
    assert page.request.get(f"{airflow.url}/sqlbuild/~/index").json() == []
    page.goto(f"{airflow.url}/sqlbuild/plain/")
    expect(page.locator("#page")).to_contain_text("There is no dbt project to show.")
    log_in(page, airflow, "viewer")
    assert statuses(page, airflow) == {200}
    assert page.request.get(f"{airflow.url}/sqlbuild/shop/details?id=gone").status == 404


def test_the_tab(page, airflow):
    log_in(page, airflow, "viewer")
    page.emulate_media(color_scheme="dark")
    page.goto(f"{airflow.url}/dags/shop")
    page.locator("a[href$='/plugin/sqlbuild']").click()
    tab = page.frame_locator("iframe[title=Lineage]")
    expect(tab.locator("html")).to_have_css("color-scheme", "dark", timeout=20_000)
    expect(tab.locator("section", has_text="Needs attention")).to_contain_text("1 failing test")

    tab.locator(f"#graph .bad[data-node-id='{ORDERS}']").click()
    check_text_stays_text(page, tab)
    expect(tab.locator("#runs .chip")).to_have_text("success")
    expect(tab.locator(".tile", has_text="Duration").locator(".trend a")).to_have_count(3)
    failing = tab.locator("section", has_text="Failing tests").locator("tbody tr")
    expect(failing).to_have_text([re.compile("unique_orders_customer.*Got 1 result")])
    expect(tab.locator("tr", has_text="stg_orders.cents")).to_contain_text("eurosdouble")
    tab.get_by_role("button", name="Compiled").click()
    expect(tab.locator("#code")).to_contain_text("from __dbt__cte__in_euros")
    expect(tab.locator("#code")).not_to_contain_text("count(")

    tab.locator("#list a.seed").click()
    expect(tab.locator(".tile", has_text="Rows affected").locator("b")).to_have_text("3")
    tab.locator("#runs").get_by_role("link", name="Log").click()
    expect(page).to_have_url(re.compile(r"/dags/shop/runs/.+/tasks/load\.raw_orders"))
    expect(page.locator("iframe[title=Lineage]")).to_have_count(0)
    expect(page.get_by_text("Rendered Templates").first).to_be_attached()


@pytest.mark.skipif(IS_BEFORE_3_4, reason="This Airflow can't limit a tab to some DAGs.")
def test_only_our_dags_have_the_tab(page, airflow):
    log_in(page, airflow, "viewer")
    with page.expect_response(re.compile("/api/v2/plugins")):
        page.goto(f"{airflow.url}/dags/plain")
    expect(page.locator("a[href$='/dags/plain/code']")).to_be_attached()
    expect(page.locator("a[href$='/plugin/sqlbuild']")).to_have_count(0)


def test_secrets_are_masked(page, airflow):
    log_in(page, airflow, "viewer")
    index = page.request.get(f"{airflow.url}/sqlbuild/shop/index").json()
    assert [node["description"] for node in index if node["name"] == "stg_orders"] == ["*****"]


def test_an_unchanged_project_is_not_stored_again(airflow):
    with closing(sqlite3.connect(airflow.home / "airflow.db")) as database:
        query = f"select count(*) from {'xcom' if IS_BEFORE_3_4 else 'xcom_v2'} where key glob ?"
        pointers, projects = (
            database.execute(query, [key]).fetchone()[0]
            for key in ("sqlbuild_docs", "sqlbuild_docs_*")
        )
    # In three runs, `load` is stored twice, as its first task can't yet see its later tables.
    assert (pointers, projects) == (2 * 3, 2 + 1)


def test_the_plugin_imports_nothing_heavy():
    code = (
        "import sys, airflow.plugins_manager as plugins; before = set(sys.modules);"
        "from airflow_sqlbuild.provider.plugin import SqlBuildPlugin; SqlBuildPlugin().validate();"
        "print(*sorted(set(sys.modules) - before))"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()[-1]
    assert all(name.startswith("airflow_sqlbuild") for name in loaded.split())
    assert ".ui" not in loaded and ".site" not in loaded
