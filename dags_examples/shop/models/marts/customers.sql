select
    customers.customer_id,
    customers.company,
    customers.city,
    count(orders.order_id) as orders,
    coalesce(sum(orders.amount), 0) as spent
from {{ ref('stg_customers') }} as customers
left join {{ ref('orders') }} as orders
    on orders.customer_id = customers.customer_id and orders.status <> 'returned'
group by customers.customer_id, customers.company, customers.city
