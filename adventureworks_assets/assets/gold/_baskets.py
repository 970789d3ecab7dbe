"""An order's subcategories as bits, so that one pass over the orders serves every group of products."""

from functools import reduce
from operator import or_

import pyspark.sql.functions as F
from pyspark.sql import Column, DataFrame, GroupedData, Window

from adventureworks_assets.digest import digest
from adventureworks_assets.quality.bitmaps import bit, block

SUBCATEGORY = ["product_category_key", "category_name", "subcategory_name"]
_YEAR_BITS = 12


def rank_by(*columns: str) -> Column:
    """From 0. The constant spares a warning about one partition, which is harmless for products."""
    return F.dense_rank().over(Window.partitionBy(F.lit(0)).orderBy(*columns)).cast("long") - 1


def as_words(place: Column, names: list[str]) -> dict[str, Column]:
    """One bit among as many columns of 64."""
    return {name: F.when(block(place) == n, bit(place)).otherwise(0) for n, name in enumerate(names)}


def together(words: list[str]) -> list[Column]:
    return [F.bit_or(word).alias(word) for word in words]


class Baskets:
    def __init__(self, dim_product: DataFrame) -> None:
        subcategories = dim_product.groupBy(*SUBCATEGORY).count().collect()
        self.product_count = sum(row["count"] for row in subcategories)
        self._digest = digest(sorted(str(row[:-1]) for row in subcategories))[:8]
        self.words = [f"word_{n}" for n in range(len(subcategories) // 64 + 1)]
        ranked = dim_product.select("product_key", *SUBCATEGORY, rank_by(*SUBCATEGORY).alias("place"))
        self.products = ranked.withColumns(as_words(F.col("place"), self.words))

    @property
    def text(self) -> Column:
        return F.concat_ws(" ", F.lit(self._digest), *[F.col(word).cast("string") for word in self.words])

    def orders(self, order_baskets: DataFrame, irregular: DataFrame, cell: list[str], groups: GroupedData) -> DataFrame:
        """For each cell and each of some groups of `products`, the distinct orders with a line in both."""
        stale = F.raise_error("gold/order_baskets is older than gold/dim_product. Materialize it first.")
        basket = F.split(F.when(F.col("basket").startswith(self._digest), F.col("basket")).otherwise(stale), " ")
        words = {word: basket[n].cast("long") for n, word in enumerate(self.words, 1)}
        counted = regular(order_baskets).withColumns(words).select(*cell, *self.words, "orders")
        lines = irregular.join(self.products.select("product_key", *self.words), "product_key")
        others = lines.groupBy(*cell, "order_number").agg(*together(self.words), F.lit(1).alias("orders"))
        members = groups.agg(*[F.bit_or(word).alias(f"any_{word}") for word in self.words])
        overlap = reduce(or_, [F.col(word).bitwiseAND(F.col(f"any_{word}")) != 0 for word in self.words])
        return counted.union(others.drop("order_number")).join(members, overlap)


def regular(order_baskets: DataFrame) -> DataFrame:
    return order_baskets.where(~F.col("is_irregular"))


def order_keys(fact_sales: DataFrame) -> DataFrame:
    """Adds `order_key`, for an order in a year: grouping by one number is several times faster than by text."""

    def keyed(lines: DataFrame, number: Column) -> DataFrame:
        return lines.withColumn("order_key", F.shiftleft(number, _YEAR_BITS).bitwiseOR(F.col("order_year")))

    # Two orders that shared a key would pass for one irregular order, and so be counted exactly.
    numbered = keyed(fact_sales.where(F.col("order_id").isNotNull()), F.col("order_id"))
    return numbered.union(keyed(fact_sales.where(F.col("order_id").isNull()), F.xxhash64("order_number")))


def year_of(order_key: Column) -> Column:
    return order_key.bitwiseAND(2**_YEAR_BITS - 1).cast("int")
