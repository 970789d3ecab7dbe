"""The words that a table's file needs beside pandera's: column types and field metadata."""

from datetime import date
from typing import Annotated, Any

import pyspark.sql.types as T

Text = T.StringType
Int = T.IntegerType
Long = T.LongType
Date = T.DateType
Timestamp = T.TimestampType
Boolean = T.BooleanType
Money = Annotated[T.DecimalType, 18, 4]
MoneyTotal = Annotated[T.DecimalType, 28, 4]
Rate = Annotated[T.DecimalType, 18, 6]

UNKNOWN_KEY = -1
BUSINESS_DATES = {"min_value": date(1970, 1, 1), "max_value": date(2199, 12, 31)}
QUANTITIES = {"min_value": 1, "max_value": 1_000_000}

ADDED = {"added": True}
"""Computed by a silver table's transformation; the source file has no such column."""


def null_if(*placeholders: str) -> dict[str, Any]:
    return {"placeholders": placeholders}


def refers_to(dimension: str) -> dict[str, Any]:
    """A foreign key to the input of this name; -1 stands for a row that it lacks."""
    return {"references": dimension}


def made_from(*columns: str) -> dict[str, Any]:
    """Lineage, as `table.column`. A column with the name of an input's column needs none."""
    return {"sources": columns}


def sum_of(column: str) -> dict[str, Any]:
    """Adds up to the same as `table.column` of an input; the `reconciled` check proves it."""
    return {"sources": (column,), "sum_of": column}
