# Each materialization and model feature, beyond the basics in language.yml.

failed-build-leaves-the-old-relation:
  files:
    models/t.sql: "{{ config(materialized='table') }} select 1 as id"
    models/v.sql: select 1 as id
    models/i.sql: "{{ config(materialized='incremental') }} select 1 as id"
  steps:
    - run: run
    - write:
        dbt_project.yml: "models: {+post-hook: select no_such_column}"
        models/t.sql: "{{ config(materialized='table') }} select 2 as id"
        models/v.sql: select 2 as id
    - fails: run
    - query: select * from analytics.t union all select * from analytics.v union all select * from analytics.i
      rows: [[1], [1], [1]]
    - {query: "select count(*) from information_schema.tables where table_schema = 'analytics'", rows: [[3]]}

a-model-changes-its-kind:
  files:
    models/a.sql: "{{ config(materialized=var('kind')) }} select '{{ var('kind') }}' as kind"
    models/b.sql: "select * from {{ ref('a') }}"
  steps:
    - run: "run --vars '{kind: view}'"
    - run: "run -s a --vars '{kind: incremental}'"
    - {query: select * from analytics.b, rows: [[incremental]]}
    - run: "run -s a --vars '{kind: view}'"
    - run: "run -s a --vars '{kind: table}'"
    - {query: select * from analytics.b, rows: [[table]]}

ephemerals-nest-and-meet-a-recursive-query:
  files:
    models/base.sql: "{{ config(materialized='ephemeral') }} select 1 as n;"
    models/mid.sql: "{{ config(materialized='ephemeral') }} with x as (select * from {{ ref('base') }}) select n + 1 as n from x"
    models/top.sql: |
      /* with a comment */ -- and another
      WITH RECURSIVE up (n) as (select n from {{ ref('mid') }} union all select n + 1 from up where n < 3)
      select n from up union all select n from {{ ref('base') }}
    models/p.yml: "models: [{name: mid, columns: [{name: n, data_tests: [not_null]}]}]"
  steps:
    - run: build
    - statuses: {not_null_mid_n: pass, top: success}
    - {query: select n from analytics.top order by 1, rows: [[1], [2], [3]]}

merge-updates-only-the-listed-columns:
  files:
    models/a.sql: |
      {{ config(materialized='incremental', incremental_strategy='merge', unique_key='id',
                merge_exclude_columns=['first_seen'], incremental_predicates=['DBT_INTERNAL_DEST.id < 3']) }}
      select id, {{ var('n') }} as first_seen, {{ var('n') }} as last_seen from (values (1), ({{ var('n') }} + 1)) as t (id)
  steps:
    - run: "run --vars '{n: 1}'"
    - run: "run --vars '{n: 2}'"
    - {query: select * from analytics.a order by 1, rows: [[1, 1, 2], [2, 1, 1], [3, 2, 2]]}

custom-incremental-strategy:
  files:
    macros/m.sql: |
      {% macro get_incremental_doubled_sql(args) %}
        insert into {{ args.target_relation }} select id * 2 from {{ args.temp_relation }}
      {% endmacro %}
    models/a.sql: "{{ config(materialized='incremental', incremental_strategy='doubled') }} select 3 as id"
  steps:
    - run: run
    - run: run
    - {query: select id from analytics.a order by 1, rows: [[3], [6]]}

each-on-schema-change:
  files:
    dbt_project.yml: |
      models:
        +materialized: incremental
        shop:
          adds: {+on_schema_change: append_new_columns}
          syncs: {+on_schema_change: sync_all_columns, +indexes: [{columns: [id]}]}
          stops: {+on_schema_change: fail}
    models/adds.sql: &columns "select 1 as id, 'x' as {{ var('name') }}"
    models/syncs.sql: *columns
    models/stops.sql: *columns
    models/ignores.sql: "select 1 as id, 'x' as old {{ ', 2 as new' if is_incremental() }}"
  steps:
    - run: "run --vars '{name: old}'"
    - {fails: "run --vars '{name: new}'", says: [new is new, old is gone]}
    - {query: select * from analytics.adds order by old, rows: [[1, x, null], [1, null, x]]}
    - {query: select * from analytics.syncs order by new, rows: [[1, x], [1, null]]}
    - {query: select * from analytics.ignores, rows: [[1, x], [1, x]]}
    - {query: select * from analytics.stops, rows: [[1, x]]}

full-refresh-flag-and-config:
  files:
    models/a.sql: "{{ config(materialized='incremental') }} select 1 as id"
    models/kept.sql: "{{ config(materialized='incremental', full_refresh=false) }} select 1 as id"
  steps:
    - run: run
    - run: run --full-refresh
    - {query: "select (select count(*) from analytics.a), count(*) from analytics.kept", rows: [[1, 2]]}

microbatch-starts-at-begin-then-looks-back:
  files:
    models/src.yml: "sources: [{name: raw, tables: [{name: hits, config: {event_time: seen}}]}]"
    models/hits.sql: |
      {{ config(materialized='incremental', incremental_strategy='microbatch', event_time='seen', batch_size='month',
                begin=(run_started_at - modules.datetime.timedelta(days=130)).isoformat(),
                pre_hook="insert into raw.calls values ('pre')", post_hook="insert into raw.calls values ('post')") }}
      select *, {{ var('n') }} as n from {{ source('raw', 'hits') }}
  steps:
    - sql: >-
        create schema raw; create table raw.calls (hook text);
        create table raw.hits as select days, current_date - days as seen from (values (2), (120), (400)) as t (days)
    - run: "run --vars '{n: 1}'"
    - run: "run --vars '{n: 2}'"
    - {query: "select days, n from analytics.hits order by 1", rows: [[2, 2], [120, 1]]}
    - {query: "select hook, count(*) from raw.calls group by 1 order by 1", rows: [[post, 2], [pre, 2]]}

snapshot-with-own-column-names-and-deletion-records:
  files:
    snapshots/s.sql: |
      {% snapshot history %}
      {{ config(unique_key=['id', 'kind'], strategy='timestamp', updated_at='changed', hard_deletes='new_record',
                target_schema='snaps', dbt_valid_to_current="cast('9999-01-01' as timestamp)",
                snapshot_meta_column_names={'dbt_valid_to': 'ends', 'dbt_is_deleted': 'gone'}) }}
      select * from people
      {% endsnapshot %}
  steps:
    - sql: create table people as select id, 'k' as kind, timestamp '2020-01-01' as changed from (values (1), (2)) as t (id)
    - run: snapshot
    - sql: delete from people where id = 2; update people set changed = '2020-02-01'; alter table people add column city text
    - run: snapshot
    - run: snapshot
    - query: select id, gone, ends = '9999-01-01', city from snaps.history order by id, dbt_valid_from
      rows: [[1, 'False', false, null], [1, 'False', true, null], [2, 'False', false, null], [2, 'True', true, null]]

custom-snapshot-strategy:
  files:
    macros/m.sql: |
      {% macro snapshot_rising_strategy(node, old, new, model_config, exists) %}
        {% set now = snapshot_get_time() %}
        {{ return({'unique_key': 'id', 'updated_at': now, 'row_changed': old ~ '.n < ' ~ new ~ '.n',
                   'scd_id': snapshot_hash_arguments(['id', 'n'])}) }}
      {% endmacro %}
    snapshots/s.sql: "{% snapshot s %}{{ config(unique_key='id', strategy='rising') }} select 1 as id, {{ var('n') }} as n{% endsnapshot %}"
  steps:
    - run: "snapshot --vars '{n: 5}'"
    - run: "snapshot --vars '{n: 4}'"
    - run: "snapshot --vars '{n: 6}'"
    - {query: "select n, dbt_valid_to is null from analytics.s order by n", rows: [[5, false], [6, true]]}

materialized-view-refreshes-and-follows-its-indexes:
  warehouses: [postgres]
  files:
    models/m.sql: "{{ config(materialized='materialized_view', indexes=[{'columns': [var('on')]}]) }} select * from numbers"
  steps:
    - sql: create table numbers as select 1 as a, 1 as b
    - run: "run --vars '{\"on\": a}'"
    - sql: insert into numbers values (2, 2)
    - run: "run --vars '{\"on\": b}'"
    - {query: select count(*) from analytics.m, rows: [[2]]}
    - {query: "select right(indexdef, 3) from pg_indexes where tablename = 'm'", rows: [[(b)]]}

sql-function-is-built-before-its-callers:
  files:
    functions/twice.sql: select n * 2
    functions/f.yml: "functions: [{name: twice, arguments: [{name: n, data_type: integer}], returns: {data_type: integer}}]"
    models/a.sql: "select {{ function('twice') }}(21) as n"
  steps:
    - run: build
    - run: build
    - {query: select n from analytics.a, rows: [[42]]}
    - {lists: -s +a, names: [a, twice]}

contract-shapes-the-table-and-refuses-drift:
  files:
    dbt_project.yml: "models: {+materialized: table, +contract: {enforced: true}}"
    models/parent.sql: "select 'x' as label, {{ var('id', 1) }} as id"
    models/child.sql: select 1 as parent_id
    models/p.yml: |
      models:
        - name: parent
          constraints: [{type: primary_key, name: parent_key, columns: [id]}]
          columns:
            - {name: id, data_type: int, constraints: [{type: check, expression: id > 0}]}
            - {name: label, data_type: string}
        - name: child
          columns:
            - {name: parent_id, data_type: int, constraints: [{type: foreign_key, to: ref('parent'), to_columns: [id]}]}
  steps:
    - run: run
    - run: run
    - run: run -s child
    - run: run
    - {query: select * from analytics.parent, rows: [[1, x]]}
    - fails: "run --vars '{id: -1}'"
    - {fails: "run --vars '{id: 1.5}'", says: [parent.sql, data type mismatch]}
    - {query: select id from analytics.parent, rows: [[1]]}

versions-and-the-latest-pointer:
  files:
    models/dim_v1.sql: select 1 as v
    models/dim.sql: select 2 as v
    models/dim_v3.sql: select 3 as v
    models/reader.sql: "select a.v as latest, b.v as pinned from {{ ref('dim') }} a, {{ ref('dim', v=1) }} b"
    models/p.yml: |
      models:
        - name: dim
          latest_version: 2
          config: {latest_version_pointer: {enabled: true}}
          versions: [{v: 1}, {v: 2}, {v: 3}]
  steps:
    - run: run
    - run: run
    - {query: "select reader.*, dim.v from analytics.reader, analytics.dim", rows: [[2, 1, 2]]}
    - {lists: -s version:prerelease, names: [dim.v3]}

private-model-stays-in-its-group:
  files:
    models/a.sql: "{{ config(group='money', access='private') }} select 1 as id"
    models/b.sql: "select * from {{ ref('a') }}"
    models/p.yml: "groups: [{name: money, owner: {email: money@example.com}}]"
  steps:
    - {fails: parse, says: ["b.sql:1", private]}

grants-follow-the-config:
  warehouses: [postgres]
  files:
    models/a.sql: "{{ config(materialized='incremental', grants={'select': var('who')}) }} select 1 as id"
  steps:
    - sql: create role "Grant Reader"
    - run: "run --vars '{who: [public]}'"
    - run: "run --vars '{who: [Grant Reader]}'"
    - query: select has_table_privilege('public', 'analytics.a', 'select'), has_table_privilege('Grant Reader', 'analytics.a', 'select')
      rows: [[false, true]]

hooks-headers-and-comments:
  warehouses: [postgres]
  files:
    dbt_project.yml: "query-comment: 'for {{ node.name }} */'"
    models/a.sql: |
      {{ config(materialized='table', sql_header="set time zone 'Asia/Tokyo';", post_hook=after_commit('vacuum {{ this }}')) }}
      select current_setting('timezone') as zone, current_query() like '/* for a * / */%' as commented
  steps:
    - run: run
    - {query: select * from analytics.a, rows: [[Asia/Tokyo, true]]}

empty-run-makes-the-shapes-only:
  files:
    seeds/s.csv: "id\n1\n"
    models/a.sql: "{{ config(materialized='table') }} select x.id from {{ ref('s') }} as x where id in (select id from {{ ref('s') }} order by 1)"
  steps:
    - run: build --empty
    - {query: select count(*) from analytics.a, rows: [[0]]}

unit-test-fixtures-and-overrides:
  files:
    models/a.sql: "select 1 as id, 'x' as label, date '2020-01-01' as day"
    models/e.sql: "{{ config(materialized='ephemeral') }} select id from {{ ref('a') }}"
    models/b.sql: |
      {{ config(materialized='incremental') }}
      select a.id * {{ var('factor', 1) }} as id, label, '{{ env_var("WHERE", "real") }}' as place
      from {{ ref('a') }} a join {{ ref('e') }} using (id)
      {% if is_incremental() %} where a.id > (select max(id) from {{ this }}) {% endif %}
    tests/fixtures/rows.csv: "id,label\n1,it's\n2,\n"
    models/u.yml: |
      unit_tests:
        - name: only_new_rows
          model: b
          overrides: {macros: {is_incremental: true}, vars: {factor: 10}, env_vars: {WHERE: fake}}
          given:
            - {input: ref('a'), format: csv, fixture: rows}
            - {input: ref('e'), rows: [{id: 1}, {id: 2}]}
            - {input: this, format: sql, rows: select 1 as id}
          expect: {format: csv, rows: "id,label,place\n20,,fake"}
  steps:
    - run: build
    - statuses: {a: success, b: success}
    - write: {tests/fixtures/rows.csv: "id,label\n2,changed\n"}
    - {fails: test, says: ["missing: id=20, label=None", "unexpected: id=20, label=changed"]}

source-freshness:
  files:
    models/s.yml: |
      sources:
        - name: raw
          config:
            loaded_at_field: loaded
            freshness: {warn_after: {count: 2, period: day}, error_after: {count: 9, period: day}}
          tables:
            - {name: loads}
            - {name: stale, identifier: loads, config: {freshness: {filter: age = 5}}}
            - {name: dead, config: {loaded_at_query: "select min(loaded) from raw.loads"}}
            - {name: unwatched, config: {freshness: null}}
  steps:
    - sql: create schema raw; create table raw.loads as select age, current_date - age as loaded from (values (0), (5), (20)) as t (age)
    - {fails: source freshness, says: [PASS    source loads, WARN    source stale, ERROR   source dead, TOTAL=3]}

run-operation-takes-arguments-and-commits:
  files:
    macros/m.sql: |
      {% macro make(name) %}{% call statement() %}create table {{ name }} as select 7 as n{% endcall %}{{ print('made') }}{% endmacro %}
  steps:
    - {run: "run-operation make --args '{name: made}'", says: [made]}
    - {query: select n from made, rows: [[7]]}
    - {fails: run-operation mkae, says: ["did you mean 'make'"]}

package-vars-and-configs-are-scoped:
  files:
    dbt_project.yml: |
      vars: {shared: root, kit: {own: scoped}}
      models: {kit: {+alias: renamed}}
    dbt_packages/kit/dbt_project.yml: "name: kit\nvars: {shared: kit, own: kit, default: kit}"
    dbt_packages/kit/models/m.sql: "{{ config(alias='own') }} select '{{ var('shared') }} {{ var('own') }} {{ var('default') }}' as v"
    models/a.sql: "select '{{ var('own', 'unseen') }}' as v union all select v from {{ ref('kit', 'm') }}"
  steps:
    - run: run
    - {query: select v from analytics.a order by 1, rows: [[root scoped kit], [unseen]]}
    - {query: select count(*) from analytics.renamed, rows: [[1]]}

newer-spellings:
  files:
    vars.yml: "vars: {kind: table}"
    .env: "GREETING=hello\n"
    dbt_project.yml: "models: {+materialized: \"{{ var('kind') }}\"}"
    selectors.yml: "selectors: [{name: first, definition: {method: fqn, value: a}}]"
    models/a.sql.j2: "{{ config(meta={'n': 4}) }} select '{{ env_var('GREETING') }}' as word, {{ config.meta_get('n') }} as n"
    models/flaky.sql: "{{ config(on_error='continue') }} select no_such_column"
    models/after.sql: "select 1 as id -- {{ ref('flaky') }}"
  steps:
    - fails: run
    - statuses: {a: success, flaky: error, after: success}
    - {query: select * from analytics.a, rows: [[hello, 4]]}
    - {lists: -s selector:first, names: [a]}

overridden-seed-loading-is-called:
  files:
    macros/m.sql: |
      {% macro default__load_csv_rows(model, agate_table) %}
        {% for row in agate_table.rows %}{% do adapter.add_query('insert into ' ~ this ~ ' values (' ~ row.n * 2 ~ ')') %}{% endfor %}
      {% endmacro %}
    seeds/s.csv: "n\n4\n"
  steps:
    - run: seed
    - run: seed
    - {query: select n from analytics.s, rows: [[8]]}

check-names-what-is-unsupported-or-different:
  warehouses: [postgres]
  files:
    macros/m.sql: "{% macro postgres__get_relations() %}{{ adapter.get_partitions_metadata(1) }}{% endmacro %}"
    models/py.py: "def model(dbt, session):\n    return None\n"
    seeds/s.csv: "zip\n00123\n"
  steps:
    - profile: {port: 1}
    - fails: check
      says: [Python model is not supported, adapter.get_partitions_metadata, "column 'zip' is text", overrides dbt's get_relations]

external-files-and-python:
  warehouses: [duckdb]
  files:
    in/people.csv: "id,city\n1,Oslo\n2,Lima\n"
    models/s.yml: "sources: [{name: files, meta: {external_location: 'in/{name}.csv'}, tables: [{name: people}]}]"
    models/written.sql: "{{ config(materialized='external', location='in/out.json') }} select * from {{ source('files', 'people') }}"
    models/parts.sql: "{{ config(materialized='external', options={'partition_by': 'city', 'overwrite': true}) }} select * from {{ ref('written') }}"
    models/frame.py: |
      def model(dbt, session):
          dbt.config(materialized="incremental", unique_key="id")
          frame = dbt.ref("parts").df()
          frame["again"] = dbt.is_incremental
          return frame
  steps:
    - run: run
    - run: run
    - {query: select * from analytics.frame order by 1, rows: [[1, Oslo, true], [2, Lima, true]]}
    - write: {models/frame.py: "def model(dbt, session):\n    return 1 / 0\n"}
    - {fails: run, says: ["frame.py:2", ZeroDivisionError]}

attached-database-and-settings:
  warehouses: [duckdb]
  files:
    models/a.sql: "{{ config(database='other', materialized='table') }} select current_setting('TimeZone') as zone"
    models/b.sql: "{{ config(materialized='table') }} select * from {{ ref('a') }}"
  steps:
    - profile: {attach: [{path: other.duckdb}], settings: {TimeZone: Asia/Tokyo}}
    - run: run
    - run: run
    - {query: select zone from analytics.b, rows: [[Asia/Tokyo]]}

own-materialization-syncs-columns-with-built-in-helpers:
  files:
    macros/m.sql: |
      {% materialization topped_up, default %}
        {% set table = this.replace(type='table') %}
        {% if load_relation(table) %}
          {% set batch = make_temp_relation(table) %}
          {% do run_query(create_table_as(true, batch, sql)) %}
          {% set changes = check_for_schema_changes(batch, table) %}
          {% do sync_column_schemas('sync_all_columns', table, changes) %}
          {% set names = get_quoted_csv(changes.source_columns | map(attribute='name')) %}
          {% set main = 'insert into ' ~ table ~ ' (' ~ names ~ ') select * from ' ~ batch %}
        {% endif %}
        {% call statement('main') %}{{ main or get_create_sql(table, sql) }}{% endcall %}
        {% if 'response' in load_result('main').keys() %}{% do adapter.commit() %}{% endif %}
        {{ return({'relations': [table]}) }}
      {% endmaterialization %}
    models/a.sql: "{{ config(materialized='topped_up') }} select 1 as id, 'x' as gone"
  steps:
    - run: run
    - write: {models/a.sql: "{{ config(materialized='topped_up') }} select 2.5 as id, 7 as added"}
    - run: run
    - {query: select * from analytics.a order by 1, rows: [[1, null], [2.5, 7]]}

own-snapshot-materialization-uses-built-in-helpers:
  files:
    macros/m.sql: |
      {% materialization snapshot, default %}
        {% set table = load_relation(this) %}
        {% set strategy = strategy_dispatch('timestamp')(model, 'snapshotted_data', 'source_data', config, table) %}
        {% if table %}
          {% do adapter.valid_snapshot_target(table) %}
          {% set changes = build_snapshot_staging_table(strategy, sql, table) %}
          {% set names = adapter.get_columns_in_relation(table) | map(attribute='quoted') | list %}
        {% endif %}
        {% call statement('main') %}
          {{ snapshot_merge_sql(table, changes, names) if table else create_table_as(false, this, build_snapshot_table(strategy, sql)) }}
        {% endcall %}
        {% do adapter.commit() %}
        {{ return({'relations': [this]}) }}
      {% endmaterialization %}
    snapshots/s.sql: |
      {% snapshot s %}{{ config(strategy='timestamp', unique_key='id', updated_at='seen') }}
      select 1 as id, timestamp '2026-01-0{{ var("day") }}' as seen{% endsnapshot %}
  steps:
    - run: "snapshot --vars '{day: 1}'"
    - run: "snapshot --vars '{day: 2}'"
    - {query: "select count(*), count(dbt_valid_to) from analytics.s", rows: [[2, 1]]}
