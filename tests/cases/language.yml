# What dbt does, and we must do too.

ref-inside-a-macro-makes-an-edge:
  files:
    macros/m.sql: "{% macro pull(n) %}select * from {{ ref('base_' ~ n) }}{% endmacro %}"
    models/base_1.sql: select 1 as id
    models/b.sql: "{{ pull(1) }}"
    models/c.sql: "-- depends_on: {{ ref('b') }}\nselect 2 as id"
  steps:
    - {lists: -s +c, names: [base_1, b, c]}

var-holding-a-ref-makes-an-edge:
  files:
    dbt_project.yml: "vars:\n  orders: \"{{ ref('a') }}\"\n"
    models/a.sql: select 7 as id
    models/b.sql: "select * from {{ var('orders') }}"
  steps:
    - run: run -s +b
    - {query: select id from analytics.b, rows: [[7]]}

exclude-is-evaluated-on-the-whole-graph:
  files:
    models/a.sql: select 1 as id
    models/b.sql: "select * from {{ ref('a') }}"
    models/late/c.sql: "select * from {{ ref('b') }}"
    models/d.sql: "{{ config(tags='y') }} select * from {{ ref('a') }}"
  steps:
    - {lists: -s +c --exclude +tag:y, names: [b, c]}
    - {lists: -s 1+late, names: [b, c]}

order-survives-an-unselected-model:
  files:
    models/a.sql: "{{ config(materialized='table', tags='t') }} select 1 as id"
    models/b.sql: "{{ config(materialized='ephemeral') }} select * from {{ ref('a') }}"
    models/c.sql: "{{ config(materialized='table', tags='t') }} select * from {{ ref('b') }}"
  steps:
    - run: run -s tag:t
    - {query: select id from analytics.c, rows: [[1]]}

two-parent-test-blocks-their-common-child:
  files:
    models/a.sql: select 1 as id
    models/b.sql: "select id + 1 as id from {{ ref('a') }}"
    models/c.sql: "select * from {{ ref('b') }}"
    tests/same.sql: "select * from {{ ref('a') }} except select * from {{ ref('b') }}"
  steps:
    - fails: build
    - query: select table_name from information_schema.tables where table_schema = 'analytics' order by 1
      rows: [[a], [b]]

test-without-a-ref-runs:
  files:
    models/a.sql: select 1 as id
    tests/always_fails.sql: select 1 as bad
  steps:
    - {fails: build, says: [always_fails]}

generic-test-in-both-spellings-with-thresholds:
  files:
    models/a.sql: select 1 as id union all select 1 union all select null
    tests/generic/rows_between.sql: |
      {% test rows_between(model, column_name, low, high) %}
      select n from (select count({{ column_name }}) as n from {{ model }}) counted
      where n not between {{ low }} and {{ high }}
      {% endtest %}
    models/a.yml: |
      models:
        - name: a
          columns:
            - name: id
              type: integer
              tests:
                - rows_between: {low: 1, high: 2}
                - rows_between: {arguments: {low: 2, high: 9}}
                - unique: {config: {severity: warn}}
                - not_null: {config: {error_if: '>1', store_failures: true}}
  steps:
    - run: build
    - {query: select count(*) from analytics_dbt_test__audit.not_null_a_id, rows: [[1]]}
    - fails: test --warn-error

config-precedence-and-name-overrides:
  files:
    dbt_project.yml: |
      require-dbt-version: [">=1.0.0", "<2.0.0"]
      models:
        shop:
          +materialized: table
          +tags: [all]
          marts: {+schema: marts, +materialized: view, +docs: {node_color: gold}}
    macros/names.sql: |
      {% macro generate_schema_name(custom, node) %}{{ custom or target.schema }}{% endmacro %}
    models/marts/a.sql: "{{ config(alias='renamed', tags=['own']) }} select 1 as id"
    models/marts/a.yml: "models: [{name: a, config: {materialized: table, alias: ignored}}]"
  steps:
    - run: run -s tag:all,tag:own
    - query: select table_name, table_type from information_schema.tables where table_schema = 'marts'
      rows: [[renamed, BASE TABLE]]

package-overrides-a-built-in-through-dispatch:
  warehouses: [postgres]
  files:
    dbt_project.yml: "dispatch: [{macro_namespace: dbt, search_order: [tweaks, dbt]}]"
    dbt_packages/tweaks/dbt_project.yml: "name: tweaks\nversion: '1.0'\nconfig-version: 2"
    dbt_packages/tweaks/macros/m.sql: |
      {% macro default__get_delete_insert_merge_sql(target, source, unique_key, dest_columns, incremental_predicates) %}
        {{ dbt.default__get_delete_insert_merge_sql(target, source, unique_key, dest_columns, incremental_predicates) }};
        insert into {{ target }} values (99)
      {% endmacro %}
    models/a.sql: "{{ config(materialized='incremental', unique_key='id') }} select 1 as id"
  steps:
    - run: run
    - run: run
    - {query: select id from analytics.a order by 1, rows: [[1], [99]]}

custom-materialization-with-hooks:
  files:
    macros/stamped.sql: |
      {% materialization stamped, default %}
        {% set relation = this.incorporate(type='table') %}
        {% set old = adapter.get_relation(this.database, this.schema, this.identifier) %}
        {% if old %}{% do adapter.drop_relation(old) %}{% endif %}
        {% call statement('main') %}
          {{ create_table_as(False, relation, "select *, '" ~ config.require('stamp') ~ "' as stamp from (" ~ sql ~ ") s") }}
        {% endcall %}
        {{ run_hooks(post_hooks) }}
        {% do adapter.commit() %}
        {{ return({'relations': [relation]}) }}
      {% endmaterialization %}
    models/a.sql: |
      {{ config(materialized='stamped', stamp='x', post_hook='update {{ this }} set id = id + 1') }}
      select 1 as id
  steps:
    - run: run
    - run: run
    - {query: "select id, stamp from analytics.a", rows: [[2, x]]}

query-results-drive-the-sql:
  files:
    seeds/pay.csv: "method,amount\ncard,3\ncash,4\ncard,5\n"
    models/wide.sql: |
      {% set found = run_query('select distinct method from ' ~ ref('pay') ~ ' order by 1') %}
      {% set methods = found.columns[0].values() if execute else [] %}
      select {% for m in methods %}
        sum(case when method = '{{ m }}' then amount end) as {{ m }}{{ ',' if not loop.last }}
      {% endfor %} from {{ ref('pay') }}
  steps:
    - run: build
    - {query: "select card, cash from analytics.wide", rows: [[8, 4]]}

end-hook-runs-once-and-sees-failures:
  files:
    dbt_project.yml: |
      on-run-start:
        - create schema if not exists audit
        - create table if not exists audit.runs (node text, status text)
      on-run-end:
        - "{% for r in results if r.node.resource_type == 'model' %} insert into audit.runs values ('{{ r.node.name }}', '{{ r.status }}'); {% endfor %}"
    models/good.sql: select 1 as id
    models/bad.sql: select missing_column
    models/child.sql: "select * from {{ ref('bad') }}"
  steps:
    - fails: run
    - query: select node, status from audit.runs order by 1
      rows: [[bad, error], [child, skipped], [good, success]]

snapshot-tracks-change-delete-and-return:
  files:
    models/src.yml: "sources: [{name: raw, tables: [{name: people}]}]"
    snapshots/people.yml: |
      snapshots:
        - name: history
          relation: source('raw', 'people')
          config: {unique_key: id, strategy: check, check_cols: all, hard_deletes: invalidate}
  steps:
    - sql: create schema raw; create table raw.people (id int, city text); insert into raw.people values (1, 'Oslo'), (2, 'Lima')
    - run: snapshot
    - sql: update raw.people set city = 'Bern' where id = 1; delete from raw.people where id = 2
    - run: snapshot
    - sql: insert into raw.people values (2, 'Lima')
    - run: snapshot
    - query: select id, city, dbt_valid_to is null from analytics.history order by id, dbt_valid_from
      rows: [[1, Oslo, false], [1, Bern, true], [2, Lima, false], [2, Lima, true]]

unit-test-stops-its-model:
  files:
    models/a.sql: select 1 as n
    models/b.sql: "select n * 3 as n from {{ ref('a') }}"
    models/b.yml: |
      unit_tests:
        - name: doubles
          model: b
          given: [{input: ref('a'), rows: [{n: 2}]}]
          expect: {rows: [{n: 4}]}
  steps:
    - {fails: build, says: [doubles]}
    - {query: select count(*) from information_schema.tables where table_name = 'b', rows: [[0]]}
    - write: {models/b.sql: "select n * 2 as n from {{ ref('a') }}"}
    - run: build

cache-sees-env-vars-and-macros:
  files:
    macros/m.sql: "{% macro parent() %}{{ ref(env_var('PARENT', 'a')) }}{% endmacro %}"
    models/a.sql: select 1 as id
    models/b.sql: select 2 as id
    models/c.sql: "select * from {{ parent() }}"
  steps:
    - {lists: -s +c, names: [a, c]}
    - {lists: -s +c, env: {PARENT: b}, names: [b, c]}
    - write: {macros/m.sql: "{% macro parent() %}nothing{% endmacro %}"}
    - {lists: -s +c, env: {PARENT: b}, names: [c]}

cache-sees-an-edit-that-keeps-size-and-mtime:
  files:
    models/a.sql: select 1 as id
  steps:
    - run: run
    - {write: {models/a.sql: select 2 as id}, keep_mtime: true}
    - run: run
    - {query: select id from analytics.a, rows: [[2]]}

seed-row-of-separators-is-a-null-row:
  files:
    seeds/s.csv: "a,b\n1,2\n,\n3,\n"
  steps:
    - run: seed
    - {query: "select count(*), count(a), count(b) from analytics.s", rows: [[3, 2, 1]]}

undefined-key-of-target-gives-the-default:
  files:
    models/a.sql: "select '{{ target.get(nothing, 'none') }}' as said, '{{ thread_id[:7] }}' as thread"
  steps:
    - run: run
    - {query: "select said, thread from analytics.a", rows: [[none, Thread-]]}

a-hook-in-both-spellings-is-refused:
  files:
    models/a.sql: "{{ config({'pre_hook': 'select 1', 'pre-hook': 'select 2'}) }} select 1 as id"
  steps:
    - {fails: run, says: [models/a.sql, pre_hook, pre-hook]}

query-results-can-be-printed:
  files:
    macros/m.sql: "{% macro show() %}{% do run_query('select 41 + 1 as whole, 1.5 as part').print_table() %}{% endmacro %}"
  steps:
    - run: run-operation show

missing-macro-of-a-package-is-named:
  files:
    models/a.sql: "select {{ dbt.nothing_like_it() }}"
  steps:
    - {fails: run, says: ["no macro or field 'nothing_like_it'"]}

context-values-behave-as-mappings:
  files:
    models/a.sql: >
      select '{{ target is mapping }} {{ target.copy().schema }} {{ target.schema in target.values() }}' as a,
      '{{ config.get("unique_key", "x") if execute }} {{ config.get("own", "x") if execute }}' as b,
      '{{ adapter.config.project_name }}' as c
  steps:
    - run: run
    - {query: select * from analytics.a, rows: [[True analytics True, None x, shop]]}

start-hook-that-raises-stops-the-run:
  files:
    dbt_project.yml: |
      on-run-start: "{{ exceptions.raise_compiler_error('not today') if execute and var('guard') }} select missing"
    models/a.sql: select 1 as id
  steps:
    - {fails: "run --vars '{guard: true}'", says: [not today]}
    - {query: "select count(*) from information_schema.tables where table_name = 'a'", rows: [[0]]}
    - fails: "run --vars '{guard: false}'"
    - {query: select id from analytics.a, rows: [[1]]}
