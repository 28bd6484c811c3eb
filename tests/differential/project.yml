# One project that uses as much of dbt as will fit, as a mapping of paths to contents.

dbt_project.yml: |
  vars: {kit: {greeting: hello}, people: "{{ source('raw', 'people') }}"}
  on-run-start: create table if not exists raw.audit (node text, status text)
  on-run-end: |
    {% for r in results %} insert into raw.audit values ('{{ r.node.unique_id }}', '{{ r.status }}'); {% endfor %}
  models:
    shop:
      +tags: all
      staging: {+tags: [core]}
      marts: {+materialized: table, +schema: marts, +meta: {owner: money}}
    kit: {+schema: kit}
  data_tests:
    shop: {marts: {+store_failures: true}}

selectors.yml: |
  selectors:
    - name: nightly
      definition:
        union:
          - {method: tag, value: core, children: true, children_depth: 1}
          - intersection: ["path:seeds", "resource_type:seed"]
          - exclude: [{method: test_name, value: unique}]
    - name: careful
      definition: {method: fqn, value: totals, indirect_selection: cautious}

dbt_packages/kit/dbt_project.yml: "name: kit\nvars: {greeting: unused}"
dbt_packages/kit/models/greetings.sql: "select '{{ var('greeting') }}' as word, '{{ kit.shout('x') }}' as loud"
dbt_packages/kit/macros/m.sql: |
  {% macro shout(word) %}{{ return(adapter.dispatch('shout', 'kit')(word)) }}{% endmacro %}
  {% macro default__shout(word) %}{{ word | upper }}{% endmacro %}
  {% test at_most(model, column_name, top, ignored=none) %}
    {{ config(severity='warn') }} select {{ column_name }} from {{ model }} where {{ column_name }} > {{ top }}
  {% endtest %}

macros/m.sql: |
  {% macro default__shout(word) %}{{ word | upper }}!{% endmacro %}
  {% macro factorial(n) %}{{ return(1 if n < 2 else n * factorial(n - 1)) }}{% endmacro %}
  {% macro from_a_call_block() %}{% call statement() %}{{ return('inner') }}{% endcall %}{{ return('outer') }}{% endmacro %}

seeds/sales.csv: |
  id,person_id,amount,whole,paid,day,moment,zulu,note,nothing,grouped,mixed
  1,1,1.5,1.0,true,2020-01-01,2020-01-01 10:00:00,2020-01-01T10:00:00Z, padded ,,5,2020-01-01
  2,1,20,2.0,FALSE,2020-01-31,2020-01-02 11:30:00,2020-01-01T10:00:00.5Z,null,,6,2020-01-01 10:00:00
  3,9,,,,,,,"a ""b""",,7,
seeds/spans.csv: |
  a,b
  2019-12-28 23:59:59,2020-01-05 00:00:00
  2020-03-01 10:30:15,2020-02-29 23:00:00
  2021-01-03 00:00:00,2021-01-09 23:59:59
  2022-06-15 12:00:00,2020-01-04 01:02:03

models/staging/people.sql: "select * from {{ var('people') }}"
models/staging/paid.sql: "{{ config(materialized='ephemeral') }} select * from {{ ref('sales') }} where amount is not null"
models/staging/dim_v1.sql: select 1 as v
models/staging/dim_v2.sql: select 2 as v
models/staging/blank.sql: "\n"
models/staging/off.sql: "{{ config(enabled=false) }} select 1 as id"
models/marts/totals.sql: |
  {{ config(tags='core', group='money', access='public') }}
  select people.id, sum(amount) as total from {{ ref('people') }} people join {{ ref('paid') }} on person_id = people.id group by 1
models/marts/blocked.sql: "select * from {{ ref('keyed') }}"
models/broken.sql: select no_such_column
models/after_broken.sql: "select * from {{ ref('broken') }}"
models/appended.sql: "{{ config(materialized='incremental') }} select id from {{ ref('people') }}"
models/keyed.sql: "{{ config(materialized='incremental', unique_key=['id']) }} select * from {{ ref('people') }}"
models/merged.sql: |
  {{ config(materialized='incremental', incremental_strategy='merge', unique_key='id', merge_update_columns=['changed'],
            on_schema_change='append_new_columns') }}
  select *{{ ', 1 as added' if is_incremental() }} from {{ ref('people') }}

models/dates.sql: |
  {{ config(materialized='table') }}
  select a
  {% for part in ['year', 'quarter', 'month', 'week', 'day', 'hour', 'minute', 'second', 'millisecond', 'microsecond'] %}
    , {{ dbt.datediff('a', 'b', part) }} as diff_{{ part }}
  {% endfor %}
  {% for part in ['year', 'month', 'week', 'day', 'hour'] %}
    , {{ dbt.dateadd(part, -3, 'a') }} as add_{{ part }}, {{ dbt.date_trunc(part, 'a') }} as trunc_{{ part }}
  {% endfor %}
  {% for part in ['year', 'quarter', 'month'] %}, {{ dbt.last_day('a', part) }} as last_{{ part }}{% endfor %}
  from {{ ref('spans') }}
models/spine.sql: "{{ dbt.date_spine('day', dbt.date(2020, 2, 27), dbt.date(2020, 3, 2)) }}"
models/series.sql: "{{ dbt.generate_series(5) }}"
models/strings.sql: |
  {% set text = dbt.string_literal(dbt.escape_single_quotes("a-b-c's")) %}
  select {{ dbt.concat([text, "'x'"]) }} as joined, {{ dbt.hash(text) }} as hashed, {{ dbt.length(text) }} as size,
    {{ dbt.position("'b'", text) }} as place, {{ dbt.replace(text, "'-'", "''") }} as replaced, {{ dbt.right(text, 2) }} as tail,
    {{ dbt.split_part(text, "'-'", 2) }} as second_part, {{ dbt.split_part(text, "'-'", -1) }} as last_part,
    {{ dbt.safe_cast("'4'", dbt.type_bigint()) }} as big, {{ dbt.cast('1.5', dbt.type_numeric()) }} as exact,
    {{ dbt.cast('1.5', dbt.type_float()) }} as inexact, {{ dbt.cast_bool_to_text('true') }} as truth,
    {{ dbt.array_concat(dbt.array_append(dbt.array_construct([1]), 2), dbt.array_construct([])) }} as list,
    {{ dbt.listagg('cast(id as text)', "'|'", 'order by id desc') }} as every, {{ dbt.bool_or('paid') }} as some_paid,
    {{ dbt.listagg('cast(id as text)', order_by_clause='order by id', limit_num=2) }} as first_two
  from {{ ref('sales') }}
models/context.sql: |
  {% set sales = ref('sales') %}
  {% set found = run_query('select id, amount, day, note from ' ~ sales ~ ' order by id') %}
  {% set facts = [
    factorial(5), from_a_call_block(), sales is mapping, sales.get('metadata').type.endswith('Relation'), sales.include(database=false),
    sales.incorporate(path={'identifier': 'x'}).quote(identifier=false).name, api.Relation.create(schema='s', identifier='t'),
    fromjson(tojson({'a': [1]})), fromyaml('a: 1'), toyaml({'a': 1}), set([1, 1]), zip([1], [2]) | list, local_md5('x'),
    modules.re.sub('a+', 'b', 'caat'), modules.pytz.timezone('Asia/Tokyo').zone, modules.datetime.date(2020, 1, 1),
    flags.WHICH, flags.FULL_REFRESH, target.name, target.schema, project_name, model.name, model.config.materialized,
    config.get('missing', 'default'), var('missing', none), builtins.ref('sales').identifier, this.identifier, dbt_version,
  ] %}
  {% if execute %}
    {% do facts.extend([
      found.column_names, found.rows[0].values(), found.columns.amount.values(), found[1]['note'], found | length,
      graph.nodes.values() | selectattr('resource_type', 'eq', 'seed') | map(attribute='name') | sort,
      adapter.get_columns_in_relation(sales) | map(attribute='data_type') | list,
      adapter.get_relation(sales.database, sales.schema, 'sales').type, load_relation(sales.incorporate(path={'identifier': 'no'})),
      'model.shop.context' in selected_resources,
    ]) %}
  {% endif %}
  {% for fact in facts %}
    select {{ loop.index }} as n, '{{ fact | string | replace("'", "''") }}' as fact {{ 'union all' if not loop.last }}
  {% endfor %}
models/days.sql: "select date '2020-01-01' as date_day"

snapshots/by_timestamp.sql: |
  {% snapshot by_timestamp %}
  {{ config(unique_key='id', strategy='timestamp', updated_at='changed', target_schema='snaps') }}
  select * from {{ source('raw', 'people') }}
  {% endsnapshot %}
snapshots/others.yml: |
  snapshots:
    - name: by_check
      relation: source('raw', 'people')
      config: {unique_key: id, strategy: check, check_cols: [city], hard_deletes: invalidate}
    - name: by_all
      relation: source('raw', 'people')
      config: {unique_key: [id], strategy: check, check_cols: all, hard_deletes: new_record, schema: snaps}

analyses/look.sql: "select * from {{ ref('totals') }}"
tests/no_ref.sql: select 1 as one limit 0
tests/two_parents.sql: "select id from {{ ref('totals') }} except select id from {{ ref('people') }}"

models/staging/staging.yml: |
  sources:
    - name: raw
      config: {tags: [landed]}
      tables: [{name: people, columns: [{name: id, data_tests: [unique]}]}]
  models:
    - name: people
      columns: [{name: id, config: {tags: [keys]}, data_tests: [unique, not_null]}]
    - name: "off"
      columns: [{name: id, data_tests: [unique]}]
    - name: dim
      versions: [{v: 1}, {v: 2}]
      columns: [{name: v, data_tests: [not_null]}]
    - name: keyed
      columns: [{name: city, data_tests: [not_null]}]
models/marts/marts.yml: |
  groups: [{name: money, owner: {email: money@example.com}}]
  models:
    - name: totals
      columns:
        - name: id
          data_tests:
            - relationships: {arguments: {to: ref('people'), field: id}}
            - accepted_values: {arguments: {values: [2, 3], quote: false}, config: {severity: warn}}
            - unique: {name: one_row_each, config: {where: id > 0}}
        - name: total
          data_tests:
            - kit.at_most: {arguments: {top: "{{ 2 * 5 }}", ignored: {a: a long value that makes for a name that is cut}}}
    - name: days
      time_spine: {standard_granularity_column: date_day}
      columns: [{name: date_day, granularity: day}]
  unit_tests:
    - name: sums_amounts
      model: totals
      given:
        - {input: ref('people'), rows: [{id: 1}]}
        - {input: ref('paid'), format: sql, rows: "select 1 as person_id, 2 as amount union all select 1, 3"}
      expect: {rows: [{id: 1, total: 5}]}
  exposures:
    - {name: board, type: dashboard, owner: {email: money@example.com}, depends_on: [ref('totals')]}
  semantic_models:
    - name: sales
      model: ref('sales')
      defaults: {agg_time_dimension: sold}
      entities: [{name: sale, type: primary, expr: id}]
      dimensions: [{name: sold, expr: day, type: time, type_params: {time_granularity: day}}]
      measures: [{name: amount, agg: sum}]
  metrics:
    - {name: spend, label: Spend, type: simple, type_params: {measure: amount}, filter: "{{ Dimension('sale__sold') }} is not null"}
