"""Price changes that wait for a person before they move sales figures."""

from collections.abc import Iterator

import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.digest import digest
from adventureworks_assets.phrases import counted
from adventureworks_assets.quality.checks import Hold
from adventureworks_assets.quality.vocabulary import UNKNOWN_KEY

_SHOWN = 5


def review_prices(published: DataFrame, sales: DataFrame, dim_product: DataFrame, **_: DataFrame) -> Iterator[Hold]:
    prices = dim_product.select("product_key", "product_price", "product_cost")
    yield from _restatement(published, prices)
    unpriced = sales.groupBy("product_key").count().join(prices, "product_key", "left_anti")
    for product, lines in unpriced.orderBy("product_key").collect():
        message = f"product {product} has no price, so its {counted(lines, 'order line')} would count without revenue"
        yield Hold("no price", str(product), message)


def _restatement(published: DataFrame, prices: DataFrame) -> Iterator[Hold]:
    sold = (
        published.where(F.col("product_key") != UNKNOWN_KEY)
        .groupBy("product_key")
        .agg(F.sum("order_quantity").alias("units"), F.sum("revenue").alias("revenue"), F.sum("cost").alias("cost"))
    )
    moves = sold.join(prices, "product_key", "left").selectExpr(
        "product_key",
        "coalesce(units * product_price, 0) - revenue as revenue",
        "coalesce(units * product_cost, 0) - cost as cost",
    )
    if moved := moves.where("revenue != 0 or cost != 0").orderBy("product_key").collect():
        products = ", ".join(str(row.product_key) for row in moved[:_SHOWN]) + ", ..." * (len(moved) > _SHOWN)
        revenue, cost = sum(row.revenue for row in moved), sum(row.cost for row in moved)
        yield Hold(
            "restatement",
            digest(moved),
            f"a new price or cost for {counted(len(moved), 'product')} ({products}) would restate published sales: "
            f"revenue by {revenue:+,.2f} and profit by {revenue - cost:+,.2f}",
        )
