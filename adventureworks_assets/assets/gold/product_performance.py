import pandera.pyspark as pa
from pyspark.sql import DataFrame

from adventureworks_assets.assets.gold._measures import SalesAndReturnMeasures, sales_and_returns_by
from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.vocabulary import Int, Text


class ProductPerformance(SalesAndReturnMeasures):
    """One row per year and product with sales or returns."""

    product_key: Int = pa.Field(description="The product.")
    product_name: Text = pa.Field(description="Its name.")
    subcategory_name: Text = pa.Field(description="Its subcategory.")
    category_name: Text = pa.Field(description="Its category.")

    class Config:
        unique = ["year", "product_key"]


@gold_table(ProductPerformance, by_year="year", mart=True, incremental_by="order_number")
def product_performance(
    fact_sales: DataFrame, irregular_lines: DataFrame, fact_returns: DataFrame, dim_product: DataFrame
) -> DataFrame:
    names = dim_product.select("product_key", "product_name", "subcategory_name", "category_name")
    return sales_and_returns_by(fact_sales, irregular_lines, fact_returns, "product_key").join(names, "product_key")
