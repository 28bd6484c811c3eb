{{ config(materialized='ephemeral') }}

select lines.*, {{ euros('lines.quantity * products.price_cents') }} as amount
from {{ ref('stg_order_lines') }} as lines
join {{ ref('raw_products') }} as products using (product_id)
