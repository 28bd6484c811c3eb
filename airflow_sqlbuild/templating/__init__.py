"""The sandboxed Jinja environment, macro lookup and the dbt context."""
