import pandera.pyspark as pa
import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.bitmaps import BITS, BLOCK, bitmaps, block
from adventureworks_assets.quality.vocabulary import Date, Int, Text, made_from

CELL = ["order_year", "month", "territory_key"]


class SplitOrders(pa.DataFrameModel):
    """One row per month, territory, product and customer of an order that lies in several months or territories."""

    order_number: Text = pa.Field(description="The order, which a sum of a mart's orders may count more than once.")
    year: Int = pa.Field(metadata=made_from("fact_sales.order_year"), description="The year of these lines.")
    month_start: Date = pa.Field(metadata=made_from("fact_sales.order_date"), description="The first of their month.")
    territory_key: Int = pa.Field(description="Their territory, or -1.")
    product_key: Int = pa.Field(description="Their product, or -1.")
    customer_key: Int = pa.Field(description="Their customer, or -1.")

    class Config:
        unique = ["order_number", "month_start", "territory_key", "product_key", "customer_key"]


# Not by year, because an order may have lines in two.
@gold_table(SplitOrders, mart=True, incremental_by="order_number")
def split_orders(fact_sales: DataFrame) -> DataFrame:
    lines, number = fact_sales.withColumn("month", F.month("order_date")), F.col("order_id")
    # A block of 64 order numbers holds a split order if its cells have more members than it has itself.
    suspect_blocks = (
        bitmaps(lines.where(number.isNotNull()), CELL, number)
        .groupBy(BLOCK)
        .agg((F.sum(F.bit_count(BITS)) > F.bit_count(F.bit_or(BITS))).alias("suspect"))
        .where("suspect")
    )
    suspects = lines.where(number.isNull())
    # There is usually none, and asking first saves two more passes over the facts.
    if suspect_blocks.count():
        near = lines.join(suspect_blocks, block(number) == F.col(BLOCK), "left")
        suspects = near.where(number.isNull() | F.col("suspect"))
    split = suspects.select("order_number", *CELL).distinct().groupBy("order_number").count().where("count > 1")
    return (
        suspects.join(split.select(F.col("order_number").alias("split")), F.expr("order_number = split"), "left_semi")
        .select(
            "order_number",
            F.col("order_year").alias("year"),
            F.make_date("order_year", "month", F.lit(1)).alias("month_start"),
            "territory_key",
            "product_key",
            "customer_key",
        )
        .distinct()
    )
