"""The measures that all marts share."""

import pandera.pyspark as pa
import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.quality.bitmaps import MEMBERS, partial_counts
from adventureworks_assets.quality.vocabulary import (
    ADDS_UP,
    Int,
    Long,
    MoneyTotal,
    Rate,
    made_from,
    ratio,
    ratio_of,
    sum_of,
)


class SalesMeasures(pa.DataFrameModel):
    year: Int = pa.Field(metadata=made_from("fact_sales.order_year"), description="The year; the partition.")
    orders: Long = pa.Field(
        ge=0,
        metadata=ADDS_UP | made_from("fact_sales.order_number", "fact_sales.order_id"),
        description="Distinct orders.",
    )
    units: Long = pa.Field(ge=0, metadata=sum_of("fact_sales.order_quantity"), description="Units sold.")
    revenue: MoneyTotal = pa.Field(ge=0, metadata=sum_of("fact_sales.revenue"), description="Revenue.")
    profit: MoneyTotal = pa.Field(metadata=sum_of("fact_sales.profit"), description="Profit.")


class SalesAndReturnMeasures(SalesMeasures):
    returned_units: Long = pa.Field(
        ge=0, metadata=sum_of("fact_returns.return_quantity"), description="Units returned."
    )
    return_value: MoneyTotal = pa.Field(
        ge=0, metadata=sum_of("fact_returns.return_value"), description="Their value at the price of their day."
    )
    return_rate: Rate = pa.Field(
        nullable=True,
        ge=0,
        metadata=ratio_of("returned_units", "units"),
        description="Units returned per unit sold; null where none were sold.",
    )


def sales_by(lines: DataFrame, irregular: DataFrame, *keys: str) -> DataFrame:
    """SalesMeasures per year and `keys`. `irregular` holds the lines of the orders that need a distinct count."""
    lines, irregular = (frame.withColumnRenamed("order_year", "year") for frame in (lines, irregular))
    grain = ["year", *keys]
    # Any other order has just one such line in each group that it is in.
    once = F.count(F.lit(1)) if "product_key" in keys else F.count_if(F.col("order_line_item") == 1)
    sums = lines.groupBy(*grain).agg(
        once.alias("counted"),
        F.sum("order_quantity").alias("units"),
        F.coalesce(F.sum("revenue"), F.lit(0)).alias("revenue"),
        F.coalesce(F.sum("profit"), F.lit(0)).alias("profit"),
    )
    miscounted = irregular.groupBy(*grain).agg((-once).alias(MEMBERS))
    corrections = miscounted.union(_distinct_orders(irregular, grain)).groupBy(*grain).agg(F.sum(MEMBERS).alias("more"))
    orders = F.col("counted") + F.coalesce("more", F.lit(0))
    return sums.join(corrections, grain, "left").withColumn("orders", orders).drop("counted", "more")


def _distinct_orders(lines: DataFrame, grain: list[str]) -> DataFrame:
    """Rows whose MEMBERS add up to them. Counting by `order_id` is several times faster than by text."""
    numbered = partial_counts(lines.where(F.col("order_id").isNotNull()), grain, F.col("order_id"))
    others = lines.where(F.col("order_id").isNull()).select(*grain, "order_number").distinct()
    return numbered.union(others.select(*grain, F.lit(1)))


def distinct_by(lines: DataFrame, grain: list[str], column: str, name: str) -> DataFrame:
    """The exact number of distinct values in a column of whole numbers."""
    return partial_counts(lines, grain, F.col(column)).groupBy(*grain).agg(F.sum(MEMBERS).alias(name))


def sales_and_returns_by(lines: DataFrame, irregular: DataFrame, returns: DataFrame, *keys: str) -> DataFrame:
    """SalesAndReturnMeasures per year and `keys`, also where there are returns and no sales."""
    returned = returns.groupBy(F.year("return_date").alias("year"), *keys).agg(
        F.sum("return_quantity").alias("returned_units"), F.sum("return_value").alias("return_value")
    )
    both = sales_by(lines, irregular, *keys).join(returned, ["year", *keys], "full")
    amounts = "orders", "units", "revenue", "profit", "returned_units", "return_value"
    rate = ratio("returned_units", "units")
    return both.withColumns({name: F.coalesce(name, F.lit(0)) for name in amounts}).withColumn("return_rate", rate)
