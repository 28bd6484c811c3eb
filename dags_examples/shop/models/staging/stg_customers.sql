select customer_id, company, city, postcode
from {{ ref('raw_customers') }}
