import pandera.pyspark as pa
from pyspark.sql import DataFrame

from adventureworks_assets.assets.gold._members import with_unknown_member
from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.vocabulary import UNKNOWN_KEY, Int, Text, made_from


class DimTerritory(pa.DataFrameModel):
    """One row per sales territory, and one for the unknown territory."""

    territory_key: Int = pa.Field(
        ge=UNKNOWN_KEY,
        metadata=made_from("territories.sales_territory_key"),
        description="The territory's number; -1 for unknown.",
    )
    region: Text = pa.Field(description="Its name.")
    country: Text = pa.Field(description="Its country.")
    continent: Text = pa.Field(description="Its continent.")

    class Config:
        unique = ["territory_key"]


@gold_table(DimTerritory)
def dim_territory(territories: DataFrame) -> DataFrame:
    renamed = territories.withColumnRenamed("sales_territory_key", "territory_key")
    return with_unknown_member(renamed, "territory_key", "region", "country", "continent")
