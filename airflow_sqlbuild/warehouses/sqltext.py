"""Quoting, and the little that must be known about SQL text without parsing it."""

import re
from itertools import pairwise

_COMMENT = r"--[^\n]*|/\*.*?(?:\*/|\Z)"
_QUOTED = (
    r"(?<!\w)[eE]'(?:[^'\\]|\\.)*+'|'[^']*+'|\"[^\"]*+\""
    r"|(?<!\w)(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)"
)
_TOKEN = re.compile(rf"(?P<comment>{_COMMENT})|{_QUOTED}|\w+|\S", re.S)
_LEADING = re.compile(rf"(?:\s|{_COMMENT})*+", re.S)
_WITH = re.compile(rf"with\b(?:(?:\s|{_COMMENT})*+recursive\b)?", re.S | re.I)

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


def ends_transaction(sql: str) -> bool:
    words = [";", *(token[0].lower() for token in _TOKEN.finditer(sql) if not token["comment"])]
    return any(
        pair in ((";", "commit"), (";", "end"), (";", "rollback")) for pair in pairwise(words)
    )


def with_ctes(sql: str, ctes: dict[str, str]) -> str:
    """Put named queries ahead of those that `sql` already has."""
    if not ctes:
        return sql
    definitions = ", ".join(f"{name} as (\n{body}\n)" for name, body in ctes.items())
    if own := _WITH.match(sql, len(sql) - len(without_leading_comments(sql))):
        return f"{sql[: own.end()]} {definitions},{sql[own.end() :]}"
    return f"with {definitions} {sql}"
