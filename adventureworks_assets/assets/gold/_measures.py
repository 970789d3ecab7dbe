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


def sales_by(lines: DataFrame, *keys: str) -> DataFrame:
    """SalesMeasures per year and `keys`."""
    lines, grain = lines.withColumnRenamed("order_year", "year"), ["year", *keys]
    sums = lines.groupBy(*grain).agg(
        F.sum("order_quantity").alias("units"),
        F.coalesce(F.sum("revenue"), F.lit(0)).alias("revenue"),
        F.coalesce(F.sum("profit"), F.lit(0)).alias("profit"),
    )
    return sums.join(orders_by(lines, grain), grain)


def orders_by(lines: DataFrame, grain: list[str]) -> DataFrame:
    """Distinct orders. Those with an `order_id` are counted by it, which is several times faster than by text."""
    numbered = partial_counts(lines.where(F.col("order_id").isNotNull()), grain, F.col("order_id"))
    others = lines.where(F.col("order_id").isNull()).select(*grain, "order_number").distinct()
    counts = numbered.union(others.select(*grain, F.lit(1)))
    return counts.groupBy(*grain).agg(F.sum(MEMBERS).alias("orders"))


def distinct_by(lines: DataFrame, grain: list[str], column: str, name: str) -> DataFrame:
    """The exact number of distinct values in a column of whole numbers."""
    return partial_counts(lines, grain, F.col(column)).groupBy(*grain).agg(F.sum(MEMBERS).alias(name))


def sales_and_returns_by(lines: DataFrame, returns: DataFrame, *keys: str) -> DataFrame:
    """SalesAndReturnMeasures per year and `keys`, also where there are returns and no sales."""
    returned = returns.groupBy(F.year("return_date").alias("year"), *keys).agg(
        F.sum("return_quantity").alias("returned_units"), F.sum("return_value").alias("return_value")
    )
    both = sales_by(lines, *keys).join(returned, ["year", *keys], "full")
    amounts = "orders", "units", "revenue", "profit", "returned_units", "return_value"
    rate = ratio("returned_units", "units")
    return both.withColumns({name: F.coalesce(name, F.lit(0)) for name in amounts}).withColumn("return_rate", rate)
