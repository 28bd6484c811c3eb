{# The SQL that Postgres spells its own way. #}

{% macro postgres__current_timestamp() %}now(){% endmacro %}

{% macro postgres__sqlbuild_table_kind() %}{{ 'unlogged ' if config.get('unlogged') }}table{% endmacro %}

{% macro postgres__any_value(expression) %}min({{ expression }}){% endmacro %}

{% macro postgres__dateadd(datepart, interval, from_date_or_timestamp) -%}
  {%- set step = '3 month' if datepart | lower == 'quarter' else '1 ' ~ datepart -%}
  {{ from_date_or_timestamp }} + (interval '{{ step }}' * ({{ interval }}))
{%- endmacro %}

{# Counts the boundaries crossed. Each unit is so many of a larger one, plus its own field. #}
{% macro postgres__datediff(first_date, second_date, datepart) -%}
  {%- set larger = {
    'quarter': ('year', 4), 'month': ('year', 12), 'hour': ('day', 24), 'minute': ('hour', 60),
    'second': ('minute', 60), 'millisecond': ('minute', 60000), 'microsecond': ('minute', 60000000),
  } -%}
  {%- set unit = datepart | lower -%}
  {%- if unit == 'day' -%}
    (cast(({{ second_date }}) as date) - cast(({{ first_date }}) as date))
  {%- elif unit == 'week' -%}
    (({{ dbt.sqlbuild_sunday_before(second_date) }} - {{ dbt.sqlbuild_sunday_before(first_date) }}) / 7)
  {%- elif unit == 'year' or unit in larger -%}
    (
    {%- if unit in larger -%}
      {{ dbt.postgres__datediff(first_date, second_date, larger[unit][0]) }} * {{ larger[unit][1] }} + {% endif -%}
    floor(date_part('{{ unit }}', cast(({{ second_date }}) as timestamp))) - floor(date_part('{{ unit }}', cast(({{ first_date }}) as timestamp))))
  {%- else -%}
    {{ exceptions.raise_compiler_error("datediff has no datepart '" ~ datepart ~ "' on Postgres.") }}
  {%- endif -%}
{%- endmacro %}

{# IS NOT DISTINCT FROM can't be hashed here. Array equality can, and it also matches NULLs. #}
{% macro postgres__sqlbuild_same(left, right) %}array[{{ left }}] = array[{{ right }}]{% endmacro %}

{% macro postgres__get_show_grant_sql(relation) -%}
  select case g.grantee when 0 then 'public' else pg_get_userbyid(g.grantee) end as grantee,
    g.privilege_type
  from pg_class c, aclexplode(c.relacl) g
  where c.oid = {{ sqlbuild_literal(relation.include(database=false)) }}::regclass
    and g.grantee <> c.relowner
{%- endmacro %}

{% macro postgres__get_show_indexes_sql(relation) -%}
  select c.relname as name, m.amname as method, i.indisunique as "unique",
    (select string_agg(pg_get_indexdef(i.indexrelid, n, true), ',' order by n)
     from generate_series(1, i.indnkeyatts) n) as column_names
  from pg_index i join pg_class c on c.oid = i.indexrelid join pg_am m on m.oid = c.relam
  where i.indrelid = {{ sqlbuild_literal(relation.include(database=false)) }}::regclass
{%- endmacro %}

{% macro postgres__scalar_function_sql(target_relation) -%}
  {%- set volatility = {'deterministic': 'immutable', 'stable': 'stable'} -%}
  create or replace function {{ target_relation }} (
    {%- for argument in model.arguments -%}
      {{ argument.name }} {{ argument.data_type }}
      {{- ' default ' ~ argument.default_value if argument.default_value is not none }}
      {{- ', ' if not loop.last }}
    {%- endfor -%}
  ) returns {{ model.returns.data_type }}
  language sql {{ volatility.get(config.get('volatility'), 'volatile') }}
  as {{ sqlbuild_literal(compiled_code) }}
{%- endmacro %}

{% macro postgres__get_catalog_sql(schemas) %}
  select current_database(), n.nspname, c.relname,
    case c.relkind when 'v' then 'VIEW' when 'm' then 'MATERIALIZED VIEW' else 'BASE TABLE' end,
    obj_description(c.oid, 'pg_class'), pg_get_userbyid(c.relowner),
    a.attname, a.attnum, format_type(a.atttypid, a.atttypmod), col_description(c.oid, a.attnum)
  from pg_class c
  join pg_namespace n on n.oid = c.relnamespace
  join pg_attribute a on a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped
  where c.relkind in ('r', 'p', 'f', 'v', 'm') and lower(n.nspname) in ({{ schemas }})
{% endmacro %}
