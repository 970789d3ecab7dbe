import pandera.pyspark as pa
import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.assets.gold._members import IS_ACTIVE, UNKNOWN, Version, with_unknown_member
from adventureworks_assets.assets.silver.customers import Customers
from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.vocabulary import PERSONAL, UNKNOWN_KEY, Boolean, Int, Text, made_from


class Customer(Customers):
    customer_key: Int = pa.Field(ge=UNKNOWN_KEY, description="The customer's number; -1 for unknown.")
    income_level: Text = pa.Field(
        isin=["Low", "Average", "High", "Very High", UNKNOWN],
        metadata=made_from("customers_history.annual_income") | PERSONAL,
        description="Low; Average from 50,000; High from 100,000; Very High from 150,000.",
    )
    is_active: Boolean = pa.Field(description=IS_ACTIVE)


class DimCustomerHistory(Version, Customer):
    """One row per customer and span of days in which its values held, and one for the unknown customer."""

    class Config:
        unique = ["customer_key", "valid_from"]


@gold_table(DimCustomerHistory)
def dim_customer_history(customers_history: DataFrame) -> DataFrame:
    income = F.col("annual_income")
    level = (
        F.when(income >= 150_000, "Very High")
        .when(income >= 100_000, "High")
        .when(income >= 50_000, "Average")
        .when(income.isNotNull(), "Low")
        .otherwise(UNKNOWN)
    )
    return with_unknown_member(customers_history, "customer_key", "full_name").withColumn("income_level", level)
