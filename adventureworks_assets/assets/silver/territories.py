import pandera.pyspark as pa
from pyspark.sql import DataFrame

from adventureworks_assets.assets.table import silver_table
from adventureworks_assets.quality.vocabulary import Int, Text, also_called


class Territories(pa.DataFrameModel):
    """One row per sales territory."""

    sales_territory_key: Int = pa.Field(
        ge=0, metadata=also_called("territory_key"), description="The territory's number."
    )
    region: Text = pa.Field(description="Its name.")
    country: Text = pa.Field(description="Its country.")
    continent: Text = pa.Field(description="Its continent.")

    class Config:
        unique = ["sales_territory_key"]


@silver_table(Territories, name_hint="territor")
def territories(rows: DataFrame) -> DataFrame:
    return rows
