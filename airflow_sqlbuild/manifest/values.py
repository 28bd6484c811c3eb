"""Users' values as data that a cache or an XCom can hold."""

from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

TAG = "_sqlbuild_type"

_REVIVERS: dict[str, Callable[[Any], Any]] = {
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "time": time.fromisoformat,
    "timedelta": lambda seconds: timedelta(seconds=float(seconds)),
    "Decimal": Decimal,
}


def as_list(value: Any) -> list[Any]:
    """Many settings take one value or a list of them."""
    if isinstance(value, list | tuple):
        return list(value)
    return [] if value is None else [value]


def plain(value: Any, other: Callable[[Any], Any] = str) -> Any:
    """Reduce a value to JSON's types; `other` spells whatever JSON lacks."""
    if value is None or type(value) in (str, bool, float):
        return value
    if isinstance(value, int):
        return value if abs(value) < 2**63 else other(Decimal(value))
    if isinstance(value, dict):
        return {str(key): plain(item, other) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [plain(item, other) for item in value]
    return other(value)


def tagged(value: Any) -> Any:
    """Spell a date or a decimal so that `revive` brings it back; anything else becomes text."""
    kind = type(value).__name__
    text = str(value.total_seconds() if isinstance(value, timedelta) else value)
    return {TAG: kind, "value": text} if kind in _REVIVERS else text


def revive(value: Any, revivers: Mapping[str, Callable[[Any], Any]] | None = None) -> Any:
    if isinstance(value, list):
        return [revive(item, revivers) for item in value]
    if not isinstance(value, dict):
        return value
    if TAG in value:
        return {**_REVIVERS, **(revivers or {})}[value[TAG]](value["value"])
    return {key: revive(item, revivers) for key, item in value.items()}
