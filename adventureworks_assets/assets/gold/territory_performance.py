import pandera.pyspark as pa
from pyspark.sql import DataFrame

from adventureworks_assets.assets.gold._baskets import regular
from adventureworks_assets.assets.gold._measures import RolledUpMeasures, each_order, rolled_up
from adventureworks_assets.assets.table import gold_table
from adventureworks_assets.quality.vocabulary import Int, Text


class TerritoryPerformance(RolledUpMeasures):
    """One row per year and territory with sales or returns."""

    territory_key: Int = pa.Field(description="The territory.")
    region: Text = pa.Field(description="Its name.")
    country: Text = pa.Field(description="Its country.")
    continent: Text = pa.Field(description="Its continent.")

    class Config:
        unique = ["year", "territory_key"]


@gold_table(TerritoryPerformance, by_year="year", mart=True)
def territory_performance(
    sales_cube: DataFrame, order_baskets: DataFrame, irregular_lines: DataFrame, dim_territory: DataFrame
) -> DataFrame:
    orders = [regular(order_baskets), each_order(irregular_lines, "territory_key")]
    return rolled_up(sales_cube, orders, "territory_key").join(dim_territory, "territory_key")
