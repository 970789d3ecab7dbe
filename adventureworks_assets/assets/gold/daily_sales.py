import pandera.pyspark as pa
import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.assets.gold._measures import SalesAndReturnMeasures, sales_and_returns_by
from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.vocabulary import Date


class DailySales(SalesAndReturnMeasures):
    """One row per day with sales or returns."""

    order_date: Date = pa.Field(description="The day.")

    class Config:
        unique = ["order_date"]


@gold_table(DailySales, by_year="year", mart=True, incremental_by="order_number", adds=("fact_returns",))
def daily_sales(fact_sales: DataFrame, irregular_lines: DataFrame, fact_returns: DataFrame) -> DataFrame:
    return sales_and_returns_by(
        fact_sales, irregular_lines, fact_returns.withColumn("order_date", F.col("return_date")), "order_date"
    )
