"""How many rows a new version of a table adds, changes and removes."""

import pyspark.sql.functions as F
import pyspark.sql.types as T
from pyspark.sql import DataFrame

from adventureworks_assets.build.plan import Difference
from adventureworks_assets.quality.bitmaps import block
from adventureworks_assets.quality.contract import Contract
from adventureworks_assets.quality.uniqueness import key_hash

_MANY_ROWS = 1_000_000


def difference(before: DataFrame, after: DataFrame, contract: Contract, rows: int) -> Difference:
    """By hashes, since it is only reported. Without a key, a changed row is one removed and one added."""
    columns = [F.col(f"`{c.name}`") for c in contract.columns]
    plain = [
        c if isinstance(own.type, T.AtomicType) else c.cast("string")
        for c, own in zip(columns, contract.columns, strict=True)
    ]
    key = key_hash([c for c in contract.columns if c.name in contract.key]) if contract.key else F.xxhash64(*plain)
    old, new = (
        side.select(key.alias("key"), F.xxhash64(*plain).alias("row"), F.lit(sign).alias("sign"))
        for side, sign in ((before, -1), (after, 1))
    )
    both = old.union(new)
    if rows > _MANY_ROWS and contract.key:
        # Rows that stay cancel out, and only the blocks of keys in which something is left need a closer look.
        blocks = both.groupBy(block(F.col("key")).alias("block")).agg(F.bit_xor("row").alias("left")).where("left != 0")
        both = blocks.join(both, F.col("block") == block(F.col("key")))
    keys = both.groupBy("key").agg(F.sum("sign").alias("net"), (F.min("row") != F.max("row")).alias("differs"))
    net = F.col("net")
    found = keys.agg(F.sum(F.greatest(net, F.lit(0))), F.count_if(F.col("differs")), F.sum(F.greatest(-net, F.lit(0))))
    return Difference(*(count or 0 for count in found.collect()[0]))
