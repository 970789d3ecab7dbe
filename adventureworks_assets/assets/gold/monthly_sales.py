import pandera.pyspark as pa
import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.assets.gold._measures import SalesAndReturnMeasures, distinct_by, sales_and_returns_by
from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.vocabulary import UNKNOWN_KEY, Date, Long, made_from


class MonthlySales(SalesAndReturnMeasures):
    """One row per month with sales or returns."""

    month_start: Date = pa.Field(metadata=made_from("fact_sales.order_date"), description="The first of the month.")
    customers: Long = pa.Field(
        ge=0, metadata=made_from("fact_sales.customer_key"), description="Known customers who bought in it."
    )

    class Config:
        unique = ["month_start"]


@gold_table(MonthlySales, by_year="year", mart=True, incremental_by="order_date")
def monthly_sales(fact_sales: DataFrame, irregular_lines: DataFrame, fact_returns: DataFrame) -> DataFrame:
    lines = fact_sales.withColumnRenamed("order_year", "year").withColumn("month", F.month("order_date"))
    irregular = irregular_lines.withColumn("month", F.month("order_date"))
    returns = fact_returns.withColumn("month", F.month("return_date"))
    buyers = distinct_by(
        lines.where(F.col("customer_key") != UNKNOWN_KEY), ["year", "month"], "customer_key", "customers"
    )
    months = sales_and_returns_by(lines, irregular, returns, "month").join(buyers, ["year", "month"], "left")
    return months.withColumns(
        {"month_start": F.make_date("year", "month", F.lit(1)), "customers": F.coalesce("customers", F.lit(0))}
    ).drop("month")
