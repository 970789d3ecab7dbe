"""The measures that all marts share."""

import pandera.pyspark as pa
import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.lake.engine import union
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

Amounts = tuple[DataFrame, list[str]]
"""A frame, and its columns that are to be added up."""
_ORDERS, _SOLD, _RETURNED = ["orders"], ["units", "revenue", "profit"], ["returned_units", "return_value"]
_MONEY = "revenue", "profit", "return_value"
_RATE = "Units returned per unit sold; null where none were sold."


class SalesMeasures(pa.DataFrameModel):
    year: Int = pa.Field(metadata=made_from("fact_sales.order_year"), description="The year; the partition.")
    orders: Long = pa.Field(
        ge=0,
        metadata=ADDS_UP | made_from("fact_sales.order_number"),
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
    return_rate: Rate = pa.Field(nullable=True, ge=0, metadata=ratio_of("returned_units", "units"), description=_RATE)


class RolledUpMeasures(pa.DataFrameModel):
    """The same measures, of a mart that adds up the cube."""

    year: Int = pa.Field(description="The year; the partition.")
    orders: Long = pa.Field(ge=0, description="Distinct orders.")
    units: Long = pa.Field(ge=0, metadata=sum_of("sales_cube.units"), description="Units sold.")
    revenue: MoneyTotal = pa.Field(ge=0, metadata=sum_of("sales_cube.revenue"), description="Revenue.")
    profit: MoneyTotal = pa.Field(metadata=sum_of("sales_cube.profit"), description="Profit.")
    returned_units: Long = pa.Field(ge=0, metadata=sum_of("sales_cube.returned_units"), description="Units returned.")
    return_value: MoneyTotal = pa.Field(
        ge=0, metadata=sum_of("sales_cube.return_value"), description="Their value at the price of their day."
    )
    return_rate: Rate = pa.Field(nullable=True, ge=0, description=_RATE)


def by_month(lines: DataFrame) -> DataFrame:
    """With the marts' names for a line's year and month."""
    return lines.withColumns({"year": F.col("order_year"), "month_start": F.trunc("order_date", "month")})


def each_order(irregular: DataFrame, *keys: str) -> DataFrame:
    """A row with 1 in `orders` for each order, year and `keys`."""
    return by_month(irregular).groupBy("year", *keys, "order_number").agg(F.lit(1).alias("orders")).drop("order_number")


def once_each(finer: DataFrame, irregular: DataFrame, key: str, *finer_keys: str) -> list[DataFrame]:
    """Frames whose orders add up by `key`, from a mart that counts an irregular order under each of `finer_keys`."""
    repeated = each_order(irregular, key, *finer_keys).withColumn("orders", F.lit(-1))
    return [finer, repeated, each_order(irregular, key)]


def sales_by(lines: DataFrame, irregular: DataFrame, *keys: str) -> DataFrame:
    """SalesMeasures per year and `keys`. `irregular` holds the lines of the orders that need a distinct count."""
    return _added_up(keys, *_sales(lines, irregular, keys))


def sales_and_returns_by(lines: DataFrame, irregular: DataFrame, returns: DataFrame, *keys: str) -> DataFrame:
    """SalesAndReturnMeasures per year and `keys`, also where there are returns and no sales."""
    returned = returns.withColumns({"year": F.year("return_date"), "returned_units": F.col("return_quantity")})
    return _with_rate(_added_up(keys, *_sales(lines, irregular, keys), (returned, _RETURNED)))


def rolled_up(sales_cube: DataFrame, orders: list[DataFrame], *keys: str) -> DataFrame:
    """RolledUpMeasures per year and `keys`. The cube's orders do not add up, so they come from the other frames."""
    return _with_rate(_added_up(keys, (sales_cube, _SOLD + _RETURNED), *((part, _ORDERS) for part in orders)))


def _sales(lines: DataFrame, irregular: DataFrame, keys: tuple[str, ...]) -> list[Amounts]:
    year = F.col("order_year").alias("year")
    # Any other order has just one such line in each group that it is in.
    once = F.count(F.lit(1)) if "product_key" in keys else F.count_if(F.col("order_line_item") == 1)
    sums = lines.groupBy(year, *keys).agg(
        once.alias("orders"),
        F.sum("order_quantity").alias("units"),
        F.sum("revenue").alias("revenue"),
        F.sum("profit").alias("profit"),
    )
    corrections = irregular.groupBy(year, *keys, "order_number").agg((1 - once).alias("orders"))
    return [(sums, _ORDERS + _SOLD), (corrections, _ORDERS)]


def _added_up(keys: tuple[str, ...], *parts: Amounts) -> DataFrame:
    names = list(dict.fromkeys(name for _, own in parts for name in own))
    # Typed, because Sail gives a union the types of its first part.
    zeros = {name: F.lit(0).cast("decimal(28, 4)" if name in _MONEY else "long").alias(name) for name in names}
    rows = union(
        frame.select("year", *keys, *[name if name in own else zeros[name] for name in names]) for frame, own in parts
    )
    return rows.groupBy("year", *keys).agg(*[F.coalesce(F.sum(name), F.lit(0)).alias(name) for name in names])


def _with_rate(measures: DataFrame) -> DataFrame:
    return measures.withColumn("return_rate", ratio("returned_units", "units"))
