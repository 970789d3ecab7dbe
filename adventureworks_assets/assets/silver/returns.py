import pandera.pyspark as pa
from pyspark.sql import DataFrame

from adventureworks_assets.assets.silver._questions import return_value
from adventureworks_assets.assets.table import silver_table
from adventureworks_assets.quality.vocabulary import ADDS_UP, BUSINESS_DATES, QUANTITIES, Date, Int


class Returns(pa.DataFrameModel):
    """One row per day, territory and product with returns."""

    return_date: Date = pa.Field(in_range=BUSINESS_DATES, description="The day of the return.")
    territory_key: Int = pa.Field(ge=0, description="The territory.")
    product_key: Int = pa.Field(ge=0, description="The product.")
    return_quantity: Int = pa.Field(
        in_range=QUANTITIES, metadata=ADDS_UP, description="That day's total of units returned."
    )

    class Config:
        unique = ["return_date", "territory_key", "product_key"]


@silver_table(Returns, name_hint="return", optional=True, dated_by="return_date", row_by_row=True, worth=return_value)
def returns(rows: DataFrame) -> DataFrame:
    return rows
