import pandera.pyspark as pa
from pyspark.sql import DataFrame

from adventureworks_assets.assets.gold._baskets import Baskets
from adventureworks_assets.assets.gold._measures import RolledUpMeasures, by_month, rolled_up
from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.vocabulary import Int, Text


class CategoryPerformance(RolledUpMeasures):
    """One row per year and category. An order counts in each category that it has a line in."""

    product_category_key: Int = pa.Field(description="The category.")
    category_name: Text = pa.Field(description="Its name.")

    class Config:
        unique = ["year", "product_category_key"]


@gold_table(CategoryPerformance, by_year="year", mart=True)
def category_performance(
    sales_cube: DataFrame, order_baskets: DataFrame, irregular_lines: DataFrame, dim_product: DataFrame
) -> DataFrame:
    baskets, category = Baskets(dim_product), ["product_category_key", "category_name"]
    orders = baskets.orders(order_baskets, by_month(irregular_lines), ["year"], baskets.products.groupBy(*category))
    return rolled_up(sales_cube.join(dim_product.select("product_key", *category), "product_key"), [orders], *category)
