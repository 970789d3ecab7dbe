import pandera.pyspark as pa
from pyspark.sql import DataFrame

from adventureworks_assets.assets.gold._measures import RolledUpMeasures, once_each, rolled_up
from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.vocabulary import Int, Text


class ProductPerformance(RolledUpMeasures):
    """One row per year and product with sales or returns."""

    product_key: Int = pa.Field(description="The product.")
    product_name: Text = pa.Field(description="Its name.")
    subcategory_name: Text = pa.Field(description="Its subcategory.")
    category_name: Text = pa.Field(description="Its category.")

    class Config:
        unique = ["year", "product_key"]


@gold_table(ProductPerformance, by_year="year", mart=True)
def product_performance(sales_cube: DataFrame, irregular_lines: DataFrame, dim_product: DataFrame) -> DataFrame:
    orders = once_each(sales_cube, irregular_lines, "product_key", "month_start", "territory_key")
    names = dim_product.select("product_key", "product_name", "subcategory_name", "category_name")
    return rolled_up(sales_cube, orders, "product_key").join(names, "product_key")
