{{ config(materialized='incremental', unique_key='order_id') }}

select order_id, customer_id, ordered_at, status, sum(amount) as amount
from {{ ref('priced_lines') }}
{% if is_incremental() %}
-- An order's status keeps changing for a few days.
where ordered_at >= (select max(ordered_at) - interval '3 days' from {{ this }})
{% endif %}
group by order_id, customer_id, ordered_at, status
