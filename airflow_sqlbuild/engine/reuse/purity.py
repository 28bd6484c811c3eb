"""What a query reads, and whether its rows depend on anything else."""

import re
from dataclasses import dataclass
from functools import lru_cache

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.scope import traverse_scope

from airflow_sqlbuild.warehouses.relation import Policy, Relation

# Functions whose result follows from their arguments alone, as sqlglot or the warehouse names them.
# One that is missing here costs a rebuild; one that is here wrongly would cost stale data.
_PURE_NAMES = """
    abs acos all and any_value arg_max arg_min array array_agg array_append array_concat
    array_contains array_length array_position array_size array_to_string ascii asin atan atan2 avg
    bit_length bool_and bool_or btrim cardinality case cast cbrt ceil char_length chr coalesce
    collate concat concat_ws contains corr cos count count_if covar_pop covar_samp cume_dist date
    date_add date_bin date_diff date_from_parts date_part date_sub date_trunc datediff day
    day_of_month day_of_week day_of_year dayname decode degrees dense_rank encode ends_with epoch
    every exists exp explode exploding_generate_series extract first first_value floor format
    generate_series greatest group_concat hour if initcap j_s_o_n_array_agg
    j_s_o_n_b_contains_top_key json_agg json_array_elements json_array_length json_build_array
    json_build_object json_extract json_extract_scalar json_object jsonb_agg jsonb_array_elements
    jsonb_array_length jsonb_build_array jsonb_build_object jsonb_extract jsonb_extract_scalar lag
    last last_day last_value lead least left length list ln log logical_and logical_or lower lpad
    ltrim make_date make_interval make_timestamp max md5 median min minute mod mode month monthname
    nth_value ntile nullif or overlay pad percent_rank percentile_cont percentile_disc pi pow power
    quantile quarter radians range rank regexp_extract regexp_i_like regexp_like regexp_match
    regexp_matches regexp_replace regexp_split repeat replace reverse right round row row_number
    rpad rtrim second sha2 sha256 sign sin split split_part sqrt starts_with stddev stddev_pop
    stddev_samp str_position str_to_date str_to_time string_to_array struct substring sum tan
    time_to_str time_to_unix timestamp_from_parts timestamp_trunc timezone to_char to_json to_jsonb
    to_number translate trim trunc try_cast unix_to_time unnest upper var_pop var_samp variance
    variance_pop week width_bucket xor year
"""
_PURE = frozenset(_PURE_NAMES.split())
_CLOCK = re.compile(r"[^a-z]*(now|today|tomorrow|yesterday)(?![a-z_])", re.I)
_BARE_FUNCTIONS = {"user", "localtime", "localtimestamp", "session_user", "system_user"} | {
    f"current_{what}" for what in ("date", "time", "timestamp", "user", "role", "schema", "catalog")
}


class Unsure(Exception):
    """Why we can't tell that a result would be the same."""


@dataclass(frozen=True)
class Reads:
    relations: tuple[Relation, ...]
    # Those read other than to skip rows that were handled before.
    unbounded: frozenset[str]


@lru_cache(maxsize=2048)
def reads_of(sql: str, dialect: str) -> Reads:
    try:
        tree = sqlglot.parse_one(sql, read=dialect)
        query = tree.expression if isinstance(tree, exp.Create) else tree
        scopes = traverse_scope(query) if isinstance(query, exp.Query) else None
    except (sqlglot.errors.SqlglotError, RecursionError):
        scopes = None
    if scopes is None:
        raise Unsure("its SQL can't be analysed")
    for part in query.walk():
        _refuse_impure(part)
    own = {id(t) for s in scopes for t in s.tables if not t.db and t.name in s.cte_sources}
    tables = [t for t in query.find_all(exp.Table) if id(t) not in own and t.name]
    is_limited = bool(query.find(exp.Limit, exp.Fetch)) or any(
        not window.args.get("partition_by") for window in query.find_all(exp.Window)
    )
    return Reads(
        tuple(dict.fromkeys(map(_relation, tables))),
        frozenset(t.name.lower() for t in tables if is_limited or not _only_skips_rows(t)),
    )


def _refuse_impure(part: exp.Expr) -> None:
    if isinstance(part, exp.Func):
        name = (part.name if isinstance(part, exp.Anonymous) else part.sql_name()).lower()
        is_qualified = isinstance(part.parent, exp.Dot) and part.arg_key == "expression"
        if name not in _PURE or is_qualified or (part.parent and part.parent.args.get("db")):
            raise Unsure(f"it calls {name}(), which may give another result each time")
    elif isinstance(part, exp.Literal) and _CLOCK.match(part.name):
        raise Unsure(f"the text {part.name!r} may mean the current time")
    elif isinstance(part, exp.Column) and not part.table:
        if part.name.lower() in _BARE_FUNCTIONS:
            raise Unsure(f"it reads {part.name}")
    elif isinstance(part, exp.TableSample | exp.Parameter | exp.SessionParameter):
        raise Unsure("it takes a random sample, or a parameter")


def _only_skips_rows(table: exp.Table) -> bool:
    """Whether this is `where x > (select max(...) from table)`, `not in` or `not exists`.

    A second run over the same inputs then reads no row that the first did not.
    """
    select = table.find_ancestor(exp.Select)
    place = select and select.find_ancestor(exp.Predicate, exp.Select)
    if isinstance(place, exp.In | exp.Exists):
        return isinstance(place.parent, exp.Not) and _is_filter(place.parent)
    if not select or not isinstance(place, exp.GT | exp.GTE | exp.LT | exp.LTE):
        return False
    bound = place.right if isinstance(place, exp.GT | exp.GTE) else place.left
    aggregates = {type(each) for each in select.find_all(exp.AggFunc)}
    return (
        _is_filter(place)
        and aggregates == {exp.Max}
        and any(each is table for each in bound.find_all(exp.Table))
        and all(column.parent_select is select for column in bound.find_all(exp.Column))
    )


def _is_filter(condition: exp.Expr) -> bool:
    above = condition.parent
    while isinstance(above, exp.And | exp.Or | exp.Paren):
        above = above.parent
    return isinstance(above, exp.Where)


def _relation(table: exp.Table) -> Relation:
    parts = [table.args.get(key) for key in ("catalog", "db", "this")]
    quoted = Policy(*(bool(part and part.args.get("quoted")) for part in parts))
    return Relation(table.catalog or None, table.db or None, table.name, None, quoted)
