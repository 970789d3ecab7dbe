"""What unpublished deliveries would change in a table, and the changes among them that may be a mistake."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

import pyspark.sql.functions as F
from pyspark.sql import DataFrame, Row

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
from adventureworks_assets.sources.reading.layout import DELIVERY, YEAR, squash

_OTHER_TABLES_MAY_LOSE = 10
_MARKERS = set("operation op isdeleted deleted changetype changeoperation cdcoperation cdcop fivetrandeleted".split())


@dataclass(frozen=True)
class Wait:
    deliveries: Sequence[Delivery]
    message: str
    accepting: str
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

    @property
    def counting(self) -> list[Delivery]:
        """Of the new ones."""
        numbers = {delivery.number for delivery in self.new}
        return [d for d in self.after.ledger.counting(self.table.name) if d.number in numbers]

    def rows_of(self, deliveries: Sequence[Delivery]) -> DataFrame:
        return self.after.good_rows(self.table.name, deliveries)

    def describe(self, old: DataFrame | None, new: DataFrame | None) -> str:
        """Some keys with their old and new values, and the money that all the rows move."""
        contract = self.contract
        key, columns = [c.name for c in contract.identity], [c.name for c in contract.source_columns]
        leading, lines = new if new is not None else old, []
        assert leading is not None
        shown = leading.select(*columns).orderBy(*key).limit(EXAMPLES)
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
            lines.append(f"It moves {' and '.join(moved)}.")
        return "".join(f"\n      {line}" for line in lines)

    def _shown(self, row: Row, column: str) -> str:
        return "(personal)" if column in self.personal else str(row[column])


def names_of(deliveries: Sequence[Delivery]) -> str:
    return ", ".join(at_most(5, list(dict.fromkeys(delivery.name for delivery in deliveries))))


def _mode(delivery: Delivery, mode: str, meaning: str) -> str:
    return f'mode = "{mode}" under [files."{delivery.name}"]: {meaning}'


def lost_keys(change: Change) -> Iterator[Wait]:
    name, after, engine = change.table.name, change.after.ledger, change.lake.engine
    counting, replaced = after.counting(name), after.replaced()
    staying = {delivery.number for delivery in counting}
    gone = [d for d in change.before.ledger.counting(name) if d.number not in staying]
    if not gone:
        return
    # What no file replaced, a snapshot did.
    successors = {d.number: replaced.get(d.number) or counting[0] for d in gone}
    lost = Counter({d.number: d.reading.rows - successors[d.number].reading.rows for d in gone})
    if change.contract.key:
        hashed, new = key_hash(change.contract.identity), change.counting
        missing, found = hash_bitmaps(change.rows_of(gone), hashed), 1
        for others in (new, [d for d in counting if d not in new]):
            if others and found:
                missing, found = engine.keep(without_hashes(missing, hash_bitmaps(change.rows_of(others), hashed)))
        if not found:
            return
        rows = flag_hashes(change.rows_of(gone), hashed, missing, "_lost").where("_lost")
        if any(delivery.reading.deletions for delivery in counting):
            rows = rows.join(change.before[name], change.contract.key, "left_semi")
        rows, _ = engine.keep(rows)
        lost = Counter(dict(rows.groupBy(DELIVERY).count().collect()))
    limit = change.lake.settings.max_lost_percent
    limit = (0 if change.table.dated_by else _OTHER_TABLES_MAY_LOSE) if limit is None else limit
    for number, successor in {d.number: d for d in successors.values()}.items():
        own = [delivery for delivery in gone if successors[delivery.number].number == number]
        had, lacking = sum(d.reading.rows for d in own), sum(lost[d.number] for d in own)
        if 100 * lacking > limit * had:
            shown = ""
            if change.contract.key:
                dropped = rows.where(F.col(DELIVERY).isin([delivery.number for delivery in own]))
                shown = change.describe(dropped.dropDuplicates(change.contract.key), None)
            yield Wait(
                [successor],
                f"{successor.name} lacks {lacking:,} of the {had:,} keys of the one that it replaces ({names_of(own)})"
                + f", more than {limit:g}% ({variable('max_lost_percent')})" * bool(limit)
                + f". These rows would be dropped, such as:{shown}",
                "drop them",
                [_mode(successor, "upsert", "keep them")],
            )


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
            f"{'; '.join(at_most(5, lines))}, such as:{change.describe(losers.dropDuplicates(key), winners)}",
            "they count in the order of their names",
            ["a date in each file's name: they count in that order"],
        )


def revivals(change: Change) -> Iterator[Wait]:
    """A new path that would bring back what a later delivery had corrected or removed."""
    name, earlier = change.table.name, change.before.ledger.standing(change.table.name)
    build = change.lake.tables.build(change.table.key)
    counts = tally(build.partitions, "counts") if build else Counter([SUPERSEDED])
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
        numbers = change.rows_of(suspects).join(revived, key, "left_semi").select(DELIVERY).distinct().collect()
        blamed = [delivery for delivery in suspects if (delivery.number,) in numbers]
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
    for number, forms, fewest, most, shared in sorted(files.collect()):
        if forms > 1 or (most > 1 and not fewest == most == 2):
            rows = change.rows_of([suspects[number]])
            repeated = keys.where((F.col(DELIVERY) == number) & (F.col("_rows") > 1))
            shown = change.describe(None, rows.join(repeated, contract.key, "left_semi"))
            yield Wait(
                [suspects[number]],
                f"{suspects[number].name} has several rows for {counted(shared, 'key')} "
                f"({', '.join(contract.key)}), such as:{shown}",
                "only the first row of each key counts",
                [_mode(suspects[number], "append", "they add up")],
            )


def unexplained_markers(change: Change) -> Iterator[Wait]:
    configuration, declared = change.lake.settings.configuration, change.table.contract is not None
    for new in change.counting:
        columns = new.reading.extra_columns if declared else new.reading.header
        markers = [column for column in columns if squash(column) in _MARKERS]
        if markers and not new.reading.delete_when and configuration.form_of(new.name).delete_when != {}:
            yield Wait(
                [new],
                f"{new.name} has a column {markers[0]}, which may mark rows as deleted. All its rows would be "
                f"loaded, such as:{change.describe(None, change.rows_of([new]))}",
                "load them all",
                [f'delete_when = {{ "{markers[0]}" = ["D"] }} under [files."{new.name}"], or {{}} if none deletes'],
            )


FINDERS = lost_keys, disagreements, revivals, shared_keys, unexplained_markers
