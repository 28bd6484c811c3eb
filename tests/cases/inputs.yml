# Files as people save them, and slips of the hand.

seed-keeps-codes-and-digits:
  files:
    seeds/s.csv: "zip,country,big,exact\n00123,NO,3000000000,12345678901234567.89\n90210,NA,1,1.5\n"
  steps:
    - run: seed
    - query: select zip, country, big, exact from analytics.s order by 1
      rows: [['00123', 'NO', 3000000000, '12345678901234567.89'], ['90210', NA, 1, 1.5]]

seed-with-semicolons-and-decimal-commas:
  files:
    seeds/s.csv: "id;name;price\r\n1;Zoë;1,5\r\n2;Åsa;20,25\r\n"
  steps:
    - run: seed
    - query: select id, name, price + 1 from analytics.s order by 1
      rows: [[1, Zoë, 2.5], [2, Åsa, 21.25]]

seed-with-bom-title-and-blank-lines:
  files:
    seeds/s.csv: "\uFEFFPrice list,,\n,,\nid,name,price\n1,tea,3\n\n2,jam,4\n\n"
  steps:
    - run: seed
    - {query: "select id, name, price from analytics.s order by 1", rows: [[1, tea, 3], [2, jam, 4]]}

seed-reload-follows-the-file:
  files:
    seeds/s.csv: "a,b\n1,5\n"
  steps:
    - run: seed
    - write: {seeds/s.csv: "b,a\n2.75,1\n"}
    - run: seed
    - {query: "select a, b from analytics.s", rows: [[1, 2.75]]}

broken-seed-names-its-line-and-keeps-the-table:
  files:
    seeds/stock.csv: "id,name\n1,tea\n"
  steps:
    - run: seed
    - write: {seeds/stock.csv: "id,name\n1,tea\n2,jam,extra\n3,oil\n"}
    - {fails: seed, says: ["stock.csv:3"]}
    - {query: select count(*) from analytics.stock, rows: [[1]]}

declared-date-is-read-or-refused:
  files:
    dbt_project.yml: "seeds: {+column_types: {day: date}}"
    seeds/clear.csv: "id,day\n1,31/01/2026\n2,02/03/2026\n"
    seeds/unclear.csv: "id,day\n1,01/02/2026\n"
  steps:
    - run: seed -s clear
    - {query: select day from analytics.clear order by id, rows: [[2026-01-31], [2026-03-02]]}
    - {fails: seed -s unclear, says: [unclear.csv, ambiguous]}

model-with-bom-and-final-semicolon:
  files:
    models/a.sql: "\uFEFFselect ';' as mark;\r\n-- done\r\n"
  steps:
    - run: run
    - {query: select mark from analytics.a, rows: [[';']]}

misspelt-key-stops-only-its-model:
  files:
    models/a.sql: "{{ config(materialized='incremental', uniquekey='id') }} select 1 as id"
    models/b.sql: "{{ config(partition_by='id', my_own_key=1) }} select 1 as id"
  steps:
    - {fails: run, says: [a.sql, unique_key]}
    - {query: select id from analytics.b, rows: [[1]]}

duplicate-yaml-key-does-not-drop-a-test:
  files:
    models/a.sql: select null as id
    models/b.sql: select 1 as id
    models/props.yml: |
      models:
        - {name: a, columns: [{name: id, data_tests: [not_null]}]}
      models:
        - {name: b}
  steps:
    - {fails: build, says: [props.yml]}

cycle-and-unknown-ref-are-named-at-parse:
  files:
    models/orders.sql: "select * from {{ ref('people') }}"
    models/people.sql: "select * from {{ ref('orders') }}"
  steps:
    - {fails: parse, says: [cycle, orders, people]}
    - write: {models/people.sql: "select 1\nfrom {{ ref('ordrs') }}"}
    - {fails: parse, says: ["people.sql:2", ordrs, did you mean]}

source-waits-for-the-seed-that-fills-it:
  files:
    seeds/raw_people.csv: "id\n1\n"
    models/src.yml: "sources: [{name: shop, schema: analytics, tables: [{name: raw_people}]}]"
    models/people.sql: "select * from {{ source('shop', 'raw_people') }}"
    dbt_project.yml: "seeds: {+pre-hook: 'select count(*) from generate_series(1, 5000000)'}"
  steps:
    - run: build
    - {query: select id from analytics.people, rows: [[1]]}

all-errors-are-reported-at-once:
  files:
    macros/m.sql: "{% macro outer() %}\n{{ inner() }}\n{% endmacro %}\n{% macro inner() %}\n{{ 1 / 0 }}{% endmacro %}"
    models/a.sql: "\nselect 1\n{{ outer() }}"
    models/b.sql: "select\n{% if x %}"
    models/c.sql: "select * from {{ source('raw', 'nope') }}"
    models/d.yml: "models:\n  - name: a\n description: x"
  steps:
    - fails: parse
      says: [4 errors, "macros/m.sql:5", "called from macros/m.sql:2", "called from models/a.sql:3", "b.sql:2", "c.sql:1", "d.yml:3"]

sql-error-names-the-line-of-the-file:
  files:
    models/a.sql: "{{ config(materialized='table') }}\n{% set n = 1 %}\nselect\n  {{ n }} as id,\n  no_such_column\nfrom (select 1) as t"
  steps:
    - {fails: run, says: ["models/a.sql:5", no_such_column]}

invalid-values-stop-only-their-nodes:
  files:
    models/a.sql: "{{ config(materialized='tabel') }} select 1 as id"
    models/b.sql: "{{ config(materialized='incremental', incremental_strategy='mereg') }} select 1 as id"
    models/c.sql: "{{ config(materialised='table') }} select 1 as id"
    models/d.sql: select 1 as id
    models/e.sql: select 1 as id
    models/p.yaml: |
      models:
        - {name: d, columns: [{name: id, data_test: [unique]}]}
        - name: e
          columns:
            - name: id
              data_tests: [not_nul, {unique: {config: {severity: warning}}}]
  steps:
    - {fails: build, says: ["'table'?", "'merge'?", "'materialized'?", "p.yaml:2", "'data_tests'?", "'not_null'?", "'warn'?"]}
    - statuses: {a: error, b: error, c: error, d: error, e: success, not_nul_e_id: error, unique_e_id: error}

idle-tests-and-config-paths-are-warnings:
  files:
    dbt_project.yml: "models: {shop: {stagin: {+materialized: table}}}"
    models/orders.sql: select 1 as id
    models/p.yml: "models: [{name: ordrs, columns: [{name: id, data_tests: [unique]}]}]"
  steps:
    - {run: build, says: ["dbt_project.yml:3", models.shop.stagin, "p.yml:1", will not run, "'orders'?"]}
    - fails: build --warn-error

repeated-key-names-both-lines-unless-it-is-prose:
  files:
    models/a.sql: select 1 as id
    models/p.yml: "models:\n  - name: a\n    description: one\n    description: two\n"
  steps:
    - {run: parse, says: ["p.yml:4", line 3]}
    - write: {models/p.yml: "models:\n  - name: a\n    tests: [one]\n    tests: [two]\n"}
    - {fails: parse, says: ["p.yml:4", line 3]}

anchors-and-merges:
  files:
    models/a.sql: select 1 as id
    models/p.yml: "\uFEFFanchors:\r\n  - &key {name: other, data_tests: [unique]}\r\nmodels:\r\n  - {name: a, columns: [{<<: *key, name: id}]}\r\n"
  steps:
    - {lists: --resource-type test, names: [unique_a_id]}

selection-that-matches-nothing:
  files:
    models/orders.sql: select 1 as id
  steps:
    - {fails: run -s ordrs, says: ["did you mean 'orders'"]}
    - {run: test -s orders, says: [nothing to do]}

missing-package-is-named:
  files:
    packages.yml: "packages: [{package: someone/handy_macros, version: 1.0.0}]"
  steps:
    - {fails: parse, says: [handy_macros, dbt_packages]}

seed-values-are-the-same-everywhere:
  files:
    seeds/s.csv: |
      phone,code,list,huge,moment,note,flag
      +4712345678,2024_01,"1,2,3",123456789012345678901234,2026-01-01T10:00:00+02:00,"two
      lines",TRUE
      ,,,,,#kept,
  steps:
    - run: seed
    - query: select phone, code, list, huge + 1, moment at time zone 'UTC', note, flag from analytics.s order by 1
      rows:
        - ['+4712345678', '2024_01', '1,2,3', 123456789012345678901235, '2026-01-01 08:00:00', "two\nlines", true]
        - [null, null, null, null, null, '#kept', null]

one-column-seed-keeps-its-null-rows:
  files:
    seeds/s.csv: "word\na;b\n\"\"\nnull\n\\.\n"
  steps:
    - {run: seed, says: [1 row(s) of separators only]}
    - {query: select word from analytics.s order by 1, rows: [['\.'], ['a;b'], [null], [null]]}

declared-integer-is-not-rounded:
  files:
    dbt_project.yml: "seeds: {+column_types: {n: integer}}"
    seeds/s.csv: "n\n1\n2.75\n"
  steps:
    - {fails: seed, says: ["s.csv:3", "2.75"]}

one-column-seed-reads-an-inner-blank-line-as-null:
  files:
    seeds/s.csv: "n\n1\n\n2\n\n\n"
  steps:
    - run: seed
    - {query: select n from analytics.s order by 1, rows: [[1], [2], [null]]}

column-types-in-another-case-are-left-for-another-warehouse:
  files:
    dbt_project.yml: "seeds: {+column_types: {N: 'number(38, 0)'}}"
    seeds/s.csv: "n\n1\n"
  steps:
    - {run: seed, says: ["'N' is unused", "'n'"]}
    - {query: select n + 1 from analytics.s, rows: [[2]]}
