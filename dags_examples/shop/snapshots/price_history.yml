snapshots:
  - name: price_history
    description: Every price that each product has had.
    relation: ref('raw_products')
    config: {unique_key: product_id, strategy: check, check_cols: [price_cents]}
