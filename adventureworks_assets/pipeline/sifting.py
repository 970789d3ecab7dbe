"""Telling the fates of a silver table's rows apart, when some are bad or share a key."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import pyspark.sql.functions as F
from pyspark.sql import Column, DataFrame

from adventureworks_assets.assets.table import Table
from adventureworks_assets.lake.ledger import Delivery
from adventureworks_assets.phrases import counted
from adventureworks_assets.pipeline.run import Run
from adventureworks_assets.pipeline.scope import Scope
from adventureworks_assets.quality.audit import EXAMPLES
from adventureworks_assets.quality.casting import REASON, ROW_TEXT, faults_of, is_bad, judged, typed, typed_value
from adventureworks_assets.quality.checks import Hold
from adventureworks_assets.quality.contract import ColumnSpec, Contract
from adventureworks_assets.quality.precedence import (
    FATE,
    LOADED,
    QUARANTINED,
    SUPERSEDED,
    WINNER,
    WINNER_YEAR,
    with_fates,
)
from adventureworks_assets.quality.uniqueness import flag_marks, mark_of, repeated_marks
from adventureworks_assets.settings import variable
from adventureworks_assets.sources.reading.layout import DELIVERY, LINE, YEAR


@dataclass
class Sifted:
    loaded: DataFrame
    """Of all years, each row with its YEAR."""
    quarantined: DataFrame
    fates: Counter[tuple[int, str]] = field(default_factory=Counter)
    """Duplicate and superseded rows, by year."""
    overruled: list[tuple[int, str]] = field(default_factory=list)
    """Which file overrules which, with the year."""
    in_two_years: list[str] = field(default_factory=list)
    disagreements: list[Hold] = field(default_factory=list)


def identity(contract: Contract) -> list[str]:
    """The key; without one, a row is known by all that it holds."""
    return contract.key or [column.name for column in contract.source_columns]


def _identifying(contract: Contract) -> list[ColumnSpec]:
    return [column for column in contract.source_columns if column.name in identity(contract)]


def key_columns(text: DataFrame, contract: Contract) -> DataFrame:
    return typed(text, _identifying(contract))


def key_mark(contract: Contract) -> Column:
    """Of a row of text."""
    return mark_of([(typed_value(column), column.type) for column in _identifying(contract)])


def sift(run: Run, table: Table, contract: Contract, text: DataFrame, scope: Scope) -> Sifted:
    """`text` holds all years: a key's other rows may stand in one that is not being built.

    Only the rows that are bad or may share a key are looked at closely. All others are loaded.
    """
    key, columns = identity(contract), [column.name for column in contract.source_columns]
    deliveries = {delivery.number: delivery for delivery in run.lake.ledger.current(table.name)}
    year_column, years, faults = table.year_column and YEAR, run.settings.years, faults_of(contract)
    if year_column:
        outside = f"{table.dated_by} is outside the years from {variable('first_year')} ({years[0]}) to now"
        faults.append((~F.col(YEAR).between(years[0], years[-1]), F.lit(outside)))
    repeated = run.engine.keep(repeated_marks(text, key_mark(contract)))
    if repeated.isEmpty():
        suspects = scope.inside(text, year_column).where(is_bad(faults))
    else:
        suspects = flag_marks(text, key_mark(contract), repeated, "_rival").where(is_bad(faults) | F.col("_rival"))
    suspects = run.engine.keep(judged(suspects, contract, faults))
    set_aside, rivals = suspects.where(F.col(REASON).isNotNull()), suspects.where(F.col(REASON).isNull())
    left_out, contested = set_aside.select(_place()), None
    if not rivals.isEmpty():
        contested = run.engine.keep(with_fates(rivals, key, columns))
        repeats = contested.where(F.col(FATE) == QUARANTINED).withColumn(
            REASON, F.lit(f"an earlier row of the file has the same {', '.join(key)} and other values")
        )
        set_aside = set_aside.union(repeats.select(*set_aside.columns))
        left_out = left_out.union(contested.where(F.col(FATE) != LOADED).select(_place()))
    loaded = text.join(left_out.toDF("_left_out"), _place() == F.col("_left_out"), "left_anti")
    sifted = Sifted(
        typed(loaded, contract.source_columns, YEAR),
        _as_quarantine(run, scope.inside(set_aside, year_column), deliveries),
    )
    if contested is not None:
        _account(sifted, contested, key, deliveries, lambda frame: scope.inside(frame, year_column))
    return sifted


def _place() -> Column:
    """Delivery and line as one number. No file within the size limits has 2**40 lines."""
    return F.shiftleft(F.col(DELIVERY).cast("long"), 40).bitwiseOR(F.col(LINE))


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
        keys = counted(rows, "key")
        sifted.overruled.append((year, f"{later.name} overrules {earlier.name} on {keys}, such as {example}"))
        if year != winner_year:
            sifted.in_two_years.append(
                f"{keys}, such as {example}, found in {year} in {earlier.name} and in {winner_year} in "
                f"{later.name}. To move a sale to another year, replace the file that held it."
            )
        elif earlier.scan == later.scan:
            message = (
                f"{earlier.name} and {later.name} arrived together and disagree on {keys} "
                f"({', '.join(key)}), such as {example}; {later.name} would win"
            )
            sifted.disagreements.append(Hold("disagreement", f"{loser} and {winner}", message))
    del sifted.in_two_years[EXAMPLES:]
