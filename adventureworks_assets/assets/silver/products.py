import pandera.pyspark as pa
import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.assets.silver._questions import restated_sales
from adventureworks_assets.assets.table import silver_table
from adventureworks_assets.quality.vocabulary import ADDED, OPTIONAL, Int, Money, Text, null_if

PRICES = {"min_value": 0, "max_value": 10_000_000}
OPTIONAL_TEXT = OPTIONAL | null_if("0", "NA", "N/A", "NULL")


class Products(pa.DataFrameModel):
    """One row per product."""

    product_key: Int = pa.Field(ge=0, description="The product's number.")
    product_subcategory_key: Int = pa.Field(nullable=True, ge=0, description="Its subcategory.")
    product_sku: Text = pa.Field(nullable=True, metadata=OPTIONAL, description="Stock-keeping unit.")
    product_name: Text = pa.Field(description="Its name.")
    model_name: Text = pa.Field(nullable=True, metadata=OPTIONAL, description="The model that it is a variant of.")
    product_description: Text = pa.Field(nullable=True, metadata=OPTIONAL_TEXT, description="Catalogue text.")
    product_color: Text = pa.Field(nullable=True, metadata=OPTIONAL_TEXT, description="Colour.")
    product_size: Text = pa.Field(nullable=True, metadata=OPTIONAL_TEXT, description="Frame or clothing size.")
    product_style: Text = pa.Field(nullable=True, metadata=OPTIONAL_TEXT, description="M, W or U for unisex.")
    product_cost: Money = pa.Field(in_range=PRICES, description="What one unit costs us.")
    product_price: Money = pa.Field(in_range=PRICES, description="List price of one unit.")
    sku_prefix: Text = pa.Field(nullable=True, metadata=ADDED, description="The SKU before its first hyphen.")
    name_prefix: Text = pa.Field(metadata=ADDED, description="The name's first word.")

    class Config:
        unique = ["product_key"]


@silver_table(Products, name_hint="product", history=True, asks={"undated_price": restated_sales})
def products(rows: DataFrame) -> DataFrame:
    return rows.withColumns(
        {
            "sku_prefix": F.substring_index("product_sku", "-", 1),
            "name_prefix": F.substring_index("product_name", " ", 1),
        }
    )
