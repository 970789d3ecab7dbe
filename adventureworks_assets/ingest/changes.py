"""What unpublished deliveries would change in a table, and the changes among them that may be a mistake."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import pyspark.sql.functions as F
from pyspark.sql import DataFrame, Row, Window

from adventureworks_assets.assets.table import Table
from adventureworks_assets.ingest.delivered import Delivered
from adventureworks_assets.ingest.precedence import OUTCOME
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.ledger import Delivery
from adventureworks_assets.lake.records import DELETED, LOADED, SUPERSEDED, tally
from adventureworks_assets.phrases import at_most, counted
from adventureworks_assets.quality.audit import EXAMPLES
from adventureworks_assets.quality.contract import Contract
from adventureworks_assets.quality.uniqueness import flag_hashes, hash_bitmaps, key_hash, without_hashes
from adventureworks_assets.settings import variable
from adventureworks_assets.sources.reading.layout import DELIVERY, LINE, YEAR, squash

_OTHER_TABLES_MAY_LOSE = 10
_MARKERS = set("operation op isdeleted deleted changetype changeoperation cdcoperation cdcop fivetrandeleted".split())


@dataclass(frozen=True)
class Wait:
    deliveries: Sequence[Delivery]
    message: str
    accepting: str = "load it as it is"
    """What `--accept` would mean."""
    other_answers: Sequence[str] = ()


@dataclass(frozen=True)
class Change:
    lake: Lake
    table: Table
    before: Delivered
    after: Delivered
    new: list[Delivery]
    """The table's deliveries that only `after` has."""
    personal: frozenset[str]

    @property
    def contract(self) -> Contract:
        return self.after.contract(self.table.name)

    @cached_property
    def counting(self) -> list[Delivery]:
        """Of the new ones."""
        return list(filter(set(self.new).__contains__, self.after.ledger.counting(self.table.name)))

    def about(self, deliveries: Sequence[Delivery], reason: str) -> Wait:
        """For a table's question to give in place of a bare reason, which holds all the new deliveries."""
        return Wait(deliveries, f"{names_of(deliveries)}: {reason}")

    def rows_of(self, deliveries: Sequence[Delivery]) -> DataFrame:
        return self.after.good_rows(self.table.name, deliveries)

    def describe(self, old: DataFrame | None, new: DataFrame | None) -> str:
        """Some keys with their old and new values, and the money that all the rows move."""
        contract = self.contract
        key, columns = [c.name for c in contract.identity], [c.name for c in contract.source_columns]
        leading, lines = new if new is not None else old, []
        assert leading is not None
        shown = leading.select(*columns).orderBy(*dict.fromkeys([*key, *columns])).limit(EXAMPLES)
        earlier = old.join(shown.select(*key), key, "left_semi").collect() if old and new else []
        was = {tuple(row[name] for name in key): row for row in earlier}
        for row in shown.collect():
            own = was.get(tuple(row[name] for name in key))
            values = [
                f"{name} {' -> '.join(self._shown(each, name) for each in (own, row) if each)}"
                for name in columns
                if name not in contract.key and (not own or own[name] != row[name])
            ]
            label = " ".join(self._shown(row, name) for name in contract.key) or "row"
            lines.append(f"{label}: {', '.join(values)}"[:300])
        if self.table.worth:
            before, after = (
                self.table.worth(rows, self.after).collect()[0].asDict() if rows else {} for rows in (old, new)
            )
            moved = (f"{name} by {(after.get(name) or 0) - (before.get(name) or 0):+,.2f}" for name in before | after)
            lines.append(f"These rows move {' and '.join(moved)}.")
        return "".join(f"\n      {line}" for line in lines)

    def _shown(self, row: Row, column: str) -> str:
        return "(personal)" if column in self.personal else str(row[column])


def names_of(deliveries: Sequence[Delivery]) -> str:
    return ", ".join(at_most(5, list(dict.fromkeys(delivery.name for delivery in deliveries))))


def _mode(delivery: Delivery, mode: str, meaning: str) -> str:
    return f'mode = "{mode}" under [files."{delivery.name}"]: {meaning}'


def _listed(lines: list[str]) -> str:
    return "; ".join(at_most(5, lines))


def lost_keys(change: Change) -> Iterator[Wait]:
    name, key = change.table.name, change.contract.key
    counting, replaced = change.after.ledger.counting(name), change.after.ledger.replaced()
    staying, gone = set(counting), defaultdict(list)
    for delivery in change.before.ledger.counting(name):
        if delivery not in staying:
            # What no file replaced, a snapshot did.
            gone[replaced.get(delivery.number) or counting[0]].append(delivery)
    rows = _dropped_rows(change, [old for own in gone.values() for old in own], counting) if gone and key else None
    if key and not rows:
        return
    lost = Counter[int](dict(rows.groupBy(DELIVERY).count().collect()) if rows else {})
    limit, table_rows = change.lake.settings.max_lost_percent, 0
    if limit is None:
        limit = 0 if change.table.dated_by else _OTHER_TABLES_MAY_LOSE
        table_rows = change.before[name].count() if limit and gone else 0
    lines, blamed = [], []
    for successor, own in gone.items():
        had = sum(old.reading.rows for old in own)
        lacking = sum(lost[old.number] for old in own) if key else had - successor.reading.rows
        if 100 * (lost.total() if table_rows and key and lacking else lacking) > limit * (table_rows or had):
            blamed.append(successor)
            lines.append(
                f"{successor.name} lacks {lacking:,} of the {min(had, table_rows or had):,} keys of the one that it "
                f"replaces ({names_of(own)})"
            )
    if blamed:
        numbers = [old.number for successor in blamed for old in gone[successor]]
        shown = f", such as:{change.describe(rows.where(F.col(DELIVERY).isin(numbers)), None)}" if rows else "."
        beyond = f", more than {limit:g}% ({variable('max_lost_percent')})" if limit else ""
        message = f"{_listed(lines)}{beyond}. These rows would be dropped{shown}"
        yield Wait(blamed, message, "drop them", [_mode(blamed[0], "upsert", "keep them")])


def _dropped_rows(change: Change, gone: list[Delivery], counting: list[Delivery]) -> DataFrame | None:
    """The rows of the deliveries that count no longer, whose keys leave the table with them."""
    name, key, keep = change.table.name, change.contract.key, change.lake.engine.keep
    rows, new = change.rows_of(gone), change.counting
    if change.contract.adding and all(delivery.mode == "append" for delivery in gone):
        # Each row counts by itself, so a key's third row is lost where only two are sent again.
        nth = F.row_number().over(Window.partitionBy(*key).orderBy(DELIVERY, LINE))
        rows = rows.withColumn("_nth", nth).join(
            change.rows_of(new).withColumn("_nth", nth), [*key, "_nth"], "left_anti"
        )
        rows, found = keep(rows)
        return rows if found else None
    hashed, deletes = key_hash(change.contract.identity), any(d.reading.deletions for d in (*counting, *gone))
    missing = hash_bitmaps(rows, hashed)
    # An earlier file that has a key does not keep it if a deletion came between.
    for others in filter(None, [new, [] if deletes else sorted(set(counting) - set(new), key=hash)]):
        missing, found = keep(without_hashes(missing, hash_bitmaps(change.rows_of(others), hashed)))
        if not found:
            return None
    rows = flag_hashes(rows, hashed, missing, "_lost").where("_lost")
    if deletes:
        rows = rows.join(change.before[name], key, "left_semi").join(change.after[name], key, "left_anti")
    latest = F.row_number().over(Window.partitionBy(*key).orderBy(F.desc(DELIVERY), LINE)) == 1
    rows, found = keep(rows.withColumn("_latest", latest).where("_latest"))
    return rows if found else None


def disagreements(change: Change) -> Iterator[Wait]:
    undated = [delivery for delivery in change.counting if not delivery.dated]
    batches = Counter(delivery.batch for delivery in undated)
    rivals = {delivery.number: delivery for delivery in undated if batches[delivery.batch] > 1}
    if not rivals:
        return
    judged = change.after.under(change.after.ledger.only(lambda d: d.number in rivals)).judged(change.table.name)
    pairs = [(rivals[t.delivery], rivals[t.winner], t) for t in judged.tallies if t.outcome == SUPERSEDED and t.winner]
    if pairs := [(a, b, t) for a, b, t in pairs if a.batch == b.batch and t.year == t.winner_year]:
        assert judged.suspects
        key, losers = change.contract.key, judged.suspects.where(F.col(OUTCOME) == SUPERSEDED)
        winners = judged.suspects.where(F.col(OUTCOME) == LOADED).join(losers, key, "left_semi")
        lines = [
            f"{a.name} and {b.name} arrived together and disagree on {counted(t.rows, 'key')}" for a, b, t in pairs
        ]
        yield Wait(
            [delivery for pair in pairs for delivery in pair[:2]],
            f"{_listed(lines)}, such as:{change.describe(losers.dropDuplicates(key), winners)}",
            "they count in the order of their names",
            ["a date in each file's name: they count in that order"],
        )


def revivals(change: Change) -> Iterator[Wait]:
    """A new path that would bring back what a later delivery had corrected or removed."""
    name, earlier = change.table.name, change.before.ledger.standing(change.table.name)
    build = change.lake.tables.build(change.table.key)
    counts = tally(build.partitions, "counts") if build and not build.as_of else Counter([SUPERSEDED])
    corrected = len(earlier) > len(change.before.ledger.counting(name)) or counts[SUPERSEDED] or counts[DELETED]
    paths, last_day = {d.name for d in earlier}, max((d.dated for d in earlier if d.dated), default=date.min)

    def may_revive(new: Delivery) -> bool:
        # A newer list or extract may rightly go back to an earlier value.
        newer = new.dated and new.dated > last_day and (new.mode == "snapshot" or not change.table.dated_by)
        return new.mode in ("replace", "snapshot") and paths.isdisjoint([new.name, *new.replaces]) and not newer

    suspects = list(filter(may_revive, change.counting)) if corrected and change.contract.key else []
    years = {year for delivery in suspects for year in delivery.reading.years}
    if not (earlier := [delivery for delivery in earlier if years & delivery.reading.years.keys()]):
        return
    key, keep = change.contract.key, change.lake.engine.keep
    keys = change.after.keys(name, change.rows_of(suspects))
    known, found = keep(keys.rows_in(change.rows_of(earlier)).select(*[c.name for c in change.contract.source_columns]))
    if found:
        now, then = (side.judged_among(name, keys).loaded.drop(YEAR) for side in (change.before, change.after))
        revived, found = keep(then.intersect(known).subtract(now))
    if found:
        sent = change.rows_of(suspects).join(revived, key, "left_semi")
        numbers = {number for (number,) in sent.select(DELIVERY).distinct().collect()}
        blamed = [delivery for delivery in suspects if delivery.number in numbers]
        yield Wait(
            blamed,
            f"{names_of(blamed)} would bring back {counted(found, 'row')} that a later delivery had corrected or "
            f"removed, such as:{change.describe(now.join(revived, key, 'left_semi'), revived)}",
            "the earlier values count again",
        )


def shared_keys(change: Change) -> Iterator[Wait]:
    """In a table whose rows can add up, rows of one file with one key may be meant to."""
    contract = change.contract
    suspects = {d.number: d for d in change.counting if d.mode != "append" and contract.adding and contract.key}
    if not suspects:
        return
    columns, one = [column.name for column in contract.source_columns], F.count(F.lit(1))
    alike = change.rows_of(list(suspects.values())).groupBy(DELIVERY, *columns).agg(one.alias("_times"))
    keys = alike.groupBy(DELIVERY, *contract.key).agg(one.alias("_forms"), F.sum("_times").alias("_rows"))
    files = keys.groupBy(DELIVERY).agg(F.max("_forms"), F.min("_rows"), F.max("_rows"), F.count_if(F.col("_rows") > 1))
    shared = {
        suspects[number]: count
        for number, forms, fewest, most, count in sorted(files.collect())
        if forms > 1 or (most > 1 and not fewest == most == 2)
    }
    if blamed := list(shared):
        rows = change.rows_of(blamed).join(keys.where("_rows > 1"), [DELIVERY, *contract.key], "left_semi")
        lines = [f"{delivery.name} has several rows for {counted(count, 'key')}" for delivery, count in shared.items()]
        yield Wait(
            blamed,
            f"{_listed(lines)} ({', '.join(contract.key)}), such as:{change.describe(None, rows)}",
            "only the first row of each key counts",
            [_mode(blamed[0], "append", "they add up")],
        )


def unexplained_markers(change: Change) -> Iterator[Wait]:
    configuration, marked = change.lake.settings.configuration, defaultdict(list)
    for new in change.counting:
        columns = new.reading.extra_columns if change.table.contract else new.reading.header
        marker = next((column for column in columns if squash(column) in _MARKERS), None)
        if marker and not new.reading.delete_when and configuration.form_of(new.name).delete_when != {}:
            marked[marker].append(new)
    for marker, own in marked.items():
        yield Wait(
            own,
            f"{names_of(own)} has a column {marker}, which may mark rows as deleted. All its rows would be "
            f"loaded, such as:{change.describe(None, change.rows_of(own))}",
            "load them all",
            [f'delete_when = {{ "{marker}" = ["D"] }} under [files."{own[0].name}"], or {{}} if none deletes'],
        )


FINDERS = lost_keys, disagreements, revivals, shared_keys, unexplained_markers
