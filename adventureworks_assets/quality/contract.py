"""A table's pandera schema, in the form that casts, checks and documentation derive from."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandera.pyspark as pa
import pyspark.sql.functions as F
import pyspark.sql.types as T
from pyspark.sql import Column

from adventureworks_assets.sources.reading.layout import Kind

TYPES: dict[Kind, T.DataType] = {
    "text": T.StringType(),
    "empty": T.StringType(),
    "int": T.IntegerType(),
    "long": T.LongType(),
    "money": T.DecimalType(18, 4),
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
}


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
        return next(kind for kind, spark_type in TYPES.items() if spark_type == self.type)

    @property
    def rules(self) -> list[Rule]:
        required = [] if self.nullable else [Rule(self.name, "must not be empty", lambda value: value.isNull())]
        return required + [self._rule(check) for check in self.checks if check.name in _BUILT_IN]

    def _rule(self, check: Any) -> Rule:
        wording, holds = _BUILT_IN[check.name]
        arguments = list(check.statistics.values())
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
        self.source_columns = [column for column in self.columns if not column.metadata.get("added")]
        self.rules = [rule for column in self.columns for rule in column.rules]
        self.references = {c.name: c.metadata["references"] for c in self.columns if "references" in c.metadata}
        self.struct = T.StructType([T.StructField(column.name, column.type) for column in self.columns])

    @classmethod
    def of_types(cls, grain: str, types: Mapping[str, Any], key: Sequence[str] = ()) -> "Contract":
        columns = {name: pa.Column(kind, nullable=name not in key) for name, kind in types.items()}
        return cls(pa.DataFrameSchema(columns, unique=list(key) or None, description=grain))

    def requiring(self, names: Sequence[str]) -> Any:
        """A pandera schema under which these columns must be there, and the others may."""
        columns = {c.name: pa.Column(c.type, nullable=True, required=c.name in names) for c in self.columns}
        return pa.DataFrameSchema(columns, name="contract")

    @cached_property
    def remainder(self) -> Any:
        """What pandera itself runs: names, types, and any check that `rules` has no expression for."""
        columns = {
            c.name: pa.Column(c.type, [check for check in c.checks if check.name not in _BUILT_IN], nullable=True)
            for c in self.columns
        }
        return pa.DataFrameSchema(columns, checks=self._schema.checks, strict=True, name="contract")
