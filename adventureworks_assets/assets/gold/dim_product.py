from pyspark.sql import DataFrame

from adventureworks_assets.assets.gold._members import latest
from adventureworks_assets.assets.gold.dim_product_history import Product
from adventureworks_assets.assets.table import gold_table


class DimProduct(Product):
    """One row per product ever delivered, with its latest values, and one for the unknown product."""


@gold_table(DimProduct)
def dim_product(dim_product_history: DataFrame) -> DataFrame:
    return latest(dim_product_history)
