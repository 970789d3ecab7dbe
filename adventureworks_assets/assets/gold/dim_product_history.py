import pandera.pyspark as pa
import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.assets.gold._members import IS_ACTIVE, UNKNOWN, Version, with_unknown_member
from adventureworks_assets.assets.silver.products import Products
from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.vocabulary import UNKNOWN_KEY, Boolean, Int, Money, Text, refers_to


class Product(Products):
    product_key: Int = pa.Field(ge=UNKNOWN_KEY, description="The product's number; -1 for unknown.")
    product_cost: Money = pa.Field(nullable=True, ge=0, description="What one unit costs us.")
    product_price: Money = pa.Field(nullable=True, ge=0, description="List price of one unit.")
    subcategory_name: Text = pa.Field(description="Its subcategory, or Unknown.")
    product_category_key: Int = pa.Field(
        metadata=refers_to("product_categories"), description="Its category's number; -1 for unknown."
    )
    category_name: Text = pa.Field(description="Its category, or Unknown.")
    is_active: Boolean = pa.Field(description=IS_ACTIVE)


class DimProductHistory(Version, Product):
    """One row per product and span of days in which its values held, and one for the unknown product."""

    class Config:
        unique = ["product_key", "valid_from"]


@gold_table(DimProductHistory)
def dim_product_history(
    products_history: DataFrame, product_subcategories: DataFrame, product_categories: DataFrame
) -> DataFrame:
    labels = "product_sku", "product_name", "sku_prefix", "name_prefix"
    return (
        with_unknown_member(products_history, "product_key", *labels)
        .join(product_subcategories, "product_subcategory_key", "left")
        .join(product_categories, "product_category_key", "left")
        .withColumns(
            {
                "subcategory_name": F.coalesce("subcategory_name", F.lit(UNKNOWN)),
                "product_category_key": F.when(F.col("category_name").isNull(), UNKNOWN_KEY).otherwise(
                    F.col("product_category_key")
                ),
                "category_name": F.coalesce("category_name", F.lit(UNKNOWN)),
            }
        )
    )
