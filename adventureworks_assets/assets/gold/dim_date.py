import pandera.pyspark as pa
import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.vocabulary import Boolean, Date, Int, Text, made_from


class DimDate(pa.DataFrameModel):
    """One row per day, in whole years that cover the calendar, all orders and all returns."""

    date: Date = pa.Field(
        metadata=made_from("calendar.date", "sales.order_date", "returns.return_date"), description="The day."
    )
    year: Int = pa.Field(metadata=made_from("calendar.date"), description="Its year.")
    quarter: Int = pa.Field(isin=[1, 2, 3, 4], metadata=made_from("calendar.date"), description="Its quarter.")
    month: Int = pa.Field(ge=1, le=12, metadata=made_from("calendar.date"), description="Its month.")
    month_name: Text = pa.Field(metadata=made_from("calendar.date"), description="Such as January.")
    day_name: Text = pa.Field(metadata=made_from("calendar.date"), description="Such as Monday.")
    is_weekend: Boolean = pa.Field(metadata=made_from("calendar.date"), description="Saturday or Sunday.")
    week_start: Date = pa.Field(metadata=made_from("calendar.date"), description="The Monday of its week.")
    month_start: Date = pa.Field(metadata=made_from("calendar.date"), description="The first of its month.")

    class Config:
        unique = ["date"]


@gold_table(DimDate)
def dim_date(calendar: DataFrame, sales: DataFrame, returns: DataFrame) -> DataFrame:
    years = calendar.select("year").union(sales.select("order_year")).union(returns.select(F.year("return_date")))
    span = years.agg(F.min("year").alias("first"), F.max("year").alias("last"))
    days = span.selectExpr(
        "explode(sequence(unix_date(make_date(first, 1, 1)), unix_date(make_date(last, 12, 31)))) as day"
    ).select(F.date_from_unix_date("day").alias("date"))
    # Not `weekday`, which Sail 0.7 gives as -1 for a Sunday.
    since_monday = (F.dayofweek("date") + 5) % 7
    return days.select(
        "date",
        F.year("date").alias("year"),
        F.quarter("date").alias("quarter"),
        F.month("date").alias("month"),
        F.date_format("date", "MMMM").alias("month_name"),
        F.date_format("date", "EEEE").alias("day_name"),
        (since_monday >= 5).alias("is_weekend"),
        F.date_sub("date", since_monday).alias("week_start"),
        F.trunc("date", "month").alias("month_start"),
    )
