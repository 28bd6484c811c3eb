name: shop
profile: shop

vars:
  tax_rate: 0.2

models:
  shop:
    staging:
      +materialized: view
    marts:
      +materialized: table

seeds:
  shop:
    raw_products:
      +column_types: {price_cents: integer}
