__version__ = "0.1.0"

# What projects see as `dbt_version`: the release whose behaviour we follow.
DBT_VERSION = "1.11.17"
