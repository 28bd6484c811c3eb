models:
  - name: stg_customers
    description: One row per business that buys from the shop.
    columns:
      - name: customer_id
        data_tests: [unique]

  - name: stg_order_lines
    description: One row per product in an order.
    columns:
      - name: quantity
        data_tests: [positive]

  - name: orders
    description: One row per order, with its value in euros before tax.
    columns:
      - name: order_id
        data_tests: [unique, not_null]
      - name: customer_id
        data_tests:
          - relationships:
              arguments: {to: ref('stg_customers'), field: customer_id}
      - name: status
        data_tests:
          - accepted_values:
              arguments: {values: [placed, shipped, delivered, returned]}

  - name: customers
    description: What each customer has ordered and kept.

  - name: daily_revenue
    description: Revenue for each day, without returns.
    config:
      tags: [finance]
      docs: {node_color: "#f5b78f"}
