import pandera.pyspark as pa
import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.assets.table import gold_table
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
def split_orders(fact_sales: DataFrame, irregular_lines: DataFrame) -> DataFrame:
    # In at least one of its years, such an order is irregular. There is usually none, which spares reading the facts.
    irregular = irregular_lines.select("order_number").distinct()
    lines = irregular_lines if irregular.isEmpty() else irregular.join(fact_sales, "order_number")
    suspects = lines.withColumn("month", F.month("order_date"))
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
