"""Check repeated keys, in little time and memory.

Equal keys have equal hashes. Other keys seldom do, so a shared hash is only a cause for an exact comparison.
"""

from collections.abc import Sequence

import pyspark.sql.functions as F
import pyspark.sql.types as T
from pyspark.sql import Column, DataFrame

from adventureworks_assets.quality.bitmaps import BITS, BLOCK, bit, bitmaps, block
from adventureworks_assets.quality.contract import ColumnSpec

_HASH, CHECKSUM = "_hash", "_checksum"


class UniqueKeys:
    """The checksum of each set of keys that was proved to have no repeat, by its columns and its number of rows."""

    def __init__(self) -> None:
        self._checksums: dict[tuple[frozenset[str], int], int] = {}

    def note(self, key: Sequence[str], rows: int, checksum: int) -> None:
        self._checksums[frozenset(key), rows] = checksum

    def checksum(self, key: Sequence[str], rows: int) -> int | None:
        return self._checksums.get((frozenset(key), rows))


def key_hash(key: Sequence[ColumnSpec]) -> Column:
    """A hash with six bits that tell neighbours, such as A45080 and A45081, apart."""
    values = {column.name: F.col(column.name) for column in key}
    texts = [column.name for column in key if column.type == T.StringType()]
    numbers = [column.name for column in key if isinstance(column.type, T.IntegralType)]
    if not (texts or numbers):
        return F.xxhash64(*values.values())
    # Each counter gives the position its low bits. Its other bits go into the hash.
    counters = [(values.pop(numbers[-1]), 2 if texts else 6)] if numbers else []
    if texts:
        text, letters = values[texts[-1]], 1 if numbers else 2
        counters += [(F.ascii(F.right(text, F.lit(n))), bits) for n, bits in [(1, 4), (2, 2)][:letters]]
        values[texts[-1]] = F.left(text, F.length(text) - letters)
    position, hashed = F.lit(0).cast("long"), F.xxhash64(*values.values()) if values else F.lit(0).cast("long")
    for n, (counter, bits) in enumerate(counters):
        number = F.coalesce(counter, F.lit(0)).cast("long")
        position = F.shiftleft(position, bits).bitwiseOR(number.bitwiseAND(2**bits - 1))
        hashed = hashed.bitwiseXOR(F.shiftleft(F.shiftright(number, bits), 6 + 36 * n))
    return hashed.bitwiseAND(-64).bitwiseOR(position)


def key_checksum(key: Sequence[ColumnSpec]) -> Column:
    """Its XOR over as many rows is the same only for the same keys. That costs a third of a proof by bitmaps."""
    return F.xxhash64(*sorted(column.name for column in key)).alias(CHECKSUM)


def hash_bitmaps(frame: DataFrame, hashed: Column) -> DataFrame:
    return bitmaps(frame.select(hashed.alias(_HASH)), F.col(_HASH))


def without_hashes(ours: DataFrame, theirs: DataFrame) -> DataFrame:
    """Of two sets of bitmaps, what only the first has."""
    both = ours.join(theirs.withColumnRenamed(BITS, "theirs"), BLOCK, "left")
    left = F.col(BITS).bitwiseAND(F.bitwise_not(F.coalesce("theirs", F.lit(0).cast("long"))))
    return both.select(BLOCK, left.alias(BITS)).where(F.col(BITS) != 0)


def repeated_hashes(frame: DataFrame, key: Sequence[ColumnSpec]) -> DataFrame:
    """Bitmaps with every hash that several rows have, and the whole block of one that more than two have.

    One more row, without a block, has the CHECKSUM of all other blocks.
    """
    own, rows, bits = F.col(_HASH), F.col("rows"), F.col(BITS)
    further = F.bit_xor(bit(own)).alias("odd"), F.count(F.lit(1)).alias("rows"), F.bit_xor(CHECKSUM).alias(CHECKSUM)
    blocks = bitmaps(frame.select(key_hash(key).alias(_HASH), key_checksum(key)), own, *further)
    # A hash that an even number of rows have cancels itself out of `odd`.
    even = bits.bitwiseXOR(F.col("odd"))
    only_pairs = rows == F.bit_count(bits).cast("long") + F.bit_count(even)
    return blocks.groupBy(F.when(rows > F.bit_count(bits), F.col(BLOCK)).alias(BLOCK)).agg(
        F.max(F.when(only_pairs, even).otherwise(bits)).alias(BITS), F.bit_xor(CHECKSUM).alias(CHECKSUM)
    )


def flag_hashes(frame: DataFrame, hashed: Column, wanted: DataFrame, flag: str) -> DataFrame:
    """Add the column `flag`, true where the row's hash is in the `wanted` bitmaps."""
    own = F.col(_HASH)
    near = frame.withColumn(_HASH, hashed).join(wanted.select(BLOCK, BITS), block(own) == F.col(BLOCK), "left")
    return near.withColumn(flag, F.coalesce(BITS, F.lit(0)).bitwiseAND(bit(own)) != 0).drop(_HASH, BLOCK, BITS)


def repeated_keys(frame: DataFrame, key: list[str]) -> DataFrame:
    return frame.groupBy(*key).agg(F.count(F.lit(1)).alias("rows")).where(F.col("rows") > 1)
