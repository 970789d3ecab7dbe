"""Telling the fates of a silver table's rows apart, when some are bad or share a key."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.assets.table import Table
from adventureworks_assets.lake.ledger import Delivery
from adventureworks_assets.pipeline.run import Run
from adventureworks_assets.pipeline.scope import Scope
from adventureworks_assets.quality import precedence
from adventureworks_assets.quality.audit import EXAMPLES
from adventureworks_assets.quality.casting import REASON, ROW_TEXT, judged, typed
from adventureworks_assets.quality.contract import Contract
from adventureworks_assets.quality.findings import Hold
from adventureworks_assets.quality.precedence import FATE, LOADED, QUARANTINED, SUPERSEDED, WINNER, WINNER_YEAR
from adventureworks_assets.settings import variable
from adventureworks_assets.sources.reading.layout import DELIVERY, LINE, YEAR


@dataclass
class Sifted:
    loaded: DataFrame
    """Of all years, each row with its YEAR."""
    quarantined: DataFrame
    fates: Counter[tuple[int, str]] = field(default_factory=Counter)
    """Duplicate and superseded rows, by year."""
    overruled: list[str] = field(default_factory=list)
    in_two_years: list[str] = field(default_factory=list)
    disagreements: list[Hold] = field(default_factory=list)


def identity(contract: Contract) -> list[str]:
    """The key; without one, a row is known by all that it holds."""
    return contract.key or [column.name for column in contract.source_columns]


def key_columns(text: DataFrame, contract: Contract) -> DataFrame:
    return typed(text, [column for column in contract.source_columns if column.name in identity(contract)])


def sift(run: Run, table: Table, contract: Contract, text: DataFrame, scope: Scope) -> Sifted:
    """`text` holds all years: a key's other rows may stand in one that is not being built."""
    key, columns = identity(contract), [column.name for column in contract.source_columns]
    deliveries = {delivery.number: delivery for delivery in run.lake.ledger.current(table.name)}
    year_column, years = table.year_column and YEAR, run.settings.years
    outside = f"{table.dated_by} is outside the years from {variable('first_year')} ({years[0]}) to now"
    rows = judged(text, contract, [(~F.col(YEAR).between(years[0], years[-1]), outside)] if year_column else [])
    good, bad = rows.where(F.col(REASON).isNull()), rows.where(F.col(REASON).isNotNull())
    shared = run.engine.keep(precedence.shared_keys(key_columns(text, contract), key))
    loaded, set_aside = good, bad
    contested = None
    if not shared.isEmpty():
        contested = run.engine.keep(precedence.with_fates(precedence.with_keys(good, key, shared, True), key, columns))
        repeats = contested.where(F.col(FATE) == QUARANTINED).withColumn(
            REASON, F.lit(f"an earlier row of the file has the same {', '.join(key)} and other values")
        )
        winners = contested.where(F.col(FATE) == LOADED).select(*columns, YEAR)
        loaded = precedence.with_keys(good, key, shared, False).select(*columns, YEAR).union(winners)
        place = DELIVERY, LINE, YEAR, REASON, ROW_TEXT
        set_aside = bad.select(*place).union(repeats.select(*place))
    sifted = Sifted(
        loaded.select(*columns, YEAR),
        _as_quarantine(run, scope.inside(set_aside, year_column), deliveries),
    )
    if contested is not None:
        _account(sifted, contested, key, deliveries, lambda frame: scope.inside(frame, year_column))
    return sifted


def _as_quarantine(run: Run, rows: DataFrame, deliveries: dict[int, Delivery]) -> DataFrame:
    names = [(number, delivery.name) for number, delivery in deliveries.items()]
    files = run.engine.spark.createDataFrame(names, f"{DELIVERY} int, source_file string")
    return rows.join(files, DELIVERY).select(
        "source_file",
        F.col(LINE).alias("source_line"),
        F.col(REASON).alias("reason"),
        F.col(ROW_TEXT).alias("row_text"),
        F.col(DELIVERY).alias("delivery"),
        F.col(YEAR).alias("year"),
    )


def _account(
    sifted: Sifted,
    contested: DataFrame,
    key: list[str],
    deliveries: dict[int, Delivery],
    inside: Callable[[DataFrame], DataFrame],
) -> None:
    for year, fate, rows in inside(contested).groupBy(YEAR, FATE).count().collect():
        sifted.fates[year, fate] = rows
    label = F.concat_ws(" ", *[F.col(name).cast("string") for name in key])
    pairs = (
        contested.where(F.col(FATE) == SUPERSEDED)
        .groupBy(DELIVERY, WINNER, YEAR, WINNER_YEAR)
        .agg(F.count(F.lit(1)), F.min(label))
        .collect()
    )
    for loser, winner, year, winner_year, rows, example in sorted(pairs):
        earlier, later = deliveries[loser], deliveries[winner]
        sifted.overruled.append(f"{later.name} overrules {earlier.name} on {rows:,} keys, such as {example}")
        if year != winner_year:
            sifted.in_two_years.append(
                f"{rows:,} keys, such as {example}, stand in {year} in {earlier.name} and in {winner_year} in "
                f"{later.name}. To move a sale to another year, replace the file that held it."
            )
        elif earlier.scan == later.scan:
            message = (
                f"{earlier.name} and {later.name} arrived together and disagree on {rows:,} keys "
                f"({', '.join(key)}), such as {example}; {later.name} would win"
            )
            sifted.disagreements.append(Hold("disagreement", f"{loser} and {winner}", message))
    del sifted.in_two_years[EXAMPLES:]
