import pandera.pyspark as pa
import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.assets.silver._questions import repeated_sales, revenue, unpriced_sales
from adventureworks_assets.assets.table import silver_table
from adventureworks_assets.quality.vocabulary import (
    ADDED,
    BUSINESS_DATES,
    IGNORE_CASE,
    OPTIONAL,
    QUANTITIES,
    Date,
    Int,
    Long,
    Text,
    Timestamp,
)


class Sales(pa.DataFrameModel):
    """One row per order line."""

    order_date: Date = pa.Field(in_range=BUSINESS_DATES, description="The day of the order.")
    stock_date: Date = pa.Field(
        nullable=True, in_range=BUSINESS_DATES, metadata=OPTIONAL, description="The day it was stocked."
    )
    order_number: Text = pa.Field(metadata=IGNORE_CASE, description="The order, such as SO45080.")
    product_key: Int = pa.Field(ge=0, description="The product.")
    customer_key: Int = pa.Field(ge=0, description="The customer.")
    territory_key: Int = pa.Field(ge=0, description="The territory.")
    order_line_item: Int = pa.Field(gt=0, description="The line's number within its order.")
    order_quantity: Int = pa.Field(in_range=QUANTITIES, description="Units ordered.")
    order_year: Int = pa.Field(metadata=ADDED, description="The order date's year; the partition.")
    stock_timestamp: Timestamp = pa.Field(nullable=True, metadata=ADDED, description="The stock date at 00:00 UTC.")
    order_code: Text = pa.Field(metadata=ADDED, description="The order number with S as T.")
    line_item_times_quantity: Long = pa.Field(metadata=ADDED, description="Line number times quantity.")

    class Config:
        unique = ["order_number", "order_line_item"]


@silver_table(
    Sales,
    name_hint="sales",
    by_year=("order_date", "order_year"),
    row_by_row=True,
    worth=revenue,
    asks={"unpriced_sales": unpriced_sales, "repeated_sales": repeated_sales},
)
def sales(rows: DataFrame) -> DataFrame:
    return rows.withColumns(
        {
            "order_year": F.year("order_date"),
            "stock_timestamp": F.timestamp_seconds(F.unix_date("stock_date").cast("long") * 86_400),
            "order_code": F.replace("order_number", F.lit("S"), F.lit("T")),
            "line_item_times_quantity": F.col("order_line_item").cast("long") * F.col("order_quantity"),
        }
    )
