import pandera.pyspark as pa
from pyspark.sql import DataFrame

from adventureworks_assets.assets.gold._measures import SalesAndReturnMeasures, sales_and_returns_by
from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.vocabulary import Int, Text


class CategoryPerformance(SalesAndReturnMeasures):
    """One row per year and category. An order counts in each category that it has a line in."""

    product_category_key: Int = pa.Field(description="The category.")
    category_name: Text = pa.Field(description="Its name.")

    class Config:
        unique = ["year", "product_category_key"]


@gold_table(CategoryPerformance, by_year="year", mart=True, incremental_by="order_number")
def category_performance(fact_sales: DataFrame, fact_returns: DataFrame, dim_product: DataFrame) -> DataFrame:
    categories = dim_product.select("product_key", "product_category_key")
    lines, returns = fact_sales.join(categories, "product_key"), fact_returns.join(categories, "product_key")
    names = dim_product.select("product_category_key", "category_name").distinct()
    # Any order can have several lines in one category.
    return sales_and_returns_by(lines, lines, returns, "product_category_key").join(names, "product_category_key")
