import pandera.pyspark as pa
import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.assets._prices import priced, units_by_day
from adventureworks_assets.assets.gold._members import linked, with_known_product
from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.vocabulary import Date, Int, Long, Money, Text, made_from, refers_to

QUANTITY, PRICE, COST = "sales.order_quantity", "dim_product_history.product_price", "dim_product_history.product_cost"


class FactSales(pa.DataFrameModel):
    """One row per order line."""

    order_number: Text = pa.Field(description="The order.")
    order_line_item: Int = pa.Field(gt=0, description="The line's number within its order.")
    order_date: Date = pa.Field(description="The day of the order.")
    stock_date: Date = pa.Field(nullable=True, description="The day it was stocked.")
    order_year: Int = pa.Field(description="The order date's year; the partition.")
    product_key: Int = pa.Field(metadata=refers_to("dim_product"), description="The product, or -1.")
    customer_key: Int = pa.Field(metadata=refers_to("dim_customer"), description="The customer, or -1.")
    territory_key: Int = pa.Field(metadata=refers_to("dim_territory"), description="The territory, or -1.")
    order_quantity: Int = pa.Field(gt=0, description="Units ordered.")
    revenue: Money = pa.Field(
        nullable=True,
        ge=0,
        metadata=made_from(QUANTITY, PRICE),
        description="Quantity times the price of that day; null for an unknown product. Returns are not netted off.",
    )
    cost: Money = pa.Field(
        nullable=True, ge=0, metadata=made_from(QUANTITY, COST), description="Quantity times the cost of that day."
    )
    profit: Money = pa.Field(nullable=True, metadata=made_from(QUANTITY, PRICE, COST), description="Revenue less cost.")
    order_id: Long = pa.Field(
        nullable=True,
        metadata=made_from("sales.order_number"),
        description="45080 for order SO45080; null for an order number of any other form.",
    )

    class Config:
        unique = ["order_number", "order_line_item"]


def totals_by_product(sales: DataFrame, dim_product_history: DataFrame, **_: DataFrame) -> DataFrame:
    """The same totals by another road: silver's units per product and day, then priced."""
    return priced(units_by_day(sales), dim_product_history, "order_date").selectExpr(
        "sum(lines) as rows",
        "sum(units) as order_quantity",
        "sum(units * product_price) as revenue",
        "sum(units * product_cost) as cost",
        "sum(units * product_price) - sum(units * product_cost) as profit",
    )


@gold_table(
    FactSales,
    by_year="order_year",
    expected_totals=totals_by_product,
    incremental_by="order_number",
    looks_up={"dim_customer": [], "dim_territory": []},
    reports="revenue",
)
def fact_sales(
    sales: DataFrame, dim_product_history: DataFrame, dim_customer: DataFrame, dim_territory: DataFrame
) -> DataFrame:
    lines = with_known_product(priced(sales, dim_product_history, "order_date"))
    lines = linked(linked(lines, dim_customer, "customer_key"), dim_territory, "territory_key")
    quantity, price, cost = F.col("order_quantity"), F.col("product_price"), F.col("product_cost")
    # Only where a digit from 1 to 9 follows SO, so that SO007 and SO7 stay two orders.
    plain = (F.col("order_number") >= "SO1") & (F.col("order_number") < "SO:")
    return lines.select(
        "order_number",
        "order_line_item",
        "order_date",
        "stock_date",
        "order_year",
        "product_key",
        "customer_key",
        "territory_key",
        "order_quantity",
        (quantity * price).alias("revenue"),
        (quantity * cost).alias("cost"),
        (quantity * (price - cost)).alias("profit"),
        F.when(plain, F.expr("try_cast(substring(order_number, 3) as bigint)")).alias("order_id"),
    )
