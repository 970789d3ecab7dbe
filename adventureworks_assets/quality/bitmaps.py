"""Exact distinct counts of whole numbers, with a small hash table where the numbers run in sequence."""

from collections.abc import Sequence

import pyspark.sql.functions as F
from pyspark.sql import Column, DataFrame

MEMBERS = "members"


def partial_counts(frame: DataFrame, grain: Sequence[str], number: Column) -> DataFrame:
    """Rows of `grain` and MEMBERS, which add up to the distinct numbers.

    64 neighbouring numbers share a row and take a bit each.
    """
    bit = F.call_function("shiftleft", F.lit(1).cast("long"), number.bitwiseAND(63).cast("int"))
    bitmaps = frame.groupBy(*grain, F.shiftright(number, 6)).agg(F.bit_or(bit).alias("bits"))
    return bitmaps.select(*grain, F.bit_count("bits").cast("int").alias(MEMBERS))
