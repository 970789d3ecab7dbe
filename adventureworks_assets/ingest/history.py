"""The versions of a table's rows: what each key held, from which day to which."""

from collections.abc import Sequence
from datetime import date
from functools import reduce
from operator import or_

import pandera.pyspark as pa
import pyspark.sql.functions as F
import pyspark.sql.types as T
from pyspark.sql import DataFrame, Window

from adventureworks_assets.quality.contract import Contract

BEGINNING = date(1900, 1, 1)
VALID_FROM, VALID_TO, IS_ACTIVE = "valid_from", "valid_to", "is_active"
ORDER, CORRECTS, DATED, ENDS = "_order", "_corrects", "_dated", "_ends"


def history_contract(contract: Contract) -> Contract:
    columns = {
        VALID_FROM: pa.Column(T.DateType(), description="The first day on which it holds; 1900-01-01 for the first."),
        VALID_TO: pa.Column(T.DateType(), nullable=True, description="The first day on which it no longer holds."),
        IS_ACTIVE: pa.Column(T.BooleanType(), description="False once the source has dropped the key."),
    }
    grain = f"{contract.grain.rstrip('.')} and span of days in which its values held."
    return contract.extended(grain, columns, [*contract.key, VALID_FROM])


def only_versions(rows: DataFrame) -> DataFrame:
    """Of rows that have never changed."""
    return rows.withColumns({VALID_FROM: F.lit(BEGINNING), VALID_TO: F.lit(None).cast("date"), IS_ACTIVE: F.lit(True)})


def changed_keys(sent: DataFrame, now: DataFrame, key: Sequence[str]) -> DataFrame:
    """Those that were sent with different values, going by a 64-bit hash, or that the table lacks now."""
    # The hash passes over a null, so it would not see a value move to the next column.
    form = F.xxhash64(*[part for name in now.columns for part in (F.col(name), F.isnull(name))]).alias("_form")
    forms = sent.select(*key, form, F.lit(0).alias("_now")).union(now.select(*key, form, F.lit(1)))
    steady = (F.min("_form") == F.max("_form")) & (F.max("_now") == 1)
    return forms.groupBy(*key).agg(steady.alias("_steady")).where("not _steady").select(*key)


def reinstated_rows(sent: DataFrame, key: Sequence[str]) -> DataFrame:
    """Where a replacement lacks a key, the row that counts again, under the ORDER of that replacement.

    Each row that was sent counts from its ORDER until the one at which it ENDS.
    """
    ends = sent.select(*key, F.col(ENDS).alias(ORDER)).join(sent, [*key, ORDER], "left_anti").distinct()
    rows = ends.withColumnRenamed(ORDER, "_at").join(sent, list(key)).where(f"{ORDER} < _at and _at < {ENDS}")
    latest = F.row_number().over(Window.partitionBy(*key, "_at").orderBy(F.desc(ORDER))) == 1
    return rows.withColumn("_latest", latest).where("_latest").withColumn(ORDER, F.col("_at")).select(*sent.columns)


def versions(events: DataFrame, key: Sequence[str], values: Sequence[str]) -> DataFrame:
    """`events` has at most one row for each key and ORDER, with its VALID_FROM, DATED and whether it CORRECTS."""
    in_order = Window.partitionBy(*key).orderBy(ORDER)

    def changes(rows: DataFrame) -> DataFrame:
        differs = [~F.col(name).eqNullSafe(F.lag(name).over(in_order)) for name in values]
        return rows.withColumn("_new", reduce(or_, differs, F.row_number().over(in_order) == 1)).where("_new")

    # A correction holds from the same day as the version before it, which then holds for no day.
    # One with a date in its path corrects only what came under that date.
    corrects = F.col(CORRECTS) & (F.col(DATED).isNull() | (F.col(DATED) == F.lag(DATED).over(in_order)))
    own = F.when((F.row_number().over(in_order) == 1) | corrects, F.lit(BEGINNING)).otherwise(F.col(VALID_FROM))
    dated = changes(events).withColumn(VALID_FROM, own).withColumn(VALID_FROM, F.max(VALID_FROM).over(in_order))
    until = F.lead(VALID_FROM).over(in_order)
    holding = dated.withColumn(VALID_TO, until).where(~F.col(VALID_TO).eqNullSafe(F.col(VALID_FROM)))
    return changes(holding).withColumn(VALID_TO, until).select(*key, *values, VALID_FROM, VALID_TO)
