{# The SQL that DuckDB spells its own way. #}

{% macro duckdb__current_timestamp() %}now(){% endmacro %}

{% macro duckdb__safe_cast(field, type) %}try_cast({{ field }} as {{ type }}){% endmacro %}

{% macro duckdb__get_binding_char() %}{{ return('?') }}{% endmacro %}

{% macro duckdb__dateadd(datepart, interval, from_date_or_timestamp) -%}
  ({{ from_date_or_timestamp }} + interval '1 {{ datepart }}' * cast({{ interval }} as bigint))
{%- endmacro %}

{% macro duckdb__datediff(first_date, second_date, datepart) -%}
  {%- if datepart | lower == 'week' -%}
    (({{ dbt.sqlbuild_sunday_before(second_date) }} - {{ dbt.sqlbuild_sunday_before(first_date) }}) // 7)
  {%- else -%}
    date_diff('{{ datepart }}', cast({{ first_date }} as timestamp), cast({{ second_date }} as timestamp))
  {%- endif -%}
{%- endmacro %}

{% macro duckdb__split_part(string_text, delimiter_text, part_number) -%}
  list_extract(string_split({{ string_text }}, {{ delimiter_text }}), {{ part_number }})
{%- endmacro %}

{% macro duckdb__generate_series(upper_bound) -%}
  select range + 1 as generated_number from range({{ upper_bound }})
{%- endmacro %}

{% macro duckdb__scalar_function_sql(target_relation) -%}
  create or replace macro {{ target_relation }} (
    {%- for argument in model.arguments -%}
      {{ argument.name }}
      {{- ' := ' ~ argument.default_value if argument.default_value is not none }}
      {{- ', ' if not loop.last }}
    {%- endfor -%}
  ) as cast((
{{ compiled_code }}
  ) as {{ model.returns.data_type }})
{%- endmacro %}

{% materialization table_function, adapter='duckdb' %}
  {{ run_hooks(pre_hooks, inside_transaction=false) }}
  {{ run_hooks(pre_hooks) }}
  {%- set parameters = config.get('parameters') or [] -%}
  {% call statement('main') %}
    create or replace macro {{ this }} ({{ parameters if parameters is string else parameters | join(', ') }}) as table (
{{ sql }}
    )
  {% endcall %}
  {{ run_hooks(post_hooks) }}
  {% do adapter.commit() %}
  {{ run_hooks(post_hooks, inside_transaction=false) }}
{% endmaterialization %}

{% macro duckdb__get_catalog_sql(schemas) %}
  select c.database_name, c.schema_name, c.table_name, r.kind, r.comment, null,
    c.column_name, c.column_index, c.data_type, c.comment
  from duckdb_columns() c
  join (
    select table_oid, 'BASE TABLE' as kind, comment from duckdb_tables()
    union all select view_oid, 'VIEW', comment from duckdb_views()
  ) r using (table_oid)
  where lower(c.schema_name) in ({{ schemas }})
{% endmacro %}
