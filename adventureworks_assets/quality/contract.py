"""A table's pandera schema, in the form that casts, checks and documentation derive from."""

import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandera.pyspark as pa
import pyspark.sql.functions as F
import pyspark.sql.types as T
from pyspark.sql import Column, DataFrame

from adventureworks_assets.errors import Refusal
from adventureworks_assets.sources.reading.layout import Kind

TYPES: dict[Kind, T.DataType] = {
    "text": T.StringType(),
    "empty": T.StringType(),
    "int": T.IntegerType(),
    "long": T.LongType(),
    "money": T.DecimalType(18, 4),
    "rate": T.DecimalType(18, 6),
    "double": T.DoubleType(),
    "date": T.DateType(),
    "timestamp": T.TimestampType(),
    "boolean": T.BooleanType(),
}

# pandera runs one Spark job per check. As expressions, all of a table's checks make one filter and can
# name their rows. Each takes the column and the check's arguments, in pandera's order.
_BUILT_IN: dict[str, tuple[str, Callable[..., Column]]] = {
    "equal_to": ("must be {0}", operator.eq),
    "not_equal_to": ("must not be {0}", operator.ne),
    "greater_than": ("must be more than {0}", operator.gt),
    "greater_than_or_equal_to": ("must be at least {0}", operator.ge),
    "less_than": ("must be less than {0}", operator.lt),
    "less_than_or_equal_to": ("must be at most {0}", operator.le),
    "in_range": (
        "must be from {0} to {1}",
        lambda value, low, high, with_low, with_high: (
            (value >= low if with_low else value > low) & (value <= high if with_high else value < high)
        ),
    ),
    "isin": ("must be one of {0}", lambda value, allowed: value.isin(*allowed)),
    "notin": ("must not be one of {0}", lambda value, forbidden: ~value.isin(*forbidden)),
    "str_matches": ("must match {0}", lambda value, pattern: value.rlike(f"^(?:{pattern})")),
    "str_contains": ("must contain {0}", lambda value, pattern: value.rlike(pattern)),
    "str_startswith": ("must start with {0}", lambda value, start: value.startswith(start)),
    "str_endswith": ("must end with {0}", lambda value, end: value.endswith(end)),
    "str_length": ("must have {0} to {1} characters", lambda value, low, high: F.length(value).between(low, high)),
}
_LONGEST_TEXT = 2**20


def _arguments(check: Any) -> list[Any]:
    given = check.statistics
    if check.name != "str_length":
        return [getattr(value, "pattern", value) for value in given.values()]
    if (exact := given.get("exact_value")) is not None:
        return [exact, exact]
    return [given.get("min_value") or 0, _LONGEST_TEXT if given.get("max_value") is None else given["max_value"]]


@dataclass(frozen=True)
class Rule:
    column: str
    text: str
    broken_by: Callable[[Column], Column]

    @property
    def broken(self) -> Column:
        """True for a row that breaks the rule; false or null for one that keeps it."""
        return self.broken_by(F.col(self.column))


@dataclass(frozen=True)
class ColumnSpec:
    name: str
    type: Any
    """A Spark data type."""
    nullable: bool
    description: str
    checks: Sequence[Any]
    metadata: Mapping[str, Any]

    @property
    def kind(self) -> Kind:
        """How a file's cells are read. A wider decimal is read like the one with its scale."""
        own = T.DecimalType(18, self.type.scale) if isinstance(self.type, T.DecimalType) else self.type
        return next(kind for kind, spark_type in TYPES.items() if spark_type == own)

    @property
    def is_optional(self) -> bool:
        return "optional" in self.metadata

    @property
    def is_positive(self) -> bool:
        return any(check.name == "greater_than" and _arguments(check) == [0] for check in self.checks)

    def flaws(self, from_files: bool) -> Iterator[str]:
        """What the contract asks of this column that cannot be done."""
        sized = isinstance(self.type, T.DecimalType) and self.type.scale in (4, 6) and self.type.precision >= 18
        if from_files and not (sized or self.type in TYPES.values()):
            yield f"its type {self.type.simpleString()} cannot be read from files; use a type of quality.vocabulary"
        if self.is_optional and not self.nullable:
            yield "it is OPTIONAL, so it needs nullable=True"
        for check in self.checks:
            if check.name == "unique_values_eq" or check.raise_warning:
                yield f"{'raise_warning' if check.raise_warning else check.name} is not supported"
            elif str(check.name).startswith("str_") and self.type != T.StringType():
                yield f"{check.name} needs a Text column"

    @property
    def rules(self) -> list[Rule]:
        required = [] if self.nullable else [Rule(self.name, "must not be empty", lambda value: value.isNull())]
        return required + [self._rule(check) for check in self.checks if check.name in _BUILT_IN]

    def _rule(self, check: Any) -> Rule:
        wording, holds = _BUILT_IN[check.name]
        arguments = _arguments(check)
        return Rule(self.name, wording.format(*arguments), lambda value: ~holds(value, *arguments))

    @property
    def earliest_year(self) -> int:
        bounds = (check.statistics.get("min_value") for check in self.checks if check.statistics)
        return next((bound.year for bound in bounds if hasattr(bound, "year")), 1900)


class Contract:
    def __init__(self, schema: Any, measures_last: bool = False) -> None:
        self._schema = schema
        self.grain: str = (schema.description or "").strip()
        self.key: list[str] = [schema.unique] if isinstance(schema.unique, str) else list(schema.unique or [])
        self.columns = [
            ColumnSpec(name, spec.dtype.type, spec.nullable, spec.description or "", spec.checks, spec.metadata or {})
            for name, spec in schema.columns.items()
        ]
        if measures_last:
            self.columns.sort(key=lambda column: isinstance(column.type, T.LongType | T.DecimalType))
        self.names = [column.name for column in self.columns]
        self.nullable = {column.name for column in self.columns if column.nullable}
        self.source_columns = [column for column in self.columns if not column.metadata.get("added")]
        self.rules = [rule for column in self.columns for rule in column.rules]
        self.references = {c.name: c.metadata["references"] for c in self.columns if "references" in c.metadata}
        self.adding = [column.name for column in self.columns if "adds_up" in column.metadata]
        self.sums: dict[str, dict[str, str]] = {}
        """By input, the columns that add up to one of its columns."""
        for column in self.columns:
            if "sum_of" in column.metadata:
                source, _, summed = column.metadata["sum_of"].partition(".")
                self.sums.setdefault(source, {})[column.name] = summed
        self.struct = T.StructType([T.StructField(column.name, column.type) for column in self.columns])

    @classmethod
    def of_types(cls, grain: str, types: Mapping[str, Any], key: Sequence[str] = ()) -> "Contract":
        columns = {name: pa.Column(kind, nullable=name not in key) for name, kind in types.items()}
        return cls(pa.DataFrameSchema(columns, unique=list(key) or None, description=grain))

    @classmethod
    def of_frame(cls, table: str, frame: DataFrame, key: Sequence[str] = ()) -> "Contract":
        """Of a table that declares none."""
        names = [field.name for field in frame.schema]
        if odd := [name for name in names if not re.fullmatch(r"\w+", name) or names.count(name) > 1]:
            raise Refusal(f"{table}: the column {odd[0]} needs a name of its own, of letters, digits and underscores.")
        return cls.of_types("", {field.name: field.dataType for field in frame.schema}, key)

    def extended(self, grain: str, columns: Mapping[str, Any], key: Sequence[str]) -> "Contract":
        """With further pandera columns, and another key."""
        schema = pa.DataFrameSchema({**self._schema.columns, **columns}, unique=list(key), description=grain)
        return Contract(schema)

    @property
    def has_full_key(self) -> bool:
        """One without nulls, by which rows can be joined."""
        return bool(self.key) and self.nullable.isdisjoint(self.key)

    @property
    def identity(self) -> list[ColumnSpec]:
        """The key; without one, a row is known by all that it holds."""
        return [column for column in self.source_columns if column.name in self.key] or self.source_columns

    @cached_property
    def remainder(self) -> Any:
        """What pandera itself runs: names, types, and any check that `rules` has no expression for."""
        columns = {
            c.name: pa.Column(c.type, [check for check in c.checks if check.name not in _BUILT_IN], nullable=True)
            for c in self.columns
        }
        return pa.DataFrameSchema(columns, checks=self._schema.checks, strict=True, name="contract")
