"""A headless browser, and a project with something of everything that the site shows."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import skip_unless_ci

HOSTILE = "<script>window.top.hacked = 1</script><img src=x onerror='window.top.hacked = 1'>"
FILES = {
    "seeds/raw_orders.csv": "id,customer,cents\n1,ann,250\n2,bob,100\n3,ann,-5\n",
    "models/staging/stg_orders.sql": "select * from {{ ref('raw_orders') }}",
    "models/staging/in_euros.sql": "{{ config(materialized='ephemeral') }} select id, customer, cents / 100.0 as euros from {{ ref('stg_orders') }}",
    "models/marts/orders.sql": "{{ config(materialized='table') }}\n-- </script>%s\nselect id, customer, euros from {{ ref('in_euros') }}"
    % HOSTILE,
    "models/marts/outside.sql": "select table_name from information_schema.tables",
    "models/docs.md": "{%% docs orders %%}One row per **order**. %s [x](javascript:alert(1)) ![y](/auth/logout){%% enddocs %%}"
    % HOSTILE,
    "models/shop.yml": """
groups:
  - {name: sales, owner: {name: Sales team, email: sales@example.com}}
sources:
  - name: landed
    schema: analytics
    tables: [{name: raw_orders, description: As they arrive.}]
models:
  - name: orders
    description: "{{ doc('orders') }}"
    config: {group: sales, tags: [finance]}
    columns:
      - {name: id, data_tests: [unique]}
      - {name: customer, description: Who *bought* it., data_tests: [unique]}
exposures:
  - name: board_report
    type: dashboard
    url: "javascript:alert(1)"
    owner: {name: Finance team}
    depends_on: ["ref('orders')"]
""",
}


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        skip_unless_ci("Chromium is not on PATH. Install it, as with `apt-get install chromium`.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1500, "height": 950}) as context:
        yield context.new_page()


def check_text_stays_text(page, site):
    """`site` shows the model `orders`, and is `page` or a frame of it."""
    description = site.locator("#page > .markdown")
    expect(description).to_contain_text("<script>window.top.hacked = 1</script><img src=x")
    expect(description.locator("strong")).to_have_text("order")
    expect(site.locator("#code")).to_contain_text(HOSTILE)
    expect(site.locator("#page").locator("script, img, a[href^=javascript]")).to_have_count(0)
    assert page.evaluate("window.hacked") is None
