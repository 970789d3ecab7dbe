import pandera.pyspark as pa
from pyspark.sql import DataFrame

from adventureworks_assets.assets.table import silver_table
from adventureworks_assets.quality.vocabulary import Int, Text


class ProductSubcategories(pa.DataFrameModel):
    """One row per product subcategory."""

    product_subcategory_key: Int = pa.Field(ge=0, description="The subcategory's number.")
    subcategory_name: Text = pa.Field(description="Its name, such as Road Bikes.")
    product_category_key: Int = pa.Field(ge=0, description="The category that it belongs to.")

    class Config:
        unique = ["product_subcategory_key"]


@silver_table(ProductSubcategories, name_hint=r"(product\W?_?)?sub\W?_?categor")
def product_subcategories(rows: DataFrame) -> DataFrame:
    return rows
