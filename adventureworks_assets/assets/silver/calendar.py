import pandera.pyspark as pa
import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.assets.table import silver_table
from adventureworks_assets.quality.vocabulary import ADDED, BUSINESS_DATES, Date, Int


class Calendar(pa.DataFrameModel):
    """One row per day of the business calendar."""

    date: Date = pa.Field(in_range=BUSINESS_DATES, description="The day.")
    month: Int = pa.Field(metadata=ADDED, description="Its month, 1 to 12.")
    year: Int = pa.Field(metadata=ADDED, description="Its year.")

    class Config:
        unique = ["date"]


@silver_table(Calendar, name_hint=r"calend[ae]r|^(dim_?)?dates?\b", optional=True)
def calendar(rows: DataFrame) -> DataFrame:
    return rows.withColumns({"month": F.month("date"), "year": F.year("date")})
