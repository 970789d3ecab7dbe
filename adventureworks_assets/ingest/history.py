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
ORDER, CORRECTS = "_order", "_corrects"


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


def versions(events: DataFrame, key: Sequence[str], values: Sequence[str]) -> DataFrame:
    """`events` holds at most one row for each key and ORDER, with the day it is VALID_FROM and whether it CORRECTS."""
    in_order = Window.partitionBy(*key).orderBy(ORDER)

    def changes(rows: DataFrame) -> DataFrame:
        differs = [~F.col(name).eqNullSafe(F.lag(name).over(in_order)) for name in values]
        return rows.withColumn("_new", reduce(or_, differs, F.row_number().over(in_order) == 1)).where("_new")

    # A correction holds from the same day as the version before it, which then holds for no day.
    own = F.when((F.row_number().over(in_order) == 1) | F.col(CORRECTS), F.lit(BEGINNING)).otherwise(F.col(VALID_FROM))
    dated = changes(events).withColumn(VALID_FROM, own).withColumn(VALID_FROM, F.max(VALID_FROM).over(in_order))
    until = F.lead(VALID_FROM).over(in_order)
    holding = dated.withColumn(VALID_TO, until).where(~F.col(VALID_TO).eqNullSafe(F.col(VALID_FROM)))
    return changes(holding).withColumn(VALID_TO, until).select(*key, *values, VALID_FROM, VALID_TO)
