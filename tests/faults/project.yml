# Every materialization. Each run passes its own `run` var, and the source changes between rounds.
dbt_project.yml: |
  models:
    +post-hook: "insert into raw.audit values ('{{ this.name }}', {{ var('run') }})"
models/sources.yml: "sources: [{name: raw, tables: [{name: events, config: {event_time: day}}]}]"
macros/m.sql: |
  {% materialization appending, default %}
    {{ run_hooks(pre_hooks) }}
    {% call statement('main') %}
      {{ 'insert into ' ~ this ~ ' ' ~ sql if load_relation(this) else create_table_as(false, this, sql) }}
    {% endcall %}
    {% do adapter.commit() %}
    {{ run_hooks(post_hooks) }}
    {% do adapter.commit() %}
  {% endmaterialization %}
functions/twice.sql: select n * 2
functions/f.yml: "functions: [{name: twice, arguments: [{name: n, data_type: integer}], returns: {data_type: integer}}]"
models/as_table.sql: |
  {{ config(materialized='table', indexes=[{'columns': ['id']}]) }}
  select id, {{ function('twice') }}(amount) as amount from {{ source('raw', 'events') }}
models/as_view.sql: "select id, t.amount from {{ ref('as_table') }} t left join {{ ref('codes') }} using (id)"
models/as_materialized_view.sql: |
  {{ config(materialized='materialized_view', enabled=target.type == 'postgres') }} select * from {{ ref('as_view') }}
models/as_file.sql: |
  {{ config(materialized='external', enabled=target.type == 'duckdb') }} select * from {{ ref('as_view') }}
models/appended.sql: |
  {{ config(materialized='incremental', post_hook=['commit', after_commit('select 1')]) }}
  select id, amount, {{ var('run') }} as run from {{ source('raw', 'events') }}
models/custom.sql: |
  {{ config(materialized='appending') }} select id, {{ var('run') }} as run from {{ source('raw', 'events') }}
models/filtered.sql: |
  {{ config(materialized='incremental') }}
  select id from {{ source('raw', 'events') }}
  {% if is_incremental() %} where id > {{ run_query('select max(id) from ' ~ this)[0][0] }} {% endif %}
models/replaced.sql: |
  {{ config(materialized='incremental', unique_key=['id', 'part']) }}
  select id, nullif(id % 3, 0) as part, amount from {{ source('raw', 'events') }}
models/merged.sql: |
  {{ config(materialized='incremental', incremental_strategy='merge', unique_key='id', on_schema_change='append_new_columns') }}
  select id, amount, 1 as added_{{ var('run') // 10 % 4 }} from {{ source('raw', 'events') }}
models/batched.sql: |
  {{ config(materialized='incremental', incremental_strategy='microbatch', event_time='day', batch_size='day', begin='2026-01-01') }}
  select * from {{ source('raw', 'events') }}
snapshots/s.yml: |
  snapshots:
    - name: by_timestamp
      relation: source('raw', 'events')
      config: {unique_key: id, strategy: timestamp, updated_at: changed}
    - name: by_check
      relation: source('raw', 'events')
      config: {unique_key: id, strategy: check, check_cols: [amount], hard_deletes: new_record}
tests/stored.sql: "{{ config(store_failures=true, severity='warn') }} select id from {{ ref('as_table') }} where id < 5"
