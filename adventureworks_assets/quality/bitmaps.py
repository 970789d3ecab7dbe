"""Sets of whole numbers as rows of 64 bits, which keep a hash table small where the numbers run in sequence."""

import pyspark.sql.functions as F
from pyspark.sql import Column, DataFrame

BLOCK, BITS = "_block", "_bits"


def block(number: Column) -> Column:
    """Shared by 64 neighbouring numbers."""
    return F.shiftright(number, 6)


def bit(number: Column) -> Column:
    """The number's place in its block."""
    return F.call_function("shiftleft", F.lit(1).cast("long"), number.bitwiseAND(63).cast("int"))


def bitmaps(frame: DataFrame, number: Column, *further: Column) -> DataFrame:
    """Rows of BLOCK, BITS and the `further` aggregates."""
    return frame.groupBy(block(number).alias(BLOCK)).agg(F.bit_or(bit(number)).alias(BITS), *further)
