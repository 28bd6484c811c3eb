"""`docs generate`, `docs serve`, and the page that they give."""

import random
import re
import signal
import urllib.error
import urllib.request

import pytest
from dbt_artifacts_parser.parser import parse_catalog
from playwright.sync_api import expect

from tests.site.conftest import FILES, check_text_stays_text

ORDERS = "model.shop.orders"


@pytest.fixture
def built(duckdb_project):
    duckdb_project.write(FILES)
    duckdb_project.run("seed")
    duckdb_project.run("run")
    return duckdb_project


def open_site(page, project, place=""):
    page.goto(f"{(project.folder / 'target/index.html').as_uri()}#{place}")


def test_the_catalog(project):
    project.write(FILES)
    project.run("seed")
    project.run("run --exclude outside")
    project.run("docs generate")
    catalog = parse_catalog(project.artifact("catalog.json"))
    assert set(catalog.nodes) == {"seed.shop.raw_orders", "model.shop.stg_orders", ORDERS}
    assert set(catalog.sources) == {"source.shop.landed.raw_orders"}
    orders = catalog.nodes[ORDERS]
    assert (orders.metadata.type, orders.metadata.name) == ("BASE TABLE", "orders")
    assert catalog.nodes["model.shop.stg_orders"].metadata.type == "VIEW"
    assert [(c.index, c.name) for c in orders.columns.values()] == [
        (1, "id"),
        (2, "customer"),
        (3, "euros"),
    ]
    assert orders.columns["id"].type.lower() == "integer"


def test_no_edge_passes_behind_a_box(duckdb_project, page):
    shuffle = random.Random(1)
    names = [f"m{n}" + "_long" * shuffle.randrange(4) for n in range(30)]
    for n, name in enumerate(names):
        refs = "".join(f"{{{{ ref('{p}') }}}}" for p in shuffle.sample(names[:n], min(n, 2)))
        duckdb_project.write({f"models/{name}.sql": f"select 1 -- {refs}"})
    duckdb_project.run("docs generate --no-compile --empty-catalog")
    open_site(page, duckdb_project)
    expect(page.locator(".spaday-dagre-edge-line")).to_have_count(57)
    hidden = page.evaluate("""() => {
        const boxes = [...document.querySelectorAll("[data-node-id] rect")].map((r) => r.getBBox());
        const covers = (b, p) => p.x > b.x + 1 && p.x < b.x + b.width - 1 && p.y > b.y && p.y < b.y + b.height;
        return [...document.querySelectorAll(".spaday-dagre-edge-line")].filter((line) => {
            const length = line.getTotalLength();
            const points = Array.from({length: 200}, (_, n) => line.getPointAtLength(length * n / 200));
            return !length || points.some((p) => boxes.some((b) => covers(b, p)));
        }).length;
    }""")
    assert hidden == 0


def test_flags(built):
    target = built.folder / "target"
    built.run("docs generate --static --select orders raw_orders")
    assert set(built.artifact("catalog.json")["nodes"]) == {ORDERS, "seed.shop.raw_orders"}
    assert (target / "static_index.html").read_text() == (target / "index.html").read_text()

    built.set_profile(path="no/such/folder.duckdb")
    built.run("docs generate --no-compile --empty-catalog --target-path offline")
    assert "has not been compiled" in (built.folder / "offline/index.html").read_text()


def test_a_model_that_does_not_compile_stops_it(built):
    built.write({"models/bad.sql": "select {{ missing() }}"})
    code, output = built.call("docs generate")
    assert code == 1 and "models/bad.sql:1" in output


def test_secrets_and_hidden_models_stay_out(built):
    built.write({"models/leak.sql": "select 'hunter2' as x"})
    built.write({"models/shy.sql": "{{ config(docs={'show': false}) }} select 1 as x"})
    built.run("docs generate", {"DBT_ENV_SECRET_WORD": "hunter2"})
    text = (built.folder / "target/index.html").read_text()
    assert "model.shop.leak" in text and "hunter2" not in text and "model.shop.shy" not in text


def test_serve(built):
    assert "Run `docs generate` first." in built.fails("docs serve --no-browser")
    built.run("docs generate")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with built.start("docs serve --port 0 --no-browser") as server:
        try:
            url, port = re.search(
                r"(http://127\.0\.0\.1:(\d+))/", server.stdout.readline()
            ).groups()
            assert ORDERS in opener.open(url).read().decode()
            with pytest.raises(urllib.error.HTTPError, match="404"):
                opener.open(f"{url}/compiled/")
            assert "Choose another" in built.fails(f"docs serve --no-browser --port {port}")
        finally:
            server.send_signal(signal.SIGTERM)
    assert server.returncode == 0


def test_the_page(built, page):
    built.run("docs generate")
    problems, requests = [], []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    open_site(page, built)
    expect(page.locator("#graph [data-node-id]")).to_have_count(7)

    page.get_by_role("searchbox").fill("bogus")
    expect(page.locator("#list")).to_have_text("0 results")
    page.get_by_role("searchbox").fill("sales euros")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("orders")
    check_text_stays_text(page, page)
    expect(page.locator("dl")).to_contain_text("Sales team, sales@example.com")
    expect(page.locator("tr", has_text="Who bought it.")).to_contain_text(
        re.compile("varchar.*unique.*stg_orders.customer", re.DOTALL)
    )
    page.get_by_role("button", name="Compiled").click()
    expect(page.locator("#code")).to_contain_text("from __dbt__cte__in_euros")

    page.get_by_role("link", name="euros", exact=True).click()
    labels = page.locator("#graph [data-node-id] text")
    expect(page.locator("#caption")).to_have_text("Column orders.euros")
    assert set(labels.all_text_contents()) == {
        "raw_orders.cents",
        "stg_orders.cents",
        "orders.euros",
    }
    page.locator("#graph .seed").click()
    expect(page.locator("#caption")).to_have_text("Column raw_orders.cents")
    assert {"orders.euros", "in_euros.euros"} < set(labels.all_text_contents())

    open_site(page, built, f"node={ORDERS}")
    page.locator("dl").get_by_role("link", name="board_report").click()
    expect(page.locator("dl")).to_contain_text("Finance team")
    expect(page.locator("dl a")).to_have_count(0)

    open_site(page, built, "node=model.shop.outside&column=table_name")
    expect(page.locator("#graph .unknown")).to_have_count(1)
    expect(page.locator("#page .unknown")).to_have_count(1)
    assert not problems and len(requests) == 1


def test_a_large_project_is_shown_a_part_at_a_time(duckdb_project, page):
    files = {"models/core/m0.sql": "select 1 as x"}
    for n in range(1, 2000):
        files[f"models/area{n % 10}/m{n}.sql"] = "select x from {{ ref('m%d') }}" % (n // 10)
    duckdb_project.write(files)
    duckdb_project.run("docs generate --no-compile --empty-catalog")
    boxes = page.locator("#graph [data-node-id]")
    open_site(page, duckdb_project)
    expect(boxes).to_have_count(11)

    boxes.filter(has_text="models/area3").dispatch_event("click")
    expect(page.locator("#caption")).to_contain_text("of 200 nodes")
    open_site(page, duckdb_project, "node=model.shop.m12")
    expect(page.locator("#caption")).to_have_text("m12 · 80 of 113 nodes")
    page.get_by_label("Downstream").select_option("1")
    expect(boxes).to_have_count(13)
