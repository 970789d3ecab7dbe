"""The words that a table's file needs beside pandera's: column types and field metadata."""

from datetime import date
from typing import Annotated, Any

import pyspark.sql.functions as F
import pyspark.sql.types as T
from pyspark.sql import Column

Text = T.StringType
Int = T.IntegerType
Long = T.LongType
Double = T.DoubleType
Date = T.DateType
Timestamp = T.TimestampType
Boolean = T.BooleanType
Money = Annotated[T.DecimalType, 18, 4]
Decimal = Money
"""The same type, for exact numbers that are not money."""
MoneyTotal = Annotated[T.DecimalType, 28, 4]
Rate = Annotated[T.DecimalType, 18, 6]

UNKNOWN_KEY = -1
BUSINESS_DATES = {"min_value": date(1970, 1, 1), "max_value": date(2199, 12, 31)}
QUANTITIES = {"min_value": 1, "max_value": 1_000_000}

ADDED = {"added": True}
"""Computed by a silver table's transformation; the source file has no such column."""


OPTIONAL = {"optional": True}
"""No figure needs it. A file may lack the column, and a bad value becomes null while its row stays."""

PERSONAL = {"personal": True}
"""Its values stay out of messages, logs and Dagster's metadata, in every table with a column of this name."""

IGNORE_CASE = {"ignore_case": True}
"""Read in upper case."""

ADDS_UP = {"adds_up": True}
"""The values of rows that share a key can be added: in `append` mode, and when a mart takes in new rows."""


def also_called(*names: str) -> dict[str, Any]:
    return {"aliases": names}


def null_if(*placeholders: str) -> dict[str, Any]:
    return {"placeholders": placeholders}


def refers_to(dimension: str) -> dict[str, Any]:
    """A foreign key to the table of this name; -1 stands for a row that it lacks."""
    return {"references": dimension}


def made_from(*columns: str) -> dict[str, Any]:
    """Lineage, as `table.column`. A column with the name of an input's column needs none."""
    return {"sources": columns}


def month_of(column: str) -> dict[str, Any]:
    """The first day of the month of `table.column`, a date of an input."""
    return {"sources": (column,), "month_of": column.partition(".")[2]}


def sum_of(column: str) -> dict[str, Any]:
    """Adds up to the same as `table.column` of an input; the `reconciled` check proves it."""
    return {"sources": (column,), "sum_of": column} | ADDS_UP


def ratio_of(part: str, whole: str) -> dict[str, Any]:
    """The `ratio` of two columns of the same row."""
    return {"ratio_of": (part, whole)}


def ratio(part: str, whole: str) -> Column:
    """Of whole numbers, to six decimals, rounded half up. Engines differ in the digits of a decimal division."""
    return F.expr(f"({part} * 2000000 + {whole}) div (2 * nullif({whole}, 0)) * 0.000001")
