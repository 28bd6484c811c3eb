# Rebuilds, overlaps, kills and secrets.

rebuild-keeps-dependent-views:
  warehouses: [postgres]
  files:
    models/a.sql: "{{ config(materialized='table') }} select 1 as id"
    models/b.sql: "select * from {{ ref('a') }}"
  steps:
    - run: run
    - sql: >-
        create schema bi; create view bi.report with (security_barrier) as select id from analytics.b;
        comment on view bi.report is 'kept'; grant select on bi.report to public
    - write: {models/a.sql: "{{ config(materialized='table') }} select 2::bigint as id, 'x'::text as added"}
    - run: run -s a
    - {query: select id from bi.report, rows: [[2]]}
    - query: >-
        select obj_description(oid), reloptions[1], has_table_privilege('public', oid, 'select')
        from pg_class where relname = 'report'
      rows: [[kept, security_barrier=true, true]]

removing-a-column-someone-reads-is-refused:
  warehouses: [postgres]
  files:
    models/a.sql: "{{ config(materialized='table') }} select 1 as id, 5 as price"
  steps:
    - run: run
    - sql: create schema bi; create view bi.prices as select price from analytics.a
    - write: {models/a.sql: "{{ config(materialized='table') }} select 1 as id"}
    - {fails: run, says: [prices]}
    - {query: select price from bi.prices, rows: [[5]]}

a-table-we-did-not-make-is-not-dropped:
  files:
    models/a.sql: "{{ config(materialized='table') }} select 1 as id"
  steps:
    - sql: create schema analytics; create table analytics.a__dbt_backup as select 42 as id
    - run: run
    - {query: select id from analytics.a__dbt_backup, rows: [[42]]}

overlapping-incremental-runs-add-a-row-once:
  warehouses: [postgres]
  files:
    models/events.sql: |
      {{ config(materialized='incremental') }}
      select id from raw_events
      {% if is_incremental() %}
      cross join pg_sleep(4) where id > (select max(id) from {{ this }})
      {% endif %}
  steps:
    - sql: create table raw_events as select 1 as id
    - run: run
    - sql: insert into raw_events values (2)
    - together: [run, run]
    - {query: select id from analytics.events order by 1, rows: [[1], [2]]}

processes-share-one-duckdb-file:
  warehouses: [duckdb]
  files:
    models/a.sql: "{{ config(materialized='table') }} select count(distinct md5(range::text)) as n from range(3000000)"
    models/b.sql: "{{ config(materialized='table') }} select count(distinct md5(range::text)) as n from range(3000000)"
  steps:
    - together: [run -s a, run -s b, run -s a, run -s b]
    - {query: "select a.n + b.n from analytics.a, analytics.b", rows: [[6000000]]}

killed-run-leaves-no-query-and-the-old-table:
  warehouses: [postgres]
  files:
    models/a.sql: "{{ config(materialized='table') }} select 1 as id"
  steps:
    - run: run
    - write: {models/a.sql: "{{ config(materialized='table') }} select 2 as id from pg_sleep(60)"}
    - kill: run
      while: select 1 from pg_stat_activity where wait_event = 'PgSleep' and datname = current_database()
      gone_in: 5
    - {query: select id from analytics.a, rows: [[1]]}

null-in-a-composite-key-matches:
  files:
    models/a.sql: |
      {{ config(materialized='incremental', unique_key=['day', 'region']) }}
      select 1 as day, cast(null as text) as region, {{ var('n') }} as total
  steps:
    - run: "run --vars '{n: 1}'"
    - run: "run --vars '{n: 2}'"
    - {query: select total from analytics.a, rows: [[2]]}

retyped-column-is-not-rounded:
  files:
    models/a.sql: "{{ config(materialized='incremental') }} select 1 as id, 5 as price"
  steps:
    - run: run
    - write: {models/a.sql: "{{ config(materialized='incremental') }} select 2 as id, 2.75 as price"}
    - {fails: run, says: [price]}
    - {query: "select id, price from analytics.a", rows: [[1, 5]]}

snapshot-refuses-duplicate-keys:
  files:
    snapshots/s.sql: |
      {% snapshot history %}
      {{ config(unique_key='id', strategy='check', check_cols='all') }}
      select * from people
      {% endsnapshot %}
  steps:
    - sql: create table people (id int, city text); insert into people values (1, 'Oslo')
    - run: snapshot
    - sql: insert into people values (1, 'Lima')
    - {fails: snapshot, says: [history, duplicate]}
    - {query: select city from analytics.history, rows: [[Oslo]]}

microbatch-rerun-replaces-its-window:
  warehouses: [postgres]
  files:
    models/src.yml: "sources: [{name: raw, tables: [{name: hits, config: {event_time: seen}}]}]"
    models/hits.sql: |
      {{ config(materialized='incremental', incremental_strategy='microbatch', unique_key='id',
                event_time='seen', batch_size='day', begin='2026-01-01') }}
      select * from {{ source('raw', 'hits') }}
  steps:
    - sql: >-
        create schema raw; create table raw.hits (id int, seen timestamp);
        insert into raw.hits values (1, '2026-01-01 10:00'), (2, '2026-01-02 10:00'), (3, '2026-01-02 11:00')
    - run: run --event-time-start 2026-01-01 --event-time-end 2026-01-03
    - sql: delete from raw.hits where id in (1, 3)
    - run: run --event-time-start 2026-01-02 --event-time-end 2026-01-03
    - {query: select id from analytics.hits order by 1, rows: [[1], [2]]}

own-view-that-cannot-survive-is-left-to-its-node:
  files:
    models/a.sql: "{{ config(materialized='table') }} select 1 as id, 5 as {{ var('name') }}"
    models/b.sql: "select {{ var('name') }} from {{ ref('a') }}"
  steps:
    - run: "run --vars '{name: old}'"
    - {run: "run --vars '{name: new}'", says: [dropped the view analytics.b]}
    - {query: select new from analytics.b, rows: [[5]]}

others-view-goes-only-with-permission:
  files:
    models/a.sql: "{{ config(materialized='table') }} select 1 as id, 5 as price"
    models/b.sql: "select * from {{ ref('a') }}"
  steps:
    - run: run
    - sql: create schema bi; create view bi.prices as select price from analytics.b
    - write: {models/a.sql: "{{ config(materialized='table') }} select 1 as id"}
    - {fails: run, says: [bi.prices, drop_dependents]}
    - {query: select price from bi.prices, rows: [[5]]}
    - write: {models/a.sql: "{{ config(materialized='table', drop_dependents=true) }} select 1 as id"}
    - {run: run, says: [dropped the view bi.prices]}

materialized-view-above-keeps-its-trimmings:
  warehouses: [postgres]
  files:
    seeds/s.csv: "id\n1\n"
  steps:
    - run: seed
    - sql: >-
        create role matview_owner; grant usage on schema analytics to matview_owner; grant select on analytics.s to matview_owner;
        create materialized view m with (fillfactor = 70) as select id from analytics.s; alter table m owner to matview_owner;
        create unique index m_id on m (id); comment on index m_id is 'index'; comment on column m.id is 'it''s 100%';
        grant select (id) on m to public; create view above as select * from m;
        alter default privileges grant insert on tables to public
    - write: {seeds/s.csv: "id,more\n2.5,x\n"}
    - run: seed
    - {query: select id from above, rows: [[2.5]]}
    - query: >-
        select reloptions[1], relowner::regrole::text, col_description(oid, 1), obj_description('m_id'::regclass),
        has_column_privilege('public', oid, 'id', 'select'), has_table_privilege('public', oid, 'insert')
        from pg_class where relname = 'm'
      rows: [[fillfactor=70, matview_owner, "it's 100%", index, true, false]]
    - sql: refresh materialized view m

view-that-we-do-not-own-is-kept:
  warehouses: [postgres]
  files:
    models/a.sql: "{{ config(materialized='table') }} select {{ var('columns') }}"
  steps:
    - sql: create role builder login; create schema analytics authorization builder
    - profile: {user: builder}
    - run: "run --vars '{columns: 1 as id}'"
    - sql: create view report as select id from analytics.a
    - run: "run --vars '{columns: \"2 as id, 3 as more\"}'"
    - {query: select id from report, rows: [[2]]}
    - {fails: "run --vars '{columns: 3 as more}'", says: [public.report]}

widening-a-column-keeps-the-views-above:
  files:
    models/a.sql: |
      {{ config(materialized='incremental', on_schema_change='sync_all_columns') }}
      select {{ var('n') }} as n, cast('{{ var('s') }}' as varchar({{ var('s') | length }})) as s
  steps:
    - run: "run --vars '{n: 1, s: a}'"
    - sql: create view report as select n, s from analytics.a
    - run: "run --vars '{n: 2.75, s: longer}'"
    - run: "run --vars '{n: 3, s: b}'"
    - {query: select * from report order by 1, rows: [[1, a], [2.75, longer], [3, b]]}

row-security-is-carried-over:
  warehouses: [postgres]
  files:
    models/a.sql: |
      {{ config(materialized=var('kind', 'table'), post_hook='create policy hooked on {{ this }} for insert with check (true)') }}
      select 1 as {{ var('name', 'id') }}
  steps:
    - run: run
    - sql: alter table analytics.a enable row level security; create policy by_hand on analytics.a as restrictive using (id > 5)
    - run: run
    - {query: "select relrowsecurity from pg_class where relname = 'a'", rows: [[true]]}
    - {query: "select policyname, qual from pg_policies order by 1", rows: [[by_hand, (id > 5)], [hooked, null]]}
    - {fails: "run --vars '{name: other}'", says: [row-level security, by_hand]}
    - {fails: "run --vars '{kind: view}'", says: [row-level security]}

keys-and-policies-that-point-at-a-table-stay:
  warehouses: [postgres]
  files:
    models/a.sql: "{{ config(materialized='table', indexes=[{'columns': ['id'], 'unique': true}]) }} select {{ var('id', 1) }} as id"
  steps:
    - run: run
    - sql: >-
        create table notes (id int references analytics.a (id)); insert into notes values (1);
        create policy known on notes using (id in (select id from analytics.a))
    - run: run
    - {query: "select count(*) from pg_constraint where conrelid = 'notes'::regclass", rows: [[1]]}
    - {query: "select qual like '%analytics.a%' from pg_policies", rows: [[true]]}
    - {fails: "run --vars '{id: 2}'", says: [notes_id_fkey]}

lock-outlives-a-hook-that-commits:
  warehouses: [postgres]
  files:
    models/a.sql: |
      {{ config(materialized='incremental', pre_hook=['commit', 'select pg_sleep(1)']) }}
      select {{ run_query('select max(id) + 1 from ' ~ this)[0][0] if is_incremental() else 1 }} as id
  steps:
    - together: [run, run, run]
    - {query: select id from analytics.a order by 1, rows: [[1], [2], [3]]}

bad-keys-fail-before-writing:
  files:
    models/merged.sql: |
      {{ config(materialized='incremental', incremental_strategy='merge', unique_key=['id', 'part']) }}
      select 7 as id, cast(null as int) as part {{ 'union all select 7, null' if var('twice', false) }}
    models/grouped.sql: "{{ config(materialized='incremental', unique_key='id') }} select 1 as id union all select 1"
    models/keyless.sql: "{{ config(materialized='incremental', unique_key='id') }} select cast(null as int) as id"
  steps:
    - run: run
    - run: run -s merged grouped
    - {fails: "run --vars '{twice: true}'", says: [duplicate, "id = 7, part = NULL", wholly NULL]}
    - query: select count(*), (select count(*) from analytics.grouped), (select count(*) from analytics.keyless) from analytics.merged
      rows: [[1, 2, 1]]

snapshot-refuses-null-keys-and-rounding:
  files:
    snapshots/s.sql: |
      {% snapshot s %}{{ config(unique_key='id', strategy='check', check_cols='all') }}
      select cast({{ var('id', 1) }} as int) as id, {{ var('price', 5) }} as price{% endsnapshot %}
  steps:
    - run: snapshot
    - {fails: "snapshot --vars '{id: \"null\"}'", says: [id = NULL]}
    - {fails: "snapshot --vars '{price: 5.25}'", says: [price, rounded]}
    - {query: "select id, price from analytics.s", rows: [[1, 5]]}

microbatch-refuses-rows-outside-its-window:
  files:
    models/a.sql: |
      {{ config(materialized='incremental', incremental_strategy='microbatch', event_time='seen', batch_size='day', begin='2026-01-01') }}
      select timestamp '2026-01-01 10:00' as seen
  steps:
    - {fails: run --event-time-start 2026-01-01 --event-time-end 2026-01-03, says: [outside]}
    - statuses: {a: partial success}
    - {query: select count(*) from analytics.a, rows: [[1]]}

secrets-reach-no-output-or-file:
  files:
    models/a.sql: "select '{{ target.password }}{{ target }}'' as nothing"
    models/b.sql: select 1 as id
  steps:
    - {fails: run, hides: [hunter2-pw]}
    - profile: {schema: "{{ env_var('DBT_ENV_SECRET_PLACE') }}"}
    - {fails: run --debug, env: {DBT_ENV_SECRET_PLACE: hush_hush}, hides: [hush_hush]}
    - write: {models/a.sql: "select '{{ env_var('DBT_ENV_SECRET_PLACE') }}'"}
    - {fails: run, env: {DBT_ENV_SECRET_PLACE: hush_hush}, says: [only allowed in profiles.yml], hides: [hush_hush]}

odd-names-and-descriptions-stay-text:
  files:
    dbt_project.yml: "models: {+materialized: table, +persist_docs: {relation: true, columns: true}}"
    models/a.sql: "{{ config(alias='we\"ird; näme') }} select 1 as \"it's\""
    models/p.yml: |
      models:
        - name: a
          description: "'; drop table x; -- $$ \\ %s"
          columns: [{name: "it's", quote: true, description: "a 'b'", data_tests: [{accepted_values: {arguments: {values: [1]}}}]}]
  steps:
    - run: build
    - run: build
    - {query: "select description from pg_catalog.pg_description where description like '%drop table x%'", rows: [["'; drop table x; -- $$ \\ %s"]]}

name-that-postgres-would-cut-is-refused:
  warehouses: [postgres]
  files:
    models/a.sql: "{{ config(alias='é' * 32) }} select 1 as id"
    models/b.sql: "{{ config(alias='é' * 31, materialized='table') }} select 1 as id"
  steps:
    - {fails: run, says: [63 bytes]}
    - run: run -s b
