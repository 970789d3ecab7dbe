"""Proving a key unique, in little time and memory."""

import pyspark.sql.functions as F
import pyspark.sql.types as T
from pyspark.sql import Column, DataFrame

from adventureworks_assets.quality.bitmaps import MEMBERS, partial_counts


def key_hash(key: list[str]) -> Column:
    return F.xxhash64(*key)


def distinct_marks(frame: DataFrame, key: list[str], schema: T.StructType) -> int:
    """Equal keys leave equal marks, so as many marks as rows proves the key unique.

    A mark is a hash with six bits that tell neighbours, such as SO45080 and SO45081, apart.
    """
    texts = [name for name in key if schema[name].dataType == T.StringType()]
    numbers = [name for name in key if isinstance(schema[name].dataType, T.IntegralType)]
    if not (texts or numbers):
        return frame.select(key_hash(key)).distinct().count()
    counter = (texts or numbers)[-1]
    shared, position = _split_text(counter) if texts else _split_number(counter)
    hashed = F.xxhash64(*[name for name in key if name != counter], *shared)
    marks = frame.select(hashed.bitwiseAND(-64).bitwiseOR(position.cast("long")).alias("mark"))
    return partial_counts(marks, [], F.col("mark")).agg(F.sum(MEMBERS)).collect()[0][0] or 0


def _split_number(name: str) -> tuple[list[Column], Column]:
    return [F.shiftright(name, 6)], F.col(name).bitwiseAND(63)


def _split_text(name: str) -> tuple[list[Column], Column]:
    """The low bits of the last two letters give the position; all else is shared."""
    tens, ones = (F.ascii(F.right(name, F.lit(n))) for n in (2, 1))
    high_bits = F.shiftright(tens, 2).cast("long") * 2**17 + F.shiftright(ones, 4)
    return [F.left(name, F.length(name) - 2), high_bits], tens.bitwiseAND(3) * 16 + ones.bitwiseAND(15)


def repeated_keys(frame: DataFrame, key: list[str]) -> DataFrame:
    return frame.groupBy(*key).agg(F.count(F.lit(1)).alias("rows")).where(F.col("rows") > 1)
