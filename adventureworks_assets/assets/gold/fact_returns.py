import pandera.pyspark as pa
import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.assets._prices import priced
from adventureworks_assets.assets.gold._members import linked, with_known_product
from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.vocabulary import Date, Int, Money, made_from, refers_to, sum_of


class FactReturns(pa.DataFrameModel):
    """One row per day, territory and product with returns."""

    return_date: Date = pa.Field(description="The day of the return.")
    territory_key: Int = pa.Field(metadata=refers_to("dim_territory"), description="The territory, or -1.")
    product_key: Int = pa.Field(metadata=refers_to("dim_product"), description="The product, or -1.")
    return_quantity: Int = pa.Field(gt=0, metadata=sum_of("returns.return_quantity"), description="Units returned.")
    return_value: Money = pa.Field(
        nullable=True,
        ge=0,
        metadata=made_from("returns.return_quantity", "dim_product_history.product_price"),
        description="Units times the price of that day; null for an unknown product.",
    )

    class Config:
        unique = ["return_date", "territory_key", "product_key"]


@gold_table(FactReturns, dated_by="return_date")
def fact_returns(returns: DataFrame, dim_product_history: DataFrame, dim_territory: DataFrame) -> DataFrame:
    lines = linked(
        with_known_product(priced(returns, dim_product_history, "return_date")), dim_territory, "territory_key"
    )
    # Grouped, because two unknown products of one day both become -1.
    return lines.groupBy("return_date", "territory_key", "product_key").agg(
        F.sum("return_quantity").alias("return_quantity"),
        F.sum(F.col("return_quantity") * F.col("product_price")).alias("return_value"),
    )
