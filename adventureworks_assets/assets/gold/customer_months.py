import pandera.pyspark as pa
import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.vocabulary import Date, Int, MoneyTotal, made_from, month_of, sum_of

DAY = "fact_sales.order_date"


class CustomerMonths(pa.DataFrameModel):
    """One row per month and customer who bought in it."""

    year: Int = pa.Field(metadata=made_from("fact_sales.order_year"), description="The year; the partition.")
    month_start: Date = pa.Field(metadata=month_of(DAY), description="The first of the month.")
    customer_key: Int = pa.Field(description="The customer, or -1.")
    last_order_date: Date = pa.Field(
        metadata=made_from(DAY), description="The day of the customer's last order in the month."
    )
    revenue: MoneyTotal = pa.Field(ge=0, metadata=sum_of("fact_sales.revenue"), description="Revenue.")

    class Config:
        unique = ["month_start", "customer_key"]


@gold_table(CustomerMonths, by_year="year", incremental_by="order_date")
def customer_months(fact_sales: DataFrame) -> DataFrame:
    months = fact_sales.groupBy(F.col("order_year").alias("year"), F.month("order_date").alias("month"), "customer_key")
    sums = months.agg(
        F.max("order_date").alias("last_order_date"), F.coalesce(F.sum("revenue"), F.lit(0)).alias("revenue")
    )
    return sums.withColumn("month_start", F.make_date("year", "month", F.lit(1))).drop("month")
