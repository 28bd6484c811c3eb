"""Numbers as seed files spell them."""

import re
from collections.abc import Collection
from decimal import Decimal

PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,8}")
PLAIN_DECIMAL = re.compile(r"-?(?:0|[1-9][0-9]{0,7})(?:\.[0-9]{1,7})?")
MAX_DIGITS = 38

_SYMBOL = "[$€£¥%]"
_SPECIAL = re.compile(r"[-+]?(?:nan|inf|infinity)", re.I)
_PHONE = re.compile(r"\+[0-9]{7,}")


def _pattern(point: str, groupers: str) -> re.Pattern[str]:
    point = re.escape(point)
    whole = rf"0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?P<by>[{groupers}])[0-9]{{3}}(?:(?P=by)[0-9]{{3}})*"
    return re.compile(
        rf"(?P<sign>[-+]?)(?P<before>{_SYMBOL}?)(?=[{point}]?[0-9])(?P<whole>{whole}|)"
        rf"(?:{point}(?P<fraction>[0-9]*))?(?P<power>[eE][-+]?[0-9]{{1,3}})?(?P<after>{_SYMBOL}?)"
    )


# By decimal mark.
_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ". \u00a0\u202f")}


def canonical(text: str, mark: str) -> str | None:
    """Respell a number for the warehouse, or return None if the text is not one."""
    if found := _PATTERNS[mark].fullmatch(text):
        whole = found["whole"].replace(found["by"] or "_", "") or "0"
        fraction = f".{found['fraction']}" if found["fraction"] else ""
        return f"{found['sign'].strip('+')}{whole}{fraction}{found['power'] or ''}"
    return text if _SPECIAL.fullmatch(text) else None


def as_integer(number: str) -> str | None:
    value = Decimal(number)
    return str(int(value)) if value.is_finite() and value == int(value) else None


class Reading:
    """What a column's values come to if `mark` is the decimal mark."""

    def __init__(self, mark: str) -> None:
        self.mark = mark
        self.holds = True
        self.whole_digits = 0
        self.scale = 0
        self.largest = 0
        self.fits_float = True
        self.has_special = False
        self._units: set[str] = set()

    def observe_plain(self, has_fractions: bool) -> None:
        """Note values that match PLAIN_INTEGER or PLAIN_DECIMAL, without looking at each."""
        self._units.add("")
        self.whole_digits = max(self.whole_digits, 9)
        self.scale = max(self.scale, 7 * has_fractions)

    def observe(self, values: Collection[str]) -> None:
        for text in values:
            found = _PATTERNS[self.mark].fullmatch(text)
            if not found and _SPECIAL.fullmatch(text):
                self.has_special = True
                continue
            if not found or _PHONE.fullmatch(text):
                self.holds = False
                return
            self._units.add(found["before"] + found["after"])
            self._measure(Decimal(canonical(text, self.mark) or 0))

    def _measure(self, value: Decimal) -> None:
        _, digits, exponent = value.as_tuple()
        zeros = len(digits) - len("".join(map(str, digits)).rstrip("0"))
        self.scale = max(self.scale, -(int(exponent) + zeros) if value else 0)
        self.whole_digits = max(self.whole_digits, value.adjusted() + 1)
        self.largest = max(self.largest, abs(int(value)))
        self.fits_float = self.fits_float and Decimal(repr(float(value))) == value

    def sql_type(self) -> str | None:
        """Return dbt's type where it loses nothing, else an exact one, else None for text."""
        if not self.holds or len(self._units) != 1:  # "$5" and "5%" are not the same number
            return None
        if not self.scale and not self.has_special and self.largest < 2**63:
            return "integer" if self.largest < 2**31 else "bigint"
        if self.fits_float and (self.scale or self.has_special):
            return "double precision"
        if self.whole_digits + self.scale <= MAX_DIGITS and not self.has_special:
            return f"numeric({MAX_DIGITS},{self.scale})"
        return None
