import pandera.pyspark as pa
import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.assets.gold._baskets import Baskets, as_words, order_keys, rank_by, together, year_of
from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.vocabulary import ADDS_UP, Boolean, Date, Int, Long, Text, made_from

ORDER = made_from("fact_sales.order_number", "fact_sales.order_id")
MOST_PRODUCTS = 512
"""Past so many, some share a bit. An order with two of those passes for irregular, which costs only time."""
_PARTITION_LINES = 2_000_000
"""Larger partitions miss the processor's cache, and smaller ones take more memory for their buffers."""
_MOST_PARTITIONS = 1024
_SHARED = "sale", "territory_key"
"""What all lines of a regular order have in common."""


class OrderBaskets(pa.DataFrameModel):
    """One row per month, territory and set of subcategories bought together, and one per irregular order."""

    year: Int = pa.Field(metadata=made_from("fact_sales.order_year"), description="The year; the partition.")
    month_start: Date = pa.Field(metadata=made_from("fact_sales.order_date"), description="The first of the month.")
    territory_key: Int = pa.Field(description="The territory, or -1.")
    basket: Text = pa.Field(
        metadata=made_from("dim_product.subcategory_name"),
        description="A digest of the list of subcategories, then those bought, as numbers of 64 bits.",
    )
    is_irregular: Boolean = pa.Field(
        metadata=ORDER,
        description="In its year, the order has no line 1, a product twice, "
        "or several days, customers or territories. "
        "Past 512 products, two may pass for one.",
    )
    order_key: Long = pa.Field(
        metadata=ORDER, description="Of an irregular order, a number for it and its year; else 0."
    )
    orders: Long = pa.Field(gt=0, metadata=ADDS_UP | ORDER, description="Distinct orders.")

    class Config:
        unique = ["month_start", "territory_key", "basket", "is_irregular", "order_key"]


@gold_table(OrderBaskets, by_year="year", incremental_by="order_number")
def order_baskets(fact_sales: DataFrame, dim_product: DataFrame) -> DataFrame:
    """The one table that groups all lines by order, which costs more than any mart."""
    baskets = Baskets(dim_product)
    sold = dict[int, int](fact_sales.groupBy("product_key").count().collect())
    listed, bits = baskets.products, MOST_PRODUCTS
    # Each word takes memory for every order. But where products share a bit, which do must not depend on the sales.
    if baskets.product_count <= MOST_PRODUCTS:
        listed, bits = listed.where(F.col("product_key").isin(*sold)), max(len(sold), 1)
    own = [f"products_{n}" for n in range((bits - 1) // 64 + 1)]
    ranked = listed.withColumn("place", rank_by("product_key") % bits)
    products = ranked.withColumns(as_words(F.col("place"), own)).select("product_key", *baskets.words, *own)
    lines = order_keys(fact_sales).select(
        "order_key",
        "product_key",
        "territory_key",
        # Two values in one number, since each further value takes memory for every order.
        (F.shiftleft(F.unix_date("order_date").cast("long"), 32) + F.col("customer_key") + 2**31).alias("sale"),
        # One sum counts the lines, and in its upper half those with the number 1.
        F.when(F.col("order_line_item") == 1, 2**32 + 1).otherwise(1).alias("lines"),
    )
    partitions = min(sum(sold.values()) // _PARTITION_LINES + 1, _MOST_PARTITIONS)
    # Shuffled before the join, while the rows are narrow. An order has too few lines for a partial aggregate to pay.
    grouped = lines.repartition(partitions, "order_key").join(products, "product_key").groupBy("order_key")
    orders = grouped.agg(
        *[F.min(name).alias(name) for name in _SHARED],
        *[F.max(name).alias(f"other_{name}") for name in _SHARED],
        F.sum("lines").alias("lines"),
        *together([*baskets.words, *own]),
    )
    distinct_products = " + ".join(f"int(bit_count({word}))" for word in own)
    irregular = F.expr(
        " or ".join([*(f"{name} != other_{name}" for name in _SHARED), f"lines != {2**32} + {distinct_products}"])
    )
    key = F.col("order_key")
    alike = orders.groupBy(
        F.expr("month(date_from_unix_date(int(shiftright(sale, 32))))").alias("month"),
        "territory_key",
        *baskets.words,
        # A regular order keeps only the year of its key.
        F.when(irregular, key).otherwise(year_of(key)).alias("order_key"),
    )
    return alike.count().select(
        year_of(key).alias("year"),
        F.make_date(year_of(key), "month", F.lit(1)).alias("month_start"),
        "territory_key",
        baskets.text.alias("basket"),
        (key != year_of(key)).alias("is_irregular"),
        F.when(key != year_of(key), key).otherwise(0).alias("order_key"),
        F.col("count").alias("orders"),
    )
