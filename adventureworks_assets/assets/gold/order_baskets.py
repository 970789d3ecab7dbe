import pandera.pyspark as pa
import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.assets.gold._baskets import Baskets, as_words, order_keys, rank_by, together
from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.vocabulary import ADDS_UP, Boolean, Date, Int, Long, Text, made_from

ORDER = made_from("fact_sales.order_number", "fact_sales.order_id")
MOST_PRODUCT_WORDS = 8
"""Past 512 products some share a bit. An order with two of those passes for irregular, which costs only time."""


class OrderBaskets(pa.DataFrameModel):
    """One row per month, territory and set of subcategories bought together, and one per irregular order.

    In its year, a regular order has a line 1, one day, customer and territory, and no product twice.
    """

    year: Int = pa.Field(metadata=made_from("fact_sales.order_year"), description="The year; the partition.")
    month_start: Date = pa.Field(metadata=made_from("fact_sales.order_date"), description="The first of the month.")
    territory_key: Int = pa.Field(description="The territory, or -1.")
    basket: Text = pa.Field(
        metadata=made_from("dim_product.subcategory_name"), description="The subcategories, as numbers of 64 bits."
    )
    is_irregular: Boolean = pa.Field(metadata=ORDER, description="Such an order is counted from irregular_lines.")
    order_key: Long = pa.Field(metadata=ORDER, description="Of an irregular order, its id or a hash; else 0.")
    orders: Long = pa.Field(gt=0, metadata=ADDS_UP | ORDER, description="Distinct orders.")

    class Config:
        unique = ["month_start", "territory_key", "basket", "is_irregular", "order_key"]


@gold_table(OrderBaskets, by_year="year", incremental_by="order_number")
def order_baskets(fact_sales: DataFrame, dim_product: DataFrame) -> DataFrame:
    """The one table that groups all lines by order, which costs more than any mart."""
    baskets = Baskets(dim_product)
    own = [f"products_{n}" for n in range(min(baskets.product_count // 64 + 1, MOST_PRODUCT_WORDS))]
    ranked = baskets.products.withColumn("place", rank_by("product_key") % (64 * len(own)))
    products = ranked.withColumns(as_words(F.col("place"), own)).select("product_key", *baskets.words, *own)
    # Both in one number, which saves two aggregates.
    where = F.shiftleft(F.col("customer_key").cast("long"), 32) + F.col("territory_key")
    lines = order_keys(fact_sales).join(products, "product_key").withColumn("where", where)
    orders = lines.groupBy("order_year", "order_key").agg(
        *[end(name).alias(f"{end.__name__}_{name}") for name in ("order_date", "where") for end in (F.min, F.max)],
        F.min("territory_key").alias("territory_key"),
        F.sum((F.col("order_line_item") == 1).cast("int")).alias("first_lines"),
        F.count(F.lit(1)).alias("lines"),
        *together([*baskets.words, *own]),
    )
    distinct_products = " + ".join(f"int(bit_count({word}))" for word in own)
    irregular = F.expr(
        f"first_lines != 1 or min_order_date != max_order_date or min_where != max_where or {distinct_products} < lines"
    )
    alike = orders.withColumn("is_irregular", irregular).groupBy(
        F.col("order_year").alias("year"),
        F.month("min_order_date").alias("month"),
        "territory_key",
        *baskets.words,
        "is_irregular",
        (F.col("order_key") * F.col("is_irregular").cast("long")).alias("own_key"),
    )
    return alike.count().select(
        "year",
        F.make_date("year", "month", F.lit(1)).alias("month_start"),
        "territory_key",
        baskets.text.alias("basket"),
        "is_irregular",
        F.col("own_key").alias("order_key"),
        F.col("count").alias("orders"),
    )
