"""Which of the rows that share a key counts. Windows are costly, so only such rows and bad ones come here."""

from collections.abc import Collection

import pyspark.sql.functions as F
from pyspark.sql import DataFrame, Window

from adventureworks_assets.lake import records
from adventureworks_assets.lake.records import DUPLICATE, LOADED, QUARANTINED, RESOLVED, SUPERSEDED
from adventureworks_assets.quality.contract import Contract
from adventureworks_assets.sources.reading.layout import DELETED, DELIVERY, LINE, YEAR

RANK, APPENDS = "_rank", "_appends"
"""Of a row's delivery: its place in the order, and whether every row of it counts."""
REASON, OUTCOME, WINNER, WINNER_YEAR = "_reason", "_outcome", "_winner", "_winner_year"
STANDS = "_stands"


def lacks(column: str) -> str:
    """The column that is true where a row's file had no such column."""
    return f"{column}__lacking"


def first_in_each_file(rows: DataFrame, contract: Contract) -> DataFrame:
    """Adds STANDS, for a key's first good row in a file, and the OUTCOME of the others."""
    key, columns = [c.name for c in contract.identity], [c.name for c in contract.source_columns]
    good, appends = F.col(REASON).isNull(), F.col(APPENDS)
    rows = rows.withColumn("_good", good)
    first = F.row_number().over(Window.partitionBy(DELIVERY, "_good", *key).orderBy(LINE)) == 1
    copy = F.row_number().over(Window.partitionBy(DELIVERY, "_good", DELETED, *columns).orderBy(LINE)) > 1
    placed = rows.withColumns({STANDS: good & (appends | first), "_copy": good & ~appends & copy})
    rival = good & ~F.col(STANDS) & ~F.col("_copy")
    reason = f"an earlier row of the file has the same {', '.join(key)} and other values"
    return placed.withColumns(
        {
            OUTCOME: F.when(F.col("_copy"), DUPLICATE).when(~F.col(STANDS), QUARANTINED),
            REASON: F.when(rival, reason).otherwise(F.col(REASON)),
        }
    ).drop("_good", "_copy")


def with_earlier_values(rows: DataFrame, contract: Contract, lacking: Collection[str]) -> DataFrame:
    """Fill each column that a row's file lacks from the last file before it that had the column and the key."""
    so_far = Window.partitionBy(*contract.key).orderBy(RANK)
    for column in sorted(lacking):
        gives = F.col(STANDS) & F.col(DELETED).isNull() & ~F.col(lacks(column))
        rows = rows.withColumn("_giver", F.max(F.when(gives, F.col(RANK))).over(so_far))
        earlier = F.max(F.when(gives, F.col(column))).over(Window.partitionBy(*contract.key, "_giver"))
        rows = rows.withColumn("_earlier", earlier)
        rows = rows.withColumn(column, F.when(F.col(lacks(column)), F.col("_earlier")).otherwise(F.col(column)))
    return rows.drop("_giver", "_earlier")


def between_files(rows: DataFrame, contract: Contract) -> DataFrame:
    """Completes OUTCOME: of the rows that stand, the latest delivery's is loaded, with those appended since."""
    rank, of_key = F.col(RANK), Window.partitionBy(*[column.name for column in contract.identity])
    alike = Window.partitionBy(*[column.name for column in contract.source_columns])
    contending = F.when(F.col(STANDS) & ~F.col(APPENDS), rank)
    ranked = rows.withColumns(
        {
            "_last": F.max(contending).over(of_key),
            "_last_deletion": F.max(F.when(F.col(STANDS) & F.col(DELETED), rank)).over(of_key),
            "_last_alike": F.max(contending).over(alike),
        }
    )
    outcome = (
        F.when(~F.col(STANDS), F.col(OUTCOME))
        .when(rank <= F.col("_last_deletion"), records.DELETED)
        .when(rank >= F.coalesce("_last", rank), LOADED)
        .when(F.col("_last_alike") == F.col("_last"), DUPLICATE)
        .otherwise(SUPERSEDED)
    )
    judged, loaded = ranked.withColumn(OUTCOME, outcome), F.col(OUTCOME) == LOADED
    winners = {WINNER: DELIVERY, WINNER_YEAR: YEAR, "_last_loaded": RANK}
    won = judged.withColumns({name: F.max(F.when(loaded, F.col(of))).over(of_key) for name, of in winners.items()})
    resolved = (F.col(OUTCOME) == QUARANTINED) & F.coalesce(F.col("_last_loaded") > rank, F.lit(False))
    return won.withColumn(RESOLVED, resolved).drop("_last", "_last_deletion", "_last_alike", "_last_loaded")
