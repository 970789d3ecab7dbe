import pandera.pyspark as pa
import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.assets.gold._baskets import Baskets
from adventureworks_assets.assets.gold._measures import by_month
from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.vocabulary import Date, Int, Long, Text, made_from

NAMES = ["category_name", "subcategory_name"]
CELL = ["year", "month_start", "territory_key"]


class OrderCounts(pa.DataFrameModel):
    """One row per month, territory and group of products: all of them, a category or a subcategory."""

    year: Int = pa.Field(description="The year; the partition.")
    month_start: Date = pa.Field(description="The first of the month.")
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
        description="Distinct orders. Only those in split_orders count in more than one month or territory.",
    )

    class Config:
        unique = ["month_start", "territory_key", "level", *NAMES]


@gold_table(OrderCounts, by_year="year", mart=True)
def order_counts(order_baskets: DataFrame, irregular_lines: DataFrame, dim_product: DataFrame) -> DataFrame:
    baskets = Baskets(dim_product)
    orders = baskets.orders(order_baskets, by_month(irregular_lines), CELL, baskets.products.rollup(*NAMES))
    counts = orders.groupBy(*CELL, *NAMES).agg(F.sum("orders").alias("orders"))
    return counts.select(
        *CELL,
        F.when(F.col("category_name").isNull(), "all")
        .when(F.col("subcategory_name").isNull(), "category")
        .otherwise("subcategory")
        .alias("level"),
        *[F.coalesce(name, F.lit("All")).alias(name) for name in NAMES],
        "orders",
    )
