import pandera.pyspark as pa
import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.vocabulary import MoneyTotal, Text, sum_of


class WeekdaySales(pa.DataFrameModel):
    """One row per day of the week."""

    day_name: Text = pa.Field(description="Such as Monday.")
    revenue: MoneyTotal = pa.Field(ge=0, metadata=sum_of("daily_sales.revenue"), description="Revenue.")

    class Config:
        unique = ["day_name"]


@gold_table(WeekdaySales, mart=True)
def weekday_sales(daily_sales: DataFrame, dim_date: DataFrame) -> DataFrame:
    days = daily_sales.join(dim_date.select("date", "day_name"), F.col("order_date") == F.col("date"))
    return days.groupBy("day_name").agg(F.sum("revenue").alias("revenue"))
