select
    cast(ordered_at as date) as day,
    sum(amount) as net_revenue,
    round(sum(amount) * (1 + {{ var('tax_rate') }}), 2) as gross_revenue
from {{ ref('orders') }}
where status <> 'returned'
group by 1
