import pandera.pyspark as pa
from pyspark.sql import DataFrame

from adventureworks_assets.assets.table import silver_table
from adventureworks_assets.quality.vocabulary import Int, Text


class ProductCategories(pa.DataFrameModel):
    """One row per product category."""

    product_category_key: Int = pa.Field(ge=0, description="The category's number.")
    category_name: Text = pa.Field(description="Its name, such as Bikes.")

    class Config:
        unique = ["product_category_key"]


@silver_table(ProductCategories, name_hint=r"(product\W?_?)?categor")
def product_categories(rows: DataFrame) -> DataFrame:
    return rows
