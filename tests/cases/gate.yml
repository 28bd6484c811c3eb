# `build --gate`: bad data is never published.

every-kind-keeps-its-last-good-data:
  files:
    dbt_project.yml: "data_tests: {+store_failures: true}"
    seeds/s.csv: "id,n\n1,1\n"
    models/t.sql: "{{ config(materialized='table') }} select * from numbers"
    models/v.sql: "select 1 as id, {{ var('n') }} as n"
    models/i.sql: "{{ config(materialized='incremental', unique_key='id') }} select * from numbers"
    models/child.sql: "{{ config(materialized='table') }} select {{ var('n') }} as n from {{ ref('t') }}"
    snapshots/h.sql: "{% snapshot h %}{{ config(unique_key='id', strategy='check', check_cols='all') }} select * from numbers{% endsnapshot %}"
    tests/singular.sql: "select * from {{ ref('v') }} where n < 0"
    models/p.yml: |
      anchors: [&columns [{name: id, data_tests: [not_null]}, {name: n, data_tests: [{accepted_values: {values: [1, 2]}}]}]]
      models: [{name: t, columns: *columns}, {name: i, columns: *columns}]
      seeds: [{name: s, columns: *columns}]
      snapshots: [{name: h, columns: *columns}]
  steps:
    - sql: create table numbers as select 1 as id, 1 as n
    - run: "build --gate --vars '{n: 1}'"
    - sql: update numbers set n = -1
    - write: {seeds/s.csv: "id,n\n1,-1\n"}
    - {fails: "build --gate --vars '{n: -1}'", says: [not published, fails singular, fails accepted_values_i_n__1__2, ERROR=10, SKIP=1]}
    - query: &all select s.n, t.n, v.n, i.n, h.n, child.n from analytics.s, analytics.t, analytics.v, analytics.i, analytics.h, analytics.child order by 5
      rows: [[1, 1, 1, 1, 1, 1]]
    - {query: select * from analytics_dbt_test__audit.accepted_values_i_n__1__2, rows: [[-1, 1]]}
    - {query: select * from analytics_dbt_test__audit.singular, rows: [[1, -1]]}
    - sql: update numbers set n = 2
    - write: {seeds/s.csv: "id,n\n1,2\n"}
    - run: "build --gate --vars '{n: 2}'"
    - {query: *all, rows: [[2, 2, 2, 2, 1, 2], [2, 2, 2, 2, 2, 2]]}
    - {query: select count(*) from analytics_dbt_test__audit.singular, rows: [[0]]}

first-build-that-fails-leaves-nothing-and-a-warning-publishes:
  files:
    models/a.sql: "{{ config(materialized='table') }} select 1 as id union all select 1"
    models/b.sql: "{{ config(materialized='table') }} select 1 as id union all select 1"
    models/p.yml: |
      models:
        - {name: a, columns: [{name: id, data_tests: [unique, not_null]}]}
        - {name: b, columns: [{name: id, data_tests: [{unique: {config: {severity: warn}}}, not_null]}]}
  steps:
    - fails: build --gate
    - statuses: {a: error, unique_a_id: fail, not_null_a_id: pass, b: success, unique_b_id: warn, not_null_b_id: pass}
    - {query: "select table_name from information_schema.tables where table_schema = 'analytics'", rows: [[b]]}

failed-gate-drops-no-column-and-no-batch:
  files:
    models/a.sql: |
      {{ config(materialized='incremental', on_schema_change='sync_all_columns') }}
      select {{ var('id') }} as id {{ ", 'kept' as old" if not is_incremental() }}
    models/m.sql: |
      {{ config(materialized='incremental', incremental_strategy='microbatch', event_time='day', batch_size='day', begin='2026-01-01') }}
      select {{ var('id') }} as id, cast('{{ model.batch.event_time_start.date() if model.batch }}' as date) as day
    tests/positive_a.sql: "select * from {{ ref('a') }} where id < 0"
    tests/positive_m.sql: "select * from {{ ref('m') }} where id < 0"
  steps:
    - run: "build --gate --vars '{id: 1}' --event-time-start 2026-01-01 --event-time-end 2026-01-03"
    - fails: "build --gate --vars '{id: -1}' --event-time-start 2026-01-01 --event-time-end 2026-01-03"
    - {query: select * from analytics.a, rows: [[1, kept]]}
    - {query: select id from analytics.m, rows: [[1], [1]]}
    - run: "build --gate --vars '{id: 2}' --event-time-start 2026-01-01 --event-time-end 2026-01-03"
    - {query: select * from analytics.a order by 1, rows: [[1], [2]]}
    - {query: select id from analytics.m, rows: [[2], [2]]}

a-test-cannot-commit-the-data-it-judges:
  files:
    models/a.sql: "{{ config(materialized='incremental') }} select 1 as id"
    tests/commits.sql: "{% do adapter.commit() %}{% do run_query(var('sql')) %} select * from {{ ref('a') }}"
  steps:
    - run: run
    - fails: "build --gate --vars '{sql: select 1}'"
    - {fails: "build --gate --vars '{sql: commit}'", says: [would commit]}
    - {query: select count(*) from analytics.a, rows: [[1]]}

custom-materialization-is-refused-by-name:
  files:
    macros/m.sql: "{% materialization homemade, default %}{% endmaterialization %}"
    models/a.sql: "{{ config(materialized='homemade') }} select 1 as id"
    tests/t.sql: "select * from {{ ref('a') }}"
  steps:
    - {fails: build --gate, says: ["'homemade'", can't be gated]}

what-comes-before-the-tests-is-undone-with-the-data:
  files:
    macros/purge.sql: "{% macro purge() %}{% do run_query('delete from ' ~ this) if is_incremental() %}{% endmacro %}"
    models/body.sql: "{{ config(materialized='incremental') }} {{ purge() }} select {{ var('id') }} as id"
    models/hook.sql: "{{ config(materialized='incremental', pre_hook=[before_begin('checkpoint'), before_begin('{{ purge() }}')]) }} select {{ var('id') }} as id"
    models/commits.sql: |
      {{ config(materialized='incremental', pre_hook="{% if is_incremental() %} delete from {{ this }}; commit {% endif %}") }}
      select {{ var('id') }} as id
    models/p.yml: |
      anchors: [&columns [{name: id, data_tests: [not_null]}]]
      models: [{name: body, columns: *columns}, {name: hook, columns: *columns}, {name: commits, columns: *columns}]
  steps:
    - run: "build --gate --threads 1 --vars '{id: 1}'"
    - {fails: "build --gate --threads 1 --vars '{id: \"null::int\"}'", says: [fails not_null_body_id, fails not_null_hook_id, would commit]}
    - {query: "select * from analytics.body, analytics.hook, analytics.commits", rows: [[1, 1, 1]]}

failed-gate-changes-no-type:
  files:
    models/a.sql: |
      {{ config(materialized='incremental', on_schema_change='sync_all_columns') }}
      select {{ "-1 as id, cast(2 as text) as n, 0 as added" if is_incremental() else "1 as id, 2 as n" }}
    models/v.sql: "select n + 1 as n from {{ ref('a') }}"
    tests/positive.sql: "select * from {{ ref('a') }} where id < 0"
  steps:
    - run: build --gate
    - {fails: build --gate, says: [fails positive]}
    - {query: select n from analytics.v, rows: [[3]]}

a-wider-column-publishes-no-earlier-batch:
  warehouses: [postgres]
  files:
    models/m.sql: |
      {{ config(materialized='incremental', incremental_strategy='microbatch', event_time='day', batch_size='day', begin='2026-01-01') }}
      {% set day = model.batch.event_time_start if model.batch %}
      select {{ var('id') }} as id, cast('{{ day }}' as date) as day, cast('a' as varchar({{ day.day if day else 1 }})) as word
    tests/positive.sql: "select * from {{ ref('m') }} where id < 0"
  steps:
    - run: "build --gate --vars '{id: 1}' --event-time-start 2026-01-01 --event-time-end 2026-01-02"
    - fails: "build --gate --vars '{id: -1}' --event-time-start 2026-01-01 --event-time-end 2026-01-03"
    - {query: select id from analytics.m, rows: [[1]]}

a-test-may-spell-out-its-table:
  files:
    models/a.sql: &table "{{ config(materialized='table', unlogged=true) }} select {{ var('n') }} as n"
    models/b.sql: *table
    tests/qualified.sql: "select a.n from {{ ref('a') }} join {{ ref('a') }} as other on a.n = other.n where a.n < 0"
    tests/named.sql: "-- depends_on: {{ ref('b') }}\nselect * from analytics.b where n < 0"
  steps:
    - run: "build --gate --vars '{n: 1}'"
    - run: "build --gate --vars '{n: 2}'"
    - fails: "build --gate --vars '{n: -1}'"
    - statuses: {a: error, qualified: fail, b: error, named: fail}
    - {query: "select * from analytics.a, analytics.b", rows: [[2, 2]]}

a-materialized-view-keeps-its-grants:
  warehouses: [postgres]
  files:
    models/a.sql: "{{ config(materialized='materialized_view') }} select 1 as n"
    tests/positive.sql: "select * from {{ ref('a') }} where n < 0"
  steps:
    - run: build --gate
    - sql: grant select on analytics.a to public
    - run: build --gate
    - {query: "select has_table_privilege('public', 'analytics.a', 'select')", rows: [[true]]}
