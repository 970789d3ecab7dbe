"""The ways in which a delivered row can break its contract, each with the reason to give."""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

import pyspark.sql.functions as F
from pyspark.sql import Column

from adventureworks_assets.quality.contract import ColumnSpec, Contract
from adventureworks_assets.sources.reading.layout import DELETED, FAULT, RAW

_EXPECTED = {
    "int": "a whole number",
    "long": "a whole number",
    "money": "an amount with at most four decimals",
    "rate": "a number with at most six decimals",
    "double": "a number",
    "boolean": "true or false",
}


class Fault(NamedTuple):
    found: Column
    reason: Column
    optional_column: str | None = None
    """Set if the fault costs only this value, not the row."""


def written(column: str) -> str:
    """The column that holds a cell as it was written, unless that was just its value."""
    return f"{column}__written"


def faults_of(contract: Contract, strict: Column | None = None) -> list[Fault]:
    """In rows for which `strict` is true, a bad optional value costs its row too."""
    faults = [Fault(F.col(FAULT).isNotNull(), F.col(FAULT))]
    for column in contract.source_columns:
        for found, reason in _faults_in(column):
            # A row that deletes needs only its key.
            own = found if column.name in contract.key else found & F.col(DELETED).isNull()
            if column.is_optional and strict is not None:
                faults.append(Fault(own & strict, F.lit(reason)))
            faults.append(Fault(own, F.lit(reason), column.name if column.is_optional else None))
    return faults


def _faults_in(column: ColumnSpec) -> list[tuple[Column, str]]:
    unreadable = F.col(written(column.name)).isNotNull() & F.col(column.name).isNull()
    expected = _EXPECTED.get(column.kind, f"a {column.kind}")
    broken = [(rule.broken, f"{column.name} {rule.text}") for rule in column.rules]
    return [(unreadable, f"{column.name} is not {expected}")] * (column.kind != "text") + broken


def any_of(faults: Sequence[Fault]) -> Column:
    """As a filter, an engine answers it from Parquet's statistics wherever they rule a fault out."""
    return reduce(or_, [fault.found for fault in faults])


def first_reason(faults: Sequence[Fault]) -> Column:
    """Null for a row without any of them."""
    if not faults:
        return F.lit(None).cast("string")
    return reduce(lambda cases, fault: cases.when(*fault[:2]), faults[1:], F.when(*faults[0][:2]))


def row_text(contract: Contract) -> Column:
    def as_csv_cell(name: str) -> Column:
        cell = F.coalesce(written(name), F.col(name).cast("string"), F.lit(""))
        quoted = F.concat(F.lit('"'), F.replace(cell, F.lit('"'), F.lit('""')), F.lit('"'))
        return F.when(cell.rlike('[",\n]'), quoted).otherwise(cell)

    return F.coalesce(RAW, F.concat_ws(",", *[as_csv_cell(column.name) for column in contract.source_columns]))
