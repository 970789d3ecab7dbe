import pandera.pyspark as pa
import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.assets.gold._customers import known
from adventureworks_assets.assets.gold._measures import RolledUpMeasures, once_each, rolled_up
from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.vocabulary import Date, Long, made_from


class MonthlySales(RolledUpMeasures):
    """One row per month with sales or returns."""

    month_start: Date = pa.Field(description="The first of the month.")
    customers: Long = pa.Field(
        ge=0, metadata=made_from("customer_months.customer_key"), description="Known customers who bought in it."
    )

    class Config:
        unique = ["month_start"]


@gold_table(MonthlySales, by_year="year", mart=True)
def monthly_sales(
    sales_cube: DataFrame, daily_sales: DataFrame, irregular_lines: DataFrame, customer_months: DataFrame
) -> DataFrame:
    # Not from order_baskets, so that the dashboard's check has two separate counts to compare.
    days = daily_sales.withColumn("month_start", F.trunc("order_date", "month"))
    months = rolled_up(sales_cube, once_each(days, irregular_lines, "month_start", "order_date"), "month_start")
    buyers = known(customer_months).groupBy("month_start").agg(F.count(F.lit(1)).alias("customers"))
    return months.join(buyers, "month_start", "left").withColumn("customers", F.coalesce("customers", F.lit(0)))
