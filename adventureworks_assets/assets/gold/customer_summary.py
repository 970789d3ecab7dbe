import pandera.pyspark as pa
from pyspark.sql import DataFrame

from adventureworks_assets.assets.gold._measures import SalesMeasures, sales_by
from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.vocabulary import Int, Text

LABELS = "full_name", "income_level", "occupation"


class CustomerSummary(SalesMeasures):
    """One row per year and customer who bought in it."""

    customer_key: Int = pa.Field(description="The customer.")
    full_name: Text = pa.Field(description="The name, which several customers may share.")
    income_level: Text = pa.Field(description="The band of annual income.")
    occupation: Text = pa.Field(nullable=True, description="Kind of work.")

    class Config:
        unique = ["year", "customer_key"]


@gold_table(
    CustomerSummary, by_year="year", mart=True, incremental_by="order_number", looks_up={"dim_customer": LABELS}
)
def customer_summary(fact_sales: DataFrame, irregular_lines: DataFrame, dim_customer: DataFrame) -> DataFrame:
    names = dim_customer.select("customer_key", *LABELS)
    return sales_by(fact_sales, irregular_lines, "customer_key").join(names, "customer_key")
