"""Which of the rows that share a key counts. Windows are costly, so only such rows come here."""

import pyspark.sql.functions as F
from pyspark.sql import DataFrame, Window

from adventureworks_assets.sources.reading.layout import DELIVERY, LINE, YEAR

FATE, WINNER, WINNER_YEAR = "_fate", "_winner", "_winner_year"
LOADED, DUPLICATE, SUPERSEDED, QUARANTINED = "loaded", "duplicate", "superseded", "quarantined"


def with_fates(rows: DataFrame, key: list[str], columns: list[str]) -> DataFrame:
    """In a file a key's first row stands; of those, the latest delivery's is loaded."""
    first = F.row_number().over(Window.partitionBy(DELIVERY, *key).orderBy(LINE)) == 1
    copy = F.row_number().over(Window.partitionBy(DELIVERY, *columns).orderBy(LINE)) > 1
    placed = rows.withColumns({"_first": first, "_copy": copy})
    standing, of_key = F.when(F.col("_first"), F.col(DELIVERY)), Window.partitionBy(*key)
    ranked = placed.withColumns(
        {WINNER: F.max(DELIVERY).over(of_key), "_latest_alike": F.max(standing).over(Window.partitionBy(*columns))}
    )
    fate = (
        F.when(F.col("_copy"), DUPLICATE)
        .when(~F.col("_first"), QUARANTINED)
        .when(F.col(DELIVERY) == F.col(WINNER), LOADED)
        .when(F.col("_latest_alike") == F.col(WINNER), DUPLICATE)
        .otherwise(SUPERSEDED)
    )
    winner_year = F.max(F.when(F.col(FATE) == LOADED, F.col(YEAR))).over(of_key)
    return ranked.withColumn(FATE, fate).withColumn(WINNER_YEAR, winner_year).drop("_first", "_copy", "_latest_alike")
