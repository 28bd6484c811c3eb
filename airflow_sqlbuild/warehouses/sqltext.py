"""Quoting, and the little that must be known about SQL text without parsing it."""

import re

_COMMENT = r"--[^\n]*|/\*.*?(?:\*/|\Z)"
_QUOTED = (
    r"(?<!\w)[eE]'(?:[^'\\]|\\.)*+'|'[^']*+'|\"[^\"]*+\""
    r"|(?<!\w)(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)"
)
_TOKEN = re.compile(rf"(?P<comment>{_COMMENT})|{_QUOTED}|\w+|\S", re.S)
_LEADING = re.compile(rf"(?:\s|{_COMMENT})*+", re.S)
_WITH = re.compile(rf"with\b(?:(?:\s|{_COMMENT})*+recursive\b)?", re.S | re.I)
_COMMENTS = re.compile(_COMMENT, re.S)
_NAME = r'(?:"[^"]+"|\w+)'
_QUALIFIED_READ = re.compile(rf"(?:from|join)\s+(?:{_NAME}\.)?({_NAME})\.({_NAME})")

_KEYWORDS = (
    "where|join|inner|left|right|full|cross|natural|on|using|group|having|window|order|limit"
    "|offset|fetch|for|union|intersect|except"
)
# Marks an alias that we gave a subquery only because the warehouse insists on one.
SPARE_ALIAS = "/* spare */"
_REALIASED = re.compile(
    rf'{re.escape(SPARE_ALIAS)} "(?:[^"]|"")+"(?=\s+(?!(?:{_KEYWORDS})\b)["\w])', re.I
)


def without_spare_aliases(sql: str) -> str:
    """Drop such an alias where the query goes on to give its own."""
    return _REALIASED.sub("", sql)


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def without_leading_comments(sql: str) -> str:
    leading = _LEADING.match(sql)
    return sql[leading.end() :] if leading else sql


def without_final_semicolon(sql: str) -> str:
    """Make a query fit to be wrapped in parentheses."""
    if ";" not in sql:
        return sql
    tokens = [token for token in _TOKEN.finditer(sql) if not token["comment"]]
    while tokens and tokens[-1][0] == ";":
        last = tokens.pop()
        sql = sql[: last.start()] + sql[last.end() :]
    return sql


def _words(sql: str) -> str:
    """Return the SQL's words and signs in lower case, one space apart, without its strings."""
    tokens = (token[0] for token in _TOKEN.finditer(sql) if not token["comment"])
    return " ".join([";", *(t.lower() for t in tokens if not t.endswith(("'", "$"))), ""])


def ends_transaction(sql: str) -> bool:
    return bool(re.search(r"; (commit|end|rollback) ", _words(sql)))


def refuses_transaction(sql: str) -> bool:
    return bool(re.match(r"; (vacuum|checkpoint|(\w+ ){2,3}concurrently) ", _words(sql)))


def names_table(sql: str, schema: str, table: str) -> bool:
    return bool(re.search(rf" {_either_way(schema)} \. {_either_way(table)} ", _words(sql)))


def writes_rows(sql: str, table: str) -> bool:
    verb = r"(delete from|update|into|truncate( table)?)( only)?"
    return bool(re.search(rf' {verb} (("[^"]*"|\w+) \. )*{_either_way(table)} ', _words(sql)))


def tables_read(sql: str) -> set[tuple[str, str]]:
    """Return the schema and name, in lower case, of each qualified table after FROM or JOIN."""
    found = _QUALIFIED_READ.findall(_COMMENTS.sub("", sql).lower())
    return {(schema.strip('"'), name.strip('"')) for schema, name in found}


def _either_way(name: str) -> str:
    return f"({re.escape(name.lower())}|{re.escape(quote(name.lower()))})"


def with_alias(sql: str, table: str, alias: str) -> str:
    """Alias each read of a table that the query doesn't alias itself."""
    read = re.compile(rf"((\bfrom|\bjoin|,)\s*{re.escape(table)})(?!\.)", re.I)
    return without_spare_aliases(read.sub(lambda m: f"{m[0]} {SPARE_ALIAS} {quote(alias)}", sql))


def with_ctes(sql: str, ctes: dict[str, str]) -> str:
    """Put named queries ahead of those that `sql` already has."""
    if not ctes:
        return sql
    definitions = ", ".join(f"{name} as (\n{body}\n)" for name, body in ctes.items())
    if own := _WITH.match(sql, len(sql) - len(without_leading_comments(sql))):
        return f"{sql[: own.end()]} {definitions},{sql[own.end() :]}"
    return f"with {definitions} {sql}"
