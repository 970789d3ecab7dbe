import pandera.pyspark as pa
import pyspark.sql.functions as F
from pyspark.sql import DataFrame, Window

from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.vocabulary import Boolean, Date, MoneyTotal, made_from, sum_of

DAY, REVENUE = made_from("daily_sales.order_date"), made_from("daily_sales.revenue")


class MonthlyGrowth(pa.DataFrameModel):
    """One row per month with sales or returns."""

    month_start: Date = pa.Field(metadata=DAY, description="The first of the month.")
    is_complete: Boolean = pa.Field(metadata=DAY, description="False if the last sale came before its last day.")
    revenue: MoneyTotal = pa.Field(ge=0, metadata=sum_of("daily_sales.revenue"), description="Revenue.")
    revenue_year_before: MoneyTotal = pa.Field(
        nullable=True, ge=0, metadata=REVENUE, description="Of the whole month a year before, if that has a row."
    )
    revenue_same_days_year_before: MoneyTotal = pa.Field(
        nullable=True,
        ge=0,
        metadata=REVENUE,
        description="The same, only up to a year before the last sale: set an incomplete month beside this.",
    )
    revenue_year_to_date: MoneyTotal = pa.Field(ge=0, metadata=REVENUE, description="From January to this month.")

    class Config:
        unique = ["month_start"]


@gold_table(MonthlyGrowth, mart=True)
def monthly_growth(daily_sales: DataFrame) -> DataFrame:
    last_sale = daily_sales.where("units > 0").agg(F.max("order_date").alias("last_sale"))
    days = daily_sales.crossJoin(last_sale).withColumn("month_start", F.trunc("order_date", "month"))
    months = days.groupBy("month_start").agg(F.sum("revenue").alias("revenue"), F.max("last_sale").alias("last_sale"))
    reached = F.add_months("order_date", 12) <= F.col("last_sale")
    before = days.groupBy(F.add_months("month_start", 12).alias("month_start")).agg(
        F.sum("revenue").alias("revenue_year_before"),
        F.sum(F.when(reached, F.col("revenue")).otherwise(0)).alias("revenue_same_days_year_before"),
    )
    so_far = Window.partitionBy(F.year("month_start")).orderBy("month_start").rowsBetween(Window.unboundedPreceding, 0)
    return (
        months.join(before, "month_start", "left")
        .withColumn("is_complete", F.coalesce(F.last_day("month_start") <= F.col("last_sale"), F.lit(False)))
        .withColumn("revenue_year_to_date", F.sum("revenue").over(so_far))
        .drop("last_sale")
    )
