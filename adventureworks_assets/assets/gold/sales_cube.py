import pandera.pyspark as pa
import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.assets.gold._measures import SalesAndReturnMeasures, sales_and_returns_by
from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.vocabulary import Date, Int, made_from


class SalesCube(SalesAndReturnMeasures):
    """One row per month, product and territory with sales or returns. Its orders do not add up across products."""

    month_start: Date = pa.Field(metadata=made_from("fact_sales.order_date"), description="The first of the month.")
    product_key: Int = pa.Field(description="The product, or -1.")
    territory_key: Int = pa.Field(description="The territory, or -1.")

    class Config:
        unique = ["month_start", "product_key", "territory_key"]


@gold_table(SalesCube, by_year="year", mart=True, incremental_by="order_number", adds=("fact_returns",))
def sales_cube(fact_sales: DataFrame, irregular_lines: DataFrame, fact_returns: DataFrame) -> DataFrame:
    lines = fact_sales.withColumn("month", F.month("order_date"))
    irregular = irregular_lines.withColumn("month", F.month("order_date"))
    returns = fact_returns.withColumn("month", F.month("return_date"))
    cells = sales_and_returns_by(lines, irregular, returns, "month", "product_key", "territory_key")
    return cells.withColumn("month_start", F.make_date("year", "month", F.lit(1))).drop("month")
