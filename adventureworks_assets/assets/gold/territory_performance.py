import pandera.pyspark as pa
from pyspark.sql import DataFrame

from adventureworks_assets.assets.gold._measures import SalesAndReturnMeasures, sales_and_returns_by
from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.vocabulary import Int, Text


class TerritoryPerformance(SalesAndReturnMeasures):
    """One row per year and territory with sales or returns."""

    territory_key: Int = pa.Field(description="The territory.")
    region: Text = pa.Field(description="Its name.")
    country: Text = pa.Field(description="Its country.")
    continent: Text = pa.Field(description="Its continent.")

    class Config:
        unique = ["year", "territory_key"]


@gold_table(TerritoryPerformance, by_year="year", mart=True, incremental_by="order_number")
def territory_performance(
    fact_sales: DataFrame, irregular_lines: DataFrame, fact_returns: DataFrame, dim_territory: DataFrame
) -> DataFrame:
    return sales_and_returns_by(fact_sales, irregular_lines, fact_returns, "territory_key").join(
        dim_territory, "territory_key"
    )
