"""Check repeated keys, in little time and memory.

Equal keys have equal hashes. Other keys seldom do, so a shared hash is only a cause for an exact comparison.
"""

from collections.abc import Sequence

import pyspark.sql.functions as F
import pyspark.sql.types as T
from pyspark.sql import Column, DataFrame

from adventureworks_assets.quality.bitmaps import BITS, BLOCK, bit, bitmaps, block
from adventureworks_assets.quality.contract import ColumnSpec

_HASH = "_hash"


def key_hash(key: Sequence[ColumnSpec]) -> Column:
    """A hash with six bits that tell neighbours, such as A45080 and A45081, apart."""
    values = [F.col(column.name) for column in key]
    texts = [n for n, column in enumerate(key) if column.type == T.StringType()]
    numbers = [n for n, column in enumerate(key) if isinstance(column.type, T.IntegralType)]
    if not (texts or numbers):
        return F.xxhash64(*values)
    counter = values.pop((texts or numbers)[-1])
    shared, position = _split_text(counter) if texts else _split_number(counter)
    return F.xxhash64(*values, *shared).bitwiseAND(-64).bitwiseOR(F.coalesce(position, F.lit(0)).cast("long"))


def _split_number(number: Column) -> tuple[list[Column], Column]:
    return [block(number)], number.bitwiseAND(63)


def _split_text(text: Column) -> tuple[list[Column], Column]:
    """The low bits of the last two letters give the position; all else is shared."""
    tens, ones = (F.ascii(F.right(text, F.lit(n))) for n in (2, 1))
    high_bits = F.shiftright(tens, 2).cast("long") * 2**17 + F.shiftright(ones, 4)
    return [F.left(text, F.length(text) - 2), high_bits], tens.bitwiseAND(3) * 16 + ones.bitwiseAND(15)


def hash_bitmaps(frame: DataFrame, hashed: Column) -> DataFrame:
    return bitmaps(frame.select(hashed.alias(_HASH)), [], F.col(_HASH))


def without_hashes(ours: DataFrame, theirs: DataFrame) -> DataFrame:
    """Of two sets of bitmaps, what only the first has."""
    both = ours.join(theirs.withColumnRenamed(BITS, "theirs"), BLOCK, "left")
    left = F.col(BITS).bitwiseAND(F.bitwise_not(F.coalesce("theirs", F.lit(0).cast("long"))))
    return both.select(BLOCK, left.alias(BITS)).where(F.col(BITS) != 0)


def repeated_hashes(frame: DataFrame, hashed: Column) -> DataFrame:
    """Bitmaps with every hash that several rows have, and the whole block of one that more than two have."""
    own, rows, bits = F.col(_HASH), F.col("rows"), F.col(BITS)
    further = F.bit_xor(bit(own)).alias("odd"), F.count(F.lit(1)).alias("rows")
    blocks = bitmaps(frame.select(hashed.alias(_HASH)), [], own, *further).where(rows > F.bit_count(bits))
    # A hash that an even number of rows have cancels itself out of `odd`.
    even = bits.bitwiseXOR(F.col("odd"))
    only_pairs = rows == F.bit_count(bits).cast("long") + F.bit_count(even)
    return blocks.select(BLOCK, F.when(only_pairs, even).otherwise(bits).alias(BITS))


def flag_hashes(frame: DataFrame, hashed: Column, wanted: DataFrame, flag: str) -> DataFrame:
    """Add the column `flag`, true where the row's hash is in the `wanted` bitmaps."""
    own = F.col(_HASH)
    near = frame.withColumn(_HASH, hashed).join(wanted, block(own) == F.col(BLOCK), "left")
    return near.withColumn(flag, F.coalesce(BITS, F.lit(0)).bitwiseAND(bit(own)) != 0).drop(_HASH, BLOCK, BITS)


def repeated_keys(frame: DataFrame, key: list[str]) -> DataFrame:
    return frame.groupBy(*key).agg(F.count(F.lit(1)).alias("rows")).where(F.col("rows") > 1)
