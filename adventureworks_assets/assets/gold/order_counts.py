from functools import reduce
from operator import or_

import pandera.pyspark as pa
import pyspark.sql.functions as F
from pyspark.sql import DataFrame, Window

from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.bitmaps import bit, block
from adventureworks_assets.quality.vocabulary import ADDS_UP, Date, Int, Long, Text, made_from

NAMES = ["category_name", "subcategory_name"]
CELL = ["order_year", "month", "territory_key"]


class OrderCounts(pa.DataFrameModel):
    """One row per month, territory and group of products: all of them, a category or a subcategory."""

    year: Int = pa.Field(metadata=made_from("fact_sales.order_year"), description="The year; the partition.")
    month_start: Date = pa.Field(metadata=made_from("fact_sales.order_date"), description="The first of the month.")
    territory_key: Int = pa.Field(description="The territory, or -1.")
    level: Text = pa.Field(
        isin=["all", "category", "subcategory"],
        metadata=made_from("dim_product.category_name", "dim_product.subcategory_name"),
        description="What the row counts: all, category or subcategory. Choose one before you add rows up.",
    )
    category_name: Text = pa.Field(description="The category; All at the level all.")
    subcategory_name: Text = pa.Field(description="The subcategory; All at the two levels above it.")
    orders: Long = pa.Field(
        gt=0,
        metadata=ADDS_UP | made_from("fact_sales.order_number", "fact_sales.order_id"),
        description="Distinct orders. Only those in split_orders count in more than one month or territory.",
    )

    class Config:
        unique = ["month_start", "territory_key", "level", *NAMES]


@gold_table(OrderCounts, by_year="year", mart=True, incremental_by="order_number")
def order_counts(fact_sales: DataFrame, dim_product: DataFrame) -> DataFrame:
    """Each subcategory is one bit, so that a single pass finds every order's basket, and so serves all levels."""
    words = [f"word_{n}" for n in range(dim_product.select(*NAMES).distinct().count() // 64 + 1)]
    # The constant spares a warning about one partition, which is harmless for products.
    place, by_name = F.col("place"), Window.partitionBy(F.lit(0)).orderBy(*NAMES)
    products = dim_product.withColumn("place", F.dense_rank().over(by_name).cast("long")).select(
        "product_key",
        *NAMES,
        *[F.when(block(place) == n, bit(place)).otherwise(0).alias(word) for n, word in enumerate(words)],
    )
    lines = fact_sales.join(products.drop(*NAMES), "product_key").withColumn("month", F.month("order_date"))
    together = [F.bit_or(word).alias(word) for word in words]
    numbered = lines.where(F.col("order_id").isNotNull()).groupBy(*CELL, "order_id").agg(*together)
    others = lines.where(F.col("order_id").isNull()).groupBy(*CELL, "order_number").agg(*together)
    baskets = numbered.drop("order_id").union(others.drop("order_number")).groupBy(*CELL, *words).count()
    groups = products.rollup(*NAMES).agg(*[F.bit_or(word).alias(f"group_{word}") for word in words])
    overlap = reduce(or_, [F.col(word).bitwiseAND(F.col(f"group_{word}")) != 0 for word in words])
    counts = baskets.join(groups, overlap).groupBy(*CELL, *NAMES).agg(F.sum("count").alias("orders"))
    return counts.select(
        F.col("order_year").alias("year"),
        F.make_date("order_year", "month", F.lit(1)).alias("month_start"),
        "territory_key",
        F.when(F.col("category_name").isNull(), "all")
        .when(F.col("subcategory_name").isNull(), "category")
        .otherwise("subcategory")
        .alias("level"),
        *[F.coalesce(name, F.lit("All")).alias(name) for name in NAMES],
        "orders",
    )
