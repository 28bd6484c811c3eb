{% macro default__snapshot_get_time() %}cast({{ current_timestamp() }} as timestamp){% endmacro %}

{% macro default__snapshot_string_as_time(timestamp) %}cast('{{ timestamp }}' as timestamp){% endmacro %}

{% macro default__get_true_sql() %}{{ return('TRUE') }}{% endmacro %}

{% macro default__snapshot_hash_arguments(args) -%}
  md5(concat_ws('|'{% for arg in args %}, coalesce(cast({{ arg }} as varchar), ''){% endfor %}))
{%- endmacro %}

{% macro sqlbuild_is_current(alias) -%}
  {%- set valid_to = alias ~ '.' ~ get_snapshot_table_column_names().dbt_valid_to -%}
  {%- set open_end = config.get('dbt_valid_to_current') -%}
  ({{ valid_to }} is null{% if open_end %} or {{ valid_to }} = ({{ open_end }}){% endif %})
{%- endmacro %}

{#
  One row for each version to add ('insert'), and one for each to close ('update' or 'delete').
  `new_version` maps the snapshot's own columns, in the order id, updated at, valid from,
  valid to and perhaps is deleted, to their values for a row that has just arrived.
#}
{% macro sqlbuild_snapshot_changes(source_sql, table, columns, keys, row_changed, new_version, hard_deletes) %}
{%- set meta = new_version | list -%}
{%- set id, updated_at, valid_from, valid_to = meta[:4] -%}
{%- set is_deleted = meta[4] if meta | length > 4 else none -%}
{%- set names = columns | join(', ') -%}
{%- set now = snapshot_get_time() -%}
{%- set keyed %}{% for key in keys %}, {{ key }} as dbt_unique_key_{{ loop.index }}{% endfor %}{% endset -%}
{%- set same_key -%}
  {% for key in keys %}snapshotted_data.dbt_unique_key_{{ loop.index }} = source_data.dbt_unique_key_{{ loop.index }}{{ ' and ' if not loop.last }}{% endfor %}
{%- endset -%}
with source_data as not materialized (
  select *{{ keyed }}
    {%- for value in new_version.values() %}, {{ value }} as _sqlbuild_{{ loop.index }}{% endfor %}
  from ({{ source_sql }}) as snapshot_query
),
snapshotted_data as not materialized (
  select *{{ keyed }} from {{ table }} as history where {{ sqlbuild_is_current('history') }}
),
arrived as (
  select source_data.*, snapshotted_data.{{ id }} as _sqlbuild_replaces
  from source_data left join snapshotted_data on {{ same_key }}
  where snapshotted_data.dbt_unique_key_1 is null or ({{ row_changed }})
    {%- if is_deleted %} or snapshotted_data.{{ is_deleted }} = 'True'{% endif %}
),
departed as (
  select * from snapshotted_data
  where not exists (select 1 from source_data where {{ same_key }})
    {%- if is_deleted %} and coalesce({{ is_deleted }}, 'False') <> 'True'{% endif %}
)
select 'insert' as dbt_change_type, {{ names }}
  {%- for name in meta %}, _sqlbuild_{{ loop.index }} as {{ name }}{% endfor %}
from arrived
union all
select 'update', {{ names }}, _sqlbuild_replaces, _sqlbuild_2, _sqlbuild_2, _sqlbuild_2{{ ", 'False'" if is_deleted }}
from arrived where _sqlbuild_replaces is not null
{%- if hard_deletes != 'ignore' %}
union all
select 'delete', {{ sqlbuild_nulls(columns) }}, {{ id }}, {{ now }}, {{ now }}, {{ now }}{{ ", 'False'" if is_deleted }}
from departed
{%- endif %}
{%- if is_deleted %}
union all
select 'insert', {{ names }}, {{ snapshot_hash_arguments([id, now]) }}, {{ now }}, {{ now }}, {{ valid_to }}, 'True'
from departed
{%- endif %}
{% endmacro %}

{% macro sqlbuild_nulls(columns) %}{{ (['null'] * columns | length) | join(', ') }}{% endmacro %}

{% macro default__snapshot_merge_sql(target, source, insert_cols) -%}
{%- set meta = get_snapshot_table_column_names() -%}
update {{ target }} as history
set {{ meta.dbt_valid_to }} = changes.{{ meta.dbt_valid_to }}
from {{ source }} as changes
where changes.dbt_change_type <> 'insert'
  and changes.{{ meta.dbt_scd_id }} = history.{{ meta.dbt_scd_id }}
  and {{ sqlbuild_is_current('history') }};
insert into {{ target }} ({{ insert_cols | join(', ') }})
select {{ insert_cols | join(', ') }} from {{ source }} where dbt_change_type = 'insert'
{%- endmacro %}
