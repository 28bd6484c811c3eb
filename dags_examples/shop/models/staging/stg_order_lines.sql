select order_id, customer_id, ordered_at, lower(status) as status, product_id, quantity
from {{ ref('raw_order_lines') }}
