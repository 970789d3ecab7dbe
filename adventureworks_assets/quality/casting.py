"""From bronze's text to a contract's types, with the reason why a row does not fit."""

from collections.abc import Sequence
from functools import reduce

import pyspark.sql.functions as F
import pyspark.sql.types as T
from pyspark.sql import Column, DataFrame

from adventureworks_assets.quality.contract import ColumnSpec, Contract
from adventureworks_assets.sources.reading.layout import DELIVERY, FAULT, LINE, RAW, YEAR, parsed

REASON, ROW_TEXT = "_reason", "_row_text"
_EXPECTED = {
    "int": "a whole number",
    "long": "a whole number",
    "money": "an amount with at most four decimals",
    "double": "a number",
    "boolean": "true or false",
}


def text_contract(contract: Contract) -> Contract:
    """Bronze's frame: each source column as written, its plain spelling, and where the row stood."""
    types: dict[str, T.DataType] = {column.name: T.StringType() for column in contract.source_columns}
    types |= {
        parsed(column.name, column.kind): column.type for column in contract.source_columns if column.kind != "text"
    }
    types |= {DELIVERY: T.IntegerType(), LINE: T.LongType(), YEAR: T.IntegerType()}
    types |= {FAULT: T.StringType(), RAW: T.StringType()}
    return Contract.of_types("One row per data row of a delivered file, as text.", types, [DELIVERY, LINE])


def typed_value(column: ColumnSpec) -> Column:
    if column.kind == "text":
        value, placeholders = F.col(column.name), column.metadata.get("placeholders")
        return F.when(~F.upper(value).isin(*placeholders), value) if placeholders else value
    return F.col(parsed(column.name, column.kind))


def typed(text: DataFrame, columns: Sequence[ColumnSpec], *kept: str) -> DataFrame:
    return text.select(*[typed_value(column).alias(column.name) for column in columns], *kept)


Faults = list[tuple[Column, Column]]
"""Each way in which a row of text may be bad, with the reason to give."""


def faults_of(contract: Contract) -> Faults:
    faults = [(F.col(FAULT).isNotNull(), F.col(FAULT))]
    for column in contract.source_columns:
        value = typed_value(column)
        if column.kind != "text":
            reason = f"{column.name} is not {_EXPECTED.get(column.kind, f'a {column.kind}')}"
            faults.append((F.col(column.name).isNotNull() & value.isNull(), F.lit(reason)))
        faults += [(rule.broken_by(value), F.lit(f"{column.name} {rule.text}")) for rule in column.rules]
    return faults


def is_bad(faults: Faults) -> Column:
    # Not `or`, in each branch of which an engine would cast the value again.
    return (
        reduce(lambda one, other: one.bitwiseOR(other), [fault.eqNullSafe(True).cast("int") for fault, _ in faults])
        != 0
    )


def judged(text: DataFrame, contract: Contract, faults: Faults) -> DataFrame:
    """Typed rows with their place, their text, and a reason that is null for a good row."""
    columns = contract.source_columns
    reason = reduce(lambda cases, fault: cases.when(*fault), faults[1:], F.when(*faults[0]))
    row_text = F.coalesce(RAW, F.concat_ws(",", *[_as_csv_cell(column) for column in columns]))
    return typed(
        text.withColumns({REASON: reason, ROW_TEXT: row_text}), columns, DELIVERY, LINE, YEAR, REASON, ROW_TEXT
    )


def _as_csv_cell(column: ColumnSpec) -> Column:
    cell = F.coalesce(column.name, typed_value(column).cast("string"), F.lit(""))
    quoted = F.concat(F.lit('"'), F.replace(cell, F.lit('"'), F.lit('""')), F.lit('"'))
    return F.when(cell.rlike('[",\n]'), quoted).otherwise(cell)
