{# Creating, renaming and dropping relations. #}

{% macro default__get_create_table_as_sql(temporary, relation, sql) %}{{ create_table_as(temporary, relation, sql) }}{% endmacro %}

{% macro default__create_table_as(temporary, relation, sql) -%}
{%- set name = relation.include(database=not temporary, schema=not temporary) if relation is mapping else relation -%}
{%- set kind = 'temporary table' if temporary else sqlbuild_table_kind() -%}
{{ config.get('sql_header') or '' }}
{% if (config.get('contract') or {}).enforced -%}
  {{ get_assert_columns_equivalent(sql) -}}
create {{ kind }} {{ name }} {% if temporary -%}
  ({{ sqlbuild_column_definitions(model.columns, false) | join(', ') }})
{%- else -%}
  {{ get_table_columns_and_constraints() }}
{%- endif %};
insert into {{ name }} ({{ sqlbuild_column_names() }}) (
{{ get_select_subquery(sql) }}
);
{%- else -%}
create {{ kind }} {{ name }} as (
{{ sql }}
);
{%- endif %}
{%- endmacro %}

{% macro default__sqlbuild_table_kind() %}table{% endmacro %}

{% macro default__get_select_subquery(sql) -%}
select {{ sqlbuild_column_names() }} from (
{{ sql }}
) as model_subq
{%- endmacro %}

{% macro default__get_create_view_as_sql(relation, sql) %}{{ create_view_as(relation, sql) }}{% endmacro %}

{% macro default__create_view_as(relation, sql) -%}
{{ config.get('sql_header') or '' }}
{{ get_assert_columns_equivalent(sql) if (config.get('contract') or {}).enforced -}}
create view {{ relation }} as (
{{ sql }}
);
{%- endmacro %}

{% macro default__get_replace_view_sql(relation, sql) -%}
create or replace view {{ relation }} as (
{{ sql }}
);
{%- endmacro %}

{% macro default__get_create_materialized_view_as_sql(relation, sql) -%}
create materialized view {{ relation }} as (
{{ sql }}
);
{%- endmacro %}

{% macro default__refresh_materialized_view(relation) %}refresh materialized view {{ relation }}{% endmacro %}

{% macro default__scalar_function_sql(target_relation) -%}
  {{ exceptions.raise_compiler_error('functions are not supported on this warehouse.') }}
{%- endmacro %}

{% macro default__get_drop_sql(relation) -%}
  drop {{ (relation.type or 'table') | replace('_', ' ') }} if exists {{ relation.render() }} cascade
{%- endmacro %}

{% macro default__drop_relation(relation) -%}
  {% call statement('drop_relation', auto_begin=false) %}{{ get_drop_sql(relation) }}{% endcall %}
{%- endmacro %}

{% macro drop_relation_if_exists(relation) -%}
  {% if relation %}{% do adapter.drop_relation(relation) %}{% endif %}
{%- endmacro %}

{% macro default__drop_schema_named(schema_name) -%}
  {% do adapter.drop_schema(api.Relation.create(schema=schema_name)) %}
{%- endmacro %}

{% macro default__get_rename_sql(relation, new_name) -%}
  alter {{ (relation.type or 'table') | replace('_', ' ') }} {{ relation.render() }}
  rename to {{ adapter.quote_as_configured(new_name, 'identifier') }}
{%- endmacro %}

{% macro default__rename_relation(from_relation, to_relation) -%}
  {% set found = load_cached_relation(from_relation) or from_relation -%}
  {% call statement('rename_relation') %}{{ get_rename_sql(found, to_relation.identifier) }}{% endcall %}
{%- endmacro %}

{% macro default__truncate_relation(relation) -%}
  {% call statement('truncate_relation') %}truncate table {{ relation.render() }}{% endcall %}
{%- endmacro %}

{% macro default__get_drop_index_sql(relation, index_name) -%}
  drop index if exists {{ relation.include(database=false, identifier=false) }}.{{ sqlbuild_quote(index_name) }}
{%- endmacro %}

{% macro default__get_show_indexes_sql(relation) -%}
  {{ exceptions.raise_compiler_error('listing indexes is not supported on this warehouse.') }}
{%- endmacro %}

{% macro default__get_show_grant_sql(relation) %}show grants on {{ relation.render() }}{% endmacro %}

{% macro default__get_empty_subquery_sql(select_sql, select_sql_header=none) -%}
{{ select_sql_header or '' }}
select * from (
{{ select_sql }}
) as described where false limit 0
{%- endmacro %}

{% macro default__information_schema_name(database) %}information_schema{% endmacro %}

{% macro default__get_binding_char() %}{{ return('%s') }}{% endmacro %}

{% macro default__get_batch_size() %}{{ return(10000) }}{% endmacro %}

{% macro default__sqlbuild_same(left, right) %}{{ left }} is not distinct from {{ right }}{% endmacro %}
