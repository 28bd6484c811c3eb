"""A column, with the methods that dbt projects call on it."""

import re
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from airflow_sqlbuild.warehouses.sqltext import quote


@dataclass
class Column:
    column: str
    dtype: str
    char_size: int | None = None
    numeric_precision: int | None = None
    numeric_scale: int | None = None
    # The type as DDL spells it. `dtype` is dbt's coarser name, such as ARRAY.
    exact_type: str = field(default="", compare=False, repr=False)

    TYPE_LABELS: ClassVar[dict[str, str]] = {"STRING": "TEXT"}
    STRINGS: ClassVar[set[str]] = {"text", "character varying", "character", "varchar"}
    FLOATS: ClassVar[set[str]] = {"real", "float4", "float", "double precision", "float8", "double"}
    INTEGERS: ClassVar[set[str]] = {
        *("smallint", "integer", "bigint", "int2", "int4", "int8"),
        *("smallserial", "serial", "bigserial", "serial2", "serial4", "serial8"),
    }

    @classmethod
    def translate_type(cls, dtype: str) -> str:
        return cls.TYPE_LABELS.get(dtype.upper(), dtype)

    @classmethod
    def create(cls, name: str, label_or_dtype: str) -> Self:
        return cls(name, cls.translate_type(label_or_dtype))

    @classmethod
    def from_description(cls, name: str, raw_data_type: str) -> Self:
        sizes = [int(size) for size in re.findall(r"[(,]\s*(\d+)", raw_data_type)]
        dtype = raw_data_type.partition("(")[0]
        if len(sizes) == 2:
            return cls(name, dtype, None, sizes[0], sizes[1])
        return cls(name, dtype, sizes[0] if sizes else None)

    @classmethod
    def string_type(cls, size: int) -> str:
        return f"character varying({size})"

    @classmethod
    def numeric_type(cls, dtype: str, precision: Any, scale: Any) -> str:
        return dtype if precision is None or scale is None else f"{dtype}({precision},{scale})"

    @property
    def name(self) -> str:
        return self.column

    @property
    def quoted(self) -> str:
        return quote(self.column)

    @property
    def data_type(self) -> str:
        if self.is_string():
            return self.string_type(self.string_size())
        if self.is_numeric():
            return self.numeric_type(self.dtype, self.numeric_precision, self.numeric_scale)
        return self.dtype

    @property
    def expanded_data_type(self) -> str:
        return self.data_type

    def is_string(self) -> bool:
        return self.dtype.lower() in self.STRINGS

    def is_float(self) -> bool:
        return self.dtype.lower() in self.FLOATS

    def is_integer(self) -> bool:
        return self.dtype.lower() in self.INTEGERS

    def is_numeric(self) -> bool:
        return self.dtype.lower() in ("numeric", "decimal")

    def is_number(self) -> bool:
        return self.is_integer() or self.is_numeric() or self.is_float()

    def string_size(self) -> int:
        return self.char_size or 256

    def can_expand_to(self, other_column: "Column") -> bool:
        strings = self.is_string() and other_column.is_string()
        return strings and other_column.string_size() > self.string_size()

    def literal(self, value: Any) -> str:
        return f"{value}::{self.data_type}"
