import pandera.pyspark as pa
import pyspark.sql.functions as F
from pyspark.sql import Column, DataFrame

from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.bitmaps import bit
from adventureworks_assets.quality.vocabulary import Date, Int, Long, Text

ORDER = ["order_year", "order"]


class IrregularLines(pa.DataFrameModel):
    """One row per line of an order that has no line 1, a product twice, or several days, customers or territories.

    The marts count every other order by its first line, which is several times faster than a distinct count.
    """

    order_number: Text = pa.Field(description="The order, as far as it lies in this year.")
    order_line_item: Int = pa.Field(description="The line's number within its order.")
    order_id: Long = pa.Field(nullable=True, description="As in fact_sales.")
    order_year: Int = pa.Field(description="The order date's year; the partition.")
    order_date: Date = pa.Field(description="The day of the order.")
    product_key: Int = pa.Field(description="The product, or -1.")
    customer_key: Int = pa.Field(description="The customer, or -1.")
    territory_key: Int = pa.Field(description="The territory, or -1.")

    class Config:
        unique = ["order_number", "order_line_item"]


@gold_table(IrregularLines, by_year="order_year", incremental_by="order_number")
def irregular_lines(fact_sales: DataFrame) -> DataFrame:
    numbered = fact_sales.where(F.col("order_id").isNotNull()).withColumn("order", F.col("order_id"))
    # Two orders that shared a hash would pass for one irregular order, and so be counted exactly.
    others = fact_sales.where(F.col("order_id").isNull()).withColumn("order", F.xxhash64("order_number"))
    lines = numbered.union(others)
    # One bit for each product is cheap, and can only count too few. The orders that it doubts are counted exactly.
    doubted = _irregular(lines, F.bit_count(F.bit_or(bit(F.xxhash64("product_key"))))).join(lines, ORDER)
    found = _irregular(doubted, F.count_distinct("product_key")).join(lines, ORDER)
    return found.select(*IrregularLines.to_schema().columns)


def _irregular(lines: DataFrame, products: Column) -> DataFrame:
    place = F.xxhash64("order_date", "customer_key", "territory_key")
    irregular = (F.min("order_line_item") != 1) | (F.min(place) != F.max(place)) | (products < F.count(F.lit(1)))
    return lines.groupBy(*ORDER).agg(irregular.alias("irregular")).where("irregular").drop("irregular")
