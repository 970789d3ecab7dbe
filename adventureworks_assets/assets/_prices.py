"""Valuing facts at the price of their own day."""

import pyspark.sql.functions as F
from pyspark.sql import DataFrame


def priced(facts: DataFrame, versions: DataFrame, day: str) -> DataFrame:
    """Adds `product_price` and `product_cost`, which are null for a product that was never delivered."""
    prices = versions.select(
        F.col("product_key").alias("priced"), "valid_from", "valid_to", "product_price", "product_cost"
    )
    holds = (F.col(day) >= F.col("valid_from")) & (F.col("valid_to").isNull() | (F.col(day) < F.col("valid_to")))
    return facts.join(prices, (F.col("product_key") == F.col("priced")) & holds, "left").drop(
        "priced", "valid_from", "valid_to"
    )


def units_by_day(sales: DataFrame) -> DataFrame:
    return sales.groupBy("product_key", "order_date").agg(
        F.count(F.lit(1)).alias("lines"), F.sum("order_quantity").alias("units")
    )
