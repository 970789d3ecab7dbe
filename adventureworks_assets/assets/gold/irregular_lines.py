import pandera.pyspark as pa
from pyspark.sql import DataFrame

from adventureworks_assets.assets.gold._baskets import order_keys
from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.vocabulary import Date, Int, Text


class IrregularLines(pa.DataFrameModel):
    """One row per line of an irregular order. The marts count every other order by one line, which is faster."""

    order_number: Text = pa.Field(description="The order, as far as it lies in this year.")
    order_line_item: Int = pa.Field(description="The line's number within its order.")
    order_year: Int = pa.Field(description="The order date's year; the partition.")
    order_date: Date = pa.Field(description="The day of the order.")
    product_key: Int = pa.Field(description="The product, or -1.")
    customer_key: Int = pa.Field(description="The customer, or -1.")
    territory_key: Int = pa.Field(description="The territory, or -1.")

    class Config:
        unique = ["order_number", "order_line_item"]


@gold_table(IrregularLines, by_year="order_year", incremental_by="order_number", shares_of=("order_baskets",))
def irregular_lines(fact_sales: DataFrame, order_baskets: DataFrame) -> DataFrame:
    orders = order_baskets.where("is_irregular").select("order_key")
    # There is usually none, which spares reading the facts.
    lines = fact_sales.limit(0) if orders.isEmpty() else orders.join(order_keys(fact_sales), "order_key")
    return lines.select(*IrregularLines.to_schema().columns)
