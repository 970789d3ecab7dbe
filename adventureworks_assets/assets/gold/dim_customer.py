from pyspark.sql import DataFrame

from adventureworks_assets.assets.gold._members import latest
from adventureworks_assets.assets.gold.dim_customer_history import Customer
from adventureworks_assets.assets.table import gold_table


class DimCustomer(Customer):
    """One row per customer ever delivered, with its latest values, and one for the unknown customer."""


@gold_table(DimCustomer)
def dim_customer(dim_customer_history: DataFrame) -> DataFrame:
    return latest(dim_customer_history)
