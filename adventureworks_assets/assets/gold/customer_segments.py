import pandera.pyspark as pa
import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.assets.gold._customers import known, known_revenue
from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.vocabulary import Int, Long, MoneyTotal, Text, made_from

RECENT_DAYS, LOST_DAYS = 180, 365
_RECENT, _OFTEN, _MUCH = f"recency_days <= {RECENT_DAYS}", "orders * buyers > all_orders", "revenue * buyers > total"
_LATELY, _EARLIER = f"Bought in the last {RECENT_DAYS} days", f"Last bought {RECENT_DAYS + 1} to {LOST_DAYS} days ago"
SEGMENTS = {
    "Champions": (f"{_RECENT} and {_OFTEN} and {_MUCH}", f"{_LATELY}; orders and revenue above average"),
    "Big spenders": (f"{_RECENT} and {_MUCH}", f"{_LATELY}; only revenue above average"),
    "Loyal": (f"{_RECENT} and {_OFTEN}", f"{_LATELY}; only orders above average"),
    "Occasional": (_RECENT, f"{_LATELY}; neither above average"),
    "At risk": (f"recency_days <= {LOST_DAYS} and ({_OFTEN} or {_MUCH})", f"{_EARLIER}; either above average"),
    "Fading": (f"recency_days <= {LOST_DAYS}", f"{_EARLIER}; neither above average"),
    "Lost": ("true", f"Last bought more than {LOST_DAYS} days ago"),
}
"""Each segment's condition and its meaning. The first that fits counts."""


class CustomerSegments(pa.DataFrameModel):
    """One row per known customer who bought."""

    customer_key: Int = pa.Field(ge=0, description="The customer.")
    recency_days: Int = pa.Field(
        ge=0,
        metadata=made_from("customer_months.last_order_date"),
        description="Days from the customer's last order to the last sale in the data.",
    )
    orders: Long = pa.Field(gt=0, description="Distinct orders in all years.")
    revenue: MoneyTotal = pa.Field(ge=0, description="Revenue in all years.")
    segment: Text = pa.Field(
        isin=list(SEGMENTS),
        metadata=made_from("customer_months.last_order_date", "customer_summary.orders", "customer_summary.revenue"),
        description="By recency, and by orders and revenue against those of the average customer.",
    )

    class Config:
        unique = ["customer_key"]


@gold_table(CustomerSegments, mart=True, expected_totals=known_revenue)
def customer_segments(customer_months: DataFrame, customer_summary: DataFrame, split_orders: DataFrame) -> DataFrame:
    # The summary counts an order once in each of its years.
    years = split_orders.select("customer_key", "order_number", "year").distinct()
    repeats = years.groupBy("customer_key", "order_number").agg((1 - F.count(F.lit(1))).alias("orders"))
    buyers = (
        known(customer_summary.select("customer_key", "orders", "revenue"))
        .union(known(repeats).select("customer_key", "orders", F.lit(0)))
        .groupBy("customer_key")
        .agg(F.sum("orders").alias("orders"), F.sum("revenue").cast("decimal(28, 4)").alias("revenue"))
    )
    everyone = buyers.selectExpr(
        "cast(count(1) as int) as buyers", "sum(orders) as all_orders", "sum(revenue) as total"
    )
    last_orders = customer_months.groupBy("customer_key").agg(F.max("last_order_date").alias("last_order"))
    last_sale = customer_months.agg(F.max("last_order_date").alias("last_sale"))
    cases = " ".join(f"when {condition} then '{name}'" for name, (condition, _) in SEGMENTS.items())
    return (
        buyers.join(last_orders, "customer_key")
        .crossJoin(everyone.crossJoin(last_sale))
        .withColumn("recency_days", F.datediff("last_sale", "last_order"))
        .selectExpr("customer_key", "recency_days", "orders", "revenue", f"case {cases} end as segment")
    )
