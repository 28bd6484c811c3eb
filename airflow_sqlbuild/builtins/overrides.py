"""dbt built-ins that this engine never calls, so that overriding them would do nothing."""

_NAMES = """
    build_snapshot_staging_table call_dcl_statements check_for_schema_changes
    check_schema_exists check_time_data_types create_or_replace_view diff_column_data_types
    diff_columns drop_materialized_view drop_table drop_view format_column format_columns
    format_row formatted_scalar_function_args_sql function_execute_build_sql
    get_alter_materialized_view_as_sql get_batch_size get_binding_char get_column_names
    get_create_backup_sql get_create_intermediate_sql get_create_sql get_csv_sql
    get_dbt_valid_to_current get_dcl_statement_list get_drop_backup_sql get_empty_subquery_sql
    get_expected_sql get_fixture_sql get_materialized_view_configuration_changes
    get_merge_unique_key_match get_relation_last_modified get_relations
    get_rename_intermediate_sql get_rename_materialized_view_sql get_rename_table_sql
    get_rename_view_sql get_replace_materialized_view_sql get_replace_sql get_replace_table_sql
    get_seed_column_quoted_csv get_true_sql get_unit_test_sql handle_existing_table
    list_relations_without_caching list_schemas make_backup_relation materialization_unit
    materialized_view_execute_build_sql materialized_view_get_build_sql materialized_view_setup
    materialized_view_teardown py_script_comment py_script_postfix scalar_function_body_sql
    scalar_function_create_replace_signature_sql scalar_function_volatility_sql
    support_multiple_grantees_per_dcl_statement sync_column_schemas unique_key_fields
    unique_key_is_not_null unique_key_is_null unique_key_join_on validate_doc_columns
    validate_fixture_rows write_to_file
"""
NEVER_CALLED = frozenset(_NAMES.split())
# Projects may call these, but publishing a relation goes past them, to keep its dependents.
NOT_CALLED_TO_PUBLISH = frozenset(
    {"drop_relation", "drop_relation_if_exists", "get_drop_sql", "rename_relation"}
)


def idle_override(macro_name: str, dialect: str) -> str | None:
    """Return the built-in that a macro overrides to no effect, if it does."""
    name = macro_name.removeprefix("default__").removeprefix(f"{dialect}__")
    if name.startswith("materialization_"):
        name = name.removesuffix("_default").removesuffix(f"_{dialect}")
    return name if name in NEVER_CALLED | NOT_CALLED_TO_PUBLISH else None
