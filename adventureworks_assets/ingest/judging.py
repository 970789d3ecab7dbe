"""What becomes of each delivered row: loaded, duplicate, superseded, deleted or quarantined."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import groupby
from typing import NamedTuple

import pyspark.sql.functions as F
from pyspark.sql import Column, DataFrame

from adventureworks_assets.assets.table import Table
from adventureworks_assets.ingest import precedence
from adventureworks_assets.ingest.precedence import APPENDS, OUTCOME, RANK, REASON, WINNER, WINNER_YEAR, lacks
from adventureworks_assets.ingest.text import PLACE
from adventureworks_assets.lake.delta import rows_in
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.ledger import Delivery, Ledger
from adventureworks_assets.lake.records import LOADED, QUARANTINED, RESOLVED
from adventureworks_assets.quality.bitmaps import BITS, BLOCK
from adventureworks_assets.quality.contract import Contract
from adventureworks_assets.quality.faults import Fault, any_of, faults_of, first_reason, row_text
from adventureworks_assets.quality.uniqueness import CHECKSUM, flag_hashes, key_hash, repeated_hashes
from adventureworks_assets.settings import variable
from adventureworks_assets.sources.reading.layout import DELETED, DELIVERY, LINE, YEAR

NULLED, ROW_TEXT, FILE = "_nulled", "_row_text", "_file"
_AHEAD = timedelta(days=366)


class Tally(NamedTuple):
    """Rows that fared alike."""

    year: int
    delivery: int
    outcome: str
    reason: str | None
    resolved: bool
    nulled: str | None
    winner: int | None
    winner_year: int | None
    rows: int
    example: str


@dataclass(frozen=True)
class Judged:
    loaded: DataFrame
    """The source columns and YEAR."""
    suspects: DataFrame | None = None
    """The rows that were bad or could share a key, with their OUTCOME. All others are loaded."""
    tallies: list[Tally] = field(default_factory=list)
    added_up: dict[int, int] = field(default_factory=dict)
    """By year, the loaded rows that went into another of their key."""
    key_checksum: int | None = None
    """Set where every row is loaded, under a key of its own."""
    is_empty: bool = False
    """Set where it is known that there was no row to judge."""


def drawn_on(ledger: Ledger, table: str, contract: Contract) -> list[Delivery]:
    """The deliveries that count, and the replaced ones that have a column which a later one lacks."""
    counting, found, lacking = {d.number for d in ledger.counting(table)}, [], set[str]()
    names = {column.name for column in contract.source_columns} if contract.key else set()
    for delivery in reversed(ledger.remembered(table)):
        if delivery.number in counting or lacking & delivery.reading.kinds.keys():
            found.append(delivery)
        if delivery.number in counting:
            lacking |= names - delivery.reading.kinds.keys()
    return found[::-1]


def lacking_columns(contract: Contract, deliveries: Sequence[Delivery]) -> set[str]:
    """Those that a delivery lacks and an earlier one has."""
    had, lacking = set[str](), set[str]()
    for delivery in deliveries if contract.key else ():
        lacking |= had - delivery.reading.kinds.keys()
        had |= delivery.reading.kinds.keys()
    return lacking & set(contract.names)


def table_faults(lake: Lake, table: Table, contract: Contract, deliveries: Sequence[Delivery]) -> list[Fault]:
    strict = [delivery.number for delivery in deliveries if delivery.format == 1]
    faults, years = faults_of(contract, F.col(DELIVERY) <= max(strict) if strict else None), lake.settings.years
    keeps = F.col(DELETED).isNull()
    if table.year_column:
        outside = f"{table.dated_by} is outside the years from {variable('first_year')} ({years[0]}) to now"
        faults.append(Fault(((F.col(YEAR) < years[0]) | (F.col(YEAR) > years[-1])) & keeps, F.lit(outside)))

    def last_day(delivery: Delivery) -> date:
        return delivery.landed_at.date() + _AHEAD

    ahead = [d for d in deliveries if d.format > 1 and d.reading.dates and d.reading.dates[1] > last_day(d)]
    for day, own in groupby(sorted(ahead, key=last_day), last_day):
        found = F.col(DELIVERY).isin([d.number for d in own]) & (F.col(str(table.dated_by)) > day) & keeps
        faults.append(Fault(found, F.lit(f"{table.dated_by} is more than a year after the file arrived")))
    return faults


def good_rows(text: DataFrame, faults: Sequence[Fault]) -> DataFrame:
    """Before any precedence, and without those that delete."""
    bad = any_of([fault for fault in faults if not fault.optional_column])
    return text.where(~F.coalesce(bad, F.lit(False)) & F.col(DELETED).isNull())


def standing_rows(
    lake: Lake, text: DataFrame, contract: Contract, deliveries: Sequence[Delivery], faults: Sequence[Fault]
) -> DataFrame:
    """Each row with its REASON and RANK, whether it STANDS in its file, and the columns that its file lacks filled."""
    soft, lacking = [fault for fault in faults if fault.optional_column], sorted(lacking_columns(contract, deliveries))
    values = {column.name: F.col(column.name) for column in contract.source_columns}
    for name in {fault.optional_column for fault in soft}:
        bad = any_of([fault for fault in soft if fault.optional_column == name])
        values[str(name)] = F.when(~F.coalesce(bad, F.lit(False)), F.col(str(name)))
    values |= {
        REASON: first_reason([fault for fault in faults if not fault.optional_column]),
        NULLED: first_reason(soft),
        ROW_TEXT: row_text(contract),
    }
    rows, _ = lake.engine.keep(text.select(*[value.alias(name) for name, value in values.items()], *PLACE, DELETED))
    can_append = bool(contract.adding or not contract.key)
    files = lake.engine.spark.createDataFrame(
        [
            (d.number, d.name, rank, can_append and d.mode == "append", *(c not in d.reading.kinds for c in lacking))
            for rank, d in enumerate(deliveries)
        ],
        f"{DELIVERY} int, {FILE} string, {RANK} int, {APPENDS} boolean"
        + "".join(f", `{lacks(column)}` boolean" for column in lacking),
    )
    firsts = precedence.first_in_each_file(rows.join(files, DELIVERY), contract)
    return precedence.with_earlier_values(firsts, contract, lacking)


def judge(lake: Lake, table: Table, contract: Contract, ledger: Ledger, text: DataFrame) -> Judged:
    """`text` holds rows of the deliveries that the table draws on, with all the rows of each key in it."""
    deliveries, columns = drawn_on(ledger, table.name, contract), [c.name for c in contract.source_columns]
    replaced = sorted({d.number for d in deliveries} - {d.number for d in ledger.counting(table.name)})
    counts = ~F.col(DELIVERY).isin(replaced) if replaced else F.lit(True)
    faults = table_faults(lake, table, contract, deliveries)
    flawed = any_of(faults) | F.col(DELETED) if any(d.reading.deletions for d in deliveries) else any_of(faults)
    # One query tells that all is well: a flawed row shows as a row of nulls.
    a_flaw = text.where(flawed).limit(1).select(*[F.lit(None).cast("long").alias(n) for n in (BLOCK, BITS, CHECKSUM)])
    summary = repeated_hashes(text, contract.identity).union(a_flaw)
    repeated, files = lake.engine.keep_files(summary, ranged=[BLOCK, CHECKSUM]) if deliveries else (a_flaw, [])
    # The statistics of a single row are its values, which saves a query.
    only_row = files[0].ranges if rows_in(files) == 1 else {}
    if not files or only_row.keys() == {CHECKSUM}:
        checksum = only_row[CHECKSUM][0] if only_row and not replaced else None
        return Judged(text.where(counts).select(*columns, YEAR), key_checksum=checksum)
    if repeated.where(F.col(BLOCK).isNotNull()).isEmpty():
        close = text.where(flawed)
    else:
        close = flag_hashes(text, key_hash(contract.identity), repeated, "_rival").where(flawed | F.col("_rival"))
    standing = standing_rows(lake, close, contract, deliveries, faults).where(counts)
    suspects, _ = lake.engine.keep(precedence.between_files(standing, contract))
    others = text.where(counts).join(suspects.select(_place().alias("_own")), _place() == F.col("_own"), "left_anti")
    winners, added_up = suspects.where(F.col(OUTCOME) == LOADED).select(*columns, YEAR), dict[int, int]()
    if contract.adding and any(delivery.mode == "append" for delivery in deliveries):
        winners, added_up = _add_up(winners, contract)
    label = F.concat_ws(" ", *[F.col(name).cast("string") for name in contract.key])
    grouped = suspects.groupBy(YEAR, DELIVERY, OUTCOME, REASON, RESOLVED, NULLED, WINNER, WINNER_YEAR)
    tallies = [Tally(*row) for row in grouped.agg(F.count(F.lit(1)), F.min(label)).collect()]
    return Judged(others.select(*columns, YEAR).union(winners), suspects, sorted(tallies, key=str), added_up)


def _place() -> Column:
    """Delivery and line as one number. No file within the size limits has 2**40 lines."""
    return F.shiftleft(F.col(DELIVERY).cast("long"), 40).bitwiseOR(F.col(LINE))


def _add_up(rows: DataFrame, contract: Contract) -> tuple[DataFrame, dict[int, int]]:
    merged = rows.groupBy(*contract.key, YEAR).agg(
        F.count(F.lit(1)).alias("_rows"),
        *[
            (F.sum(c.name).cast(c.type) if c.name in contract.adding else F.max(c.name)).alias(c.name)
            for c in contract.source_columns
            if c.name not in contract.key
        ],
    )
    added_up = merged.groupBy(YEAR).agg(F.sum(F.col("_rows") - 1)).collect()
    return merged.select(*rows.columns), {year: count for year, count in added_up}  # noqa: C416


def set_aside(judged: Judged) -> DataFrame | None:
    """In the quarantine's columns."""
    if judged.suspects is None:
        return None
    names = {FILE: "source_file", LINE: "source_line", REASON: "reason", ROW_TEXT: "row_text"}
    names |= {DELIVERY: "delivery", YEAR: "year", RESOLVED: "resolved"}
    rows = judged.suspects.where(F.col(OUTCOME) == QUARANTINED)
    return rows.select(*[F.col(own).alias(name) for own, name in names.items()])
