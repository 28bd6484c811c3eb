{# Stored failures are read by people and by packages, so the column names are dbt's. #}

{% macro default__test_unique(model, column_name) %}
select {{ column_name }} as unique_field, count(*) as n_records
from {{ model }}
where {{ column_name }} is not null
group by {{ column_name }}
having count(*) > 1
{% endmacro %}

{% macro default__test_not_null(model, column_name) %}
select {{ '*' if should_store_failures() else column_name }}
from {{ model }}
where {{ column_name }} is null
{% endmacro %}

{% macro default__test_accepted_values(model, column_name, values, quote=true) %}
select {{ column_name }} as value_field, count(*) as n_records
from {{ model }}
where {{ sqlbuild_not_among(column_name, values, quote) }}
group by {{ column_name }}
{% endmacro %}

{# Projects written for dbt double their own quotes, as dbt doesn't. #}
{% macro sqlbuild_not_among(column_name, values, quote) -%}
({{ column_name }}) not in (
  {%- for value in values -%}
    {{ sqlbuild_literal(value | string | replace("''", "'")) if quote else value }}{{ ', ' if not loop.last }}
  {%- endfor -%}
)
{%- endmacro %}

{# An aggregate that is zero exactly when the test of this kind finds nothing. #}
{% macro sqlbuild_offences(kind, column_name, values=none, quote=true) -%}
  {%- if kind == 'unique' -%}
    count({{ column_name }}) - count(distinct {{ column_name }})
  {%- elif kind == 'not_null' -%}
    count(*) filter (where {{ column_name }} is null)
  {%- else -%}
    count(*) filter (where {{ sqlbuild_not_among(column_name, values, quote) }})
  {%- endif -%}
{%- endmacro %}

{% macro default__test_relationships(model, column_name, to, field) %}
select from_field
from (select {{ column_name }} as from_field from {{ model }}) as child
where from_field is not null
  and not exists (
    select 1 from (select {{ field }} as to_field from {{ to }}) as parent
    where parent.to_field = child.from_field
  )
{% endmacro %}
