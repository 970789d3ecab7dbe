"""Sets of whole numbers as rows of 64 bits, which keep a hash table small where the numbers run in sequence."""

from collections.abc import Sequence

import pyspark.sql.functions as F
from pyspark.sql import Column, DataFrame

BLOCK, BITS, MEMBERS = "_block", "_bits", "members"


def block(number: Column) -> Column:
    """Shared by 64 neighbouring numbers."""
    return F.shiftright(number, 6)


def bit(number: Column) -> Column:
    """The number's place in its block."""
    return F.call_function("shiftleft", F.lit(1).cast("long"), number.bitwiseAND(63).cast("int"))


def bitmaps(frame: DataFrame, grain: Sequence[str], number: Column, *further: Column) -> DataFrame:
    """Rows of `grain`, BLOCK, BITS and the `further` aggregates."""
    return frame.groupBy(*grain, block(number).alias(BLOCK)).agg(F.bit_or(bit(number)).alias(BITS), *further)


def partial_counts(frame: DataFrame, grain: Sequence[str], number: Column) -> DataFrame:
    """Rows of `grain` and MEMBERS, which add up to the distinct numbers."""
    return bitmaps(frame, grain, number).select(*grain, F.bit_count(BITS).cast("int").alias(MEMBERS))
