"""The silver step: type, write and audit, and account for every row."""

from collections import Counter
from collections.abc import Iterator

import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.assets.table import Table
from adventureworks_assets.errors import Refusal
from adventureworks_assets.lake.delta import Staged
from adventureworks_assets.lake.ledger import Delivery
from adventureworks_assets.lake.records import Partition, set_aside_by_reason, tally
from adventureworks_assets.phrases import counted
from adventureworks_assets.pipeline.draft import Draft, stage
from adventureworks_assets.pipeline.run import Run
from adventureworks_assets.pipeline.scope import Scope
from adventureworks_assets.pipeline.sifting import Sifted, identity, key_columns, key_mark, sift
from adventureworks_assets.quality.audit import EXAMPLES, Audit, audit
from adventureworks_assets.quality.casting import faults_of, is_bad, typed
from adventureworks_assets.quality.checks import Check, Hold, require
from adventureworks_assets.quality.precedence import DUPLICATE, LOADED, QUARANTINED, SUPERSEDED
from adventureworks_assets.quality.quarantine import QUARANTINE
from adventureworks_assets.quality.uniqueness import share_a_mark
from adventureworks_assets.settings import variable
from adventureworks_assets.sources.reading.layout import NO_YEAR, YEAR

SILVER_CHECKS = {
    "schema": "The columns, types and rules of the table's pandera model hold.",
    "keys": "The key is unique, across all years.",
    "row_accounting": "Rows read = loaded + duplicate + superseded + quarantined.",
    "quarantine": "Warns of rows set aside; fails past the limit for a file.",
    "superseded": "Warns of rows that a later file overruled.",
    "safe_change": "No change that may be a mistake is waiting to be accepted.",
}
_SOURCES_SHOWN = 20


def build_silver(run: Run, table: Table, text: DataFrame, years: list[int]) -> Draft:
    if not (table.optional or run.lake.ledger.current(table.name)):
        raise Refusal(f"No file of {table.name} has landed yet. Materialize bronze/{table.name} first.")
    scope = Scope.of(run, table, years)
    return _SilverBuild(run, table, scope).draft(text) if scope.rebuilt else Draft.unchanged(run, table)


class _SilverBuild:
    def __init__(self, run: Run, table: Table, scope: Scope) -> None:
        self._run, self._table, self._scope = run, table, scope
        self._contract, self._planner = run.contract(table), run.planner()
        self._by_slice = self._planner.deliveries_by_slice(table)
        self._deliveries = {d.number: d for part in scope.rebuilt for d in self._by_slice[part]}
        self._text_year = table.year_column and YEAR
        self._rows_by_year = sum((Counter(d.reading.years) for d in self._deliveries.values()), Counter[int]())
        self._slices = {part: Partition(fingerprint=fingerprint) for part, fingerprint in scope.rebuilt.items()}

    def draft(self, text: DataFrame) -> Draft:
        run, table = self._run, self._table
        replacements = run.review(table, self._lost_keys())
        require([replacements])
        quarantine = Staged(QUARANTINE.struct.json(), table.year_column and "year", [])
        sifted, crossing, excess = None, [], []
        if not (written := self._write_if_clean(text)):
            sifted = sift(run, table, self._contract, text, self._scope)
            crossing = [f"{table.key}: {problem}" for problem in sifted.in_two_years]
            require([Check.of("keys", crossing)])
            quarantine = run.engine.stage(sifted.quarantined, QUARANTINE.struct, quarantine.year_column)
            excess = self._count_quarantine(quarantine)
            require([Check.of("quarantine", excess)])
            written = self._write(sifted.loaded)
        staged, audited = written
        checks = [audited.schema, audited.keys, self._accounting(audited, sifted), *self._warnings(sifted)]
        checks.append(run.review(table, sifted.disagreements) if sifted else replacements)
        require(checks)
        set_aside = {
            part: Partition(fingerprint=record.fingerprint, rows=record.counts[QUARANTINED])
            for part, record in self._slices.items()
        }
        tables = {f"quarantine/{table.name}": (quarantine, set_aside), table.key: (staged, self._slices)}
        names = [delivery.name for _, delivery in sorted(self._deliveries.items())]
        return Draft(checks, self._scope, tables, names[-_SOURCES_SHOWN:], self._admit)

    def _write(self, rows: DataFrame) -> tuple[Staged, Audit]:
        parts = self._scope.batches(self._rows_by_year, self._run.engine.batch_rows)
        results = [(part, self._table(part.inside(rows, self._text_year).drop(YEAR))) for part in parts]
        staged, frame = stage(self._run, self._table, self._contract, results)
        return staged, audit(self._table.key, frame, self._contract, self._table.year_column)

    def _write_if_clean(self, text: DataFrame) -> tuple[Staged, Audit] | None:
        """Most deliveries have no bad or repeated row, and the audit proves it without a pass of its own."""
        strays = self._text_year and not self._rows_by_year.keys() <= set(self._planner.years)
        if strays or not self._contract.key:
            return None
        if text.where(is_bad(faults_of(self._contract))).count():
            return None
        own, others = self._scope.inside(text, self._text_year), text.where(F.col(YEAR).isin(self._scope.other_years))
        if self._scope.other_years and share_a_mark(own, others, key_mark(self._contract)):
            return None
        staged, audited = self._write(typed(text, self._contract.source_columns, YEAR))
        return (staged, audited) if audited.schema.passed and audited.keys.passed else None

    def _count_quarantine(self, staged: Staged) -> list[str]:
        """Note what was set aside, and name each file that is past the limit."""
        rows = self._run.engine.read(staged.by_year, QUARANTINE.struct, staged.year_column)
        for year, delivery, reason, count in rows.groupBy("year", "delivery", "reason").count().collect():
            part = self._slices[self._scope.slice_of(year)]
            part.reasons[reason] = part.reasons.get(reason, 0) + count
            part.quarantined_by_delivery[delivery] = part.quarantined_by_delivery.get(delivery, 0) + count
        limit, problems = self._run.settings.max_bad_percent, list[str]()
        for number, count in sorted(tally(self._scope.kept | self._slices, "quarantined_by_delivery").items()):
            delivery = self._deliveries.get(number)
            if delivery and 100 * count > limit * delivery.reading.rows and len(problems) < _SOURCES_SHOWN:
                own = rows.where(F.col("delivery") == number)
                reasons = own.groupBy("reason").count().orderBy(F.desc("count"), "reason").take(EXAMPLES)
                first = own.orderBy("source_line").take(EXAMPLES)
                problems.append(
                    f"{self._table.key}: {count:,} of the {delivery.reading.rows:,} rows of {delivery.name} are bad, "
                    f"more than {limit:g}% ({variable('max_bad_percent')}). "
                    + self._advice(delivery)
                    + "".join(f"\n  - {counted(times, 'row')}: {reason}" for reason, times in reasons)
                    + "".join(f"\n    line {row.source_line}: {row.row_text[:200]}" for row in first)
                )
        return problems

    def _advice(self, delivery: Delivery) -> str:
        remedy = "Withdraw it" if delivery.adds else "Replace the file, or withdraw it"
        advice = f"{remedy}: adventureworks withdraw '#{delivery.number}'"
        if early := [year for year in delivery.reading.years if NO_YEAR < year < self._run.settings.first_year]:
            return f"If its dates are right, load them: adventureworks run --first-year {min(early)}. If not: {advice}"
        return advice

    def _accounting(self, audited: Audit, sifted: Sifted | None) -> Check:
        """Each number has its own source: the reader, the written files, and the sifting."""
        fates: Counter[tuple[int, str]] = Counter()
        for year, rows in self._rows_by_year.items():
            fates[self._planner.slice_of(self._table, year), "read"] += rows
        for year, rows in audited.rows.items():
            fates[self._scope.slice_of(year), LOADED] += rows
        for (year, fate), rows in sifted.fates.items() if sifted else ():
            fates[self._scope.slice_of(year), fate] += rows * (fate in (DUPLICATE, SUPERSEDED))
        problems, ends = [], (LOADED, DUPLICATE, SUPERSEDED, QUARANTINED)

        def equation(counts: dict[str, int]) -> str:
            return f"{counts.get('read', 0):,} read = " + " + ".join(f"{counts.get(end, 0):,} {end}" for end in ends)

        for part, record in self._slices.items():
            fates[part, QUARANTINED] = sum(record.reasons.values())
            record.counts = {fate: fates[part, fate] for fate in ("read", *ends)}
            record.rows = record.counts[LOADED]
            if record.counts["read"] != sum(record.counts[end] for end in ends):
                problems.append(
                    f"{self._table.key}{f' {part}' * bool(part)}: it is not true that {equation(record.counts)}"
                )
        return Check.of("row_accounting", problems, equation(tally(self._scope.kept | self._slices, "counts")))

    def _warnings(self, sifted: Sifted | None) -> list[Check]:
        for year, detail in sifted.overruled if sifted else ():
            if record := self._slices.get(self._planner.slice_of(self._table, year)):
                record.overruled = [*record.overruled, detail][-EXAMPLES:]
        partitions, key = self._scope.kept | self._slices, self._table.key
        reasons = [f"{key}: {counted(rows, 'row')} set aside: {why}" for why, rows in set_aside_by_reason(partitions)]
        overruled = tally(partitions, "counts")[SUPERSEDED]
        superseded = [f"{key}: {counted(overruled, 'row')} superseded by a later file"] * bool(overruled)
        superseded += [f"{key}: {detail}" for part in sorted(partitions) for detail in partitions[part].overruled]
        return [Check.of("quarantine", reasons, blocks=False), Check.of("superseded", superseded, blocks=False)]

    def _lost_keys(self) -> Iterator[Hold]:
        ledger, contract, limit = self._run.lake.ledger, self._contract, self._run.settings.max_lost_percent
        for old, new in ledger.replacements(self._table.name):
            had, lost = old.reading.rows, old.reading.rows - new.reading.rows
            if contract.key:
                before, after = (key_columns(self._run.text_frame(contract, [d]), contract) for d in (old, new))
                before = before.dropna(subset=identity(contract)).distinct()
                had, lost = before.count(), before.join(after, contract.key, "left_anti").count()
            if 100 * lost > limit * had:
                yield Hold(
                    "lost keys",
                    f"{old.number} to {new.number}",
                    f"the new {new.name} lacks {lost:,} of the {had:,} keys of the one that it replaces, more than "
                    f"{limit:g}% ({variable('max_lost_percent')}); their rows would be dropped",
                )
            elif lost > 0:
                self._run.report(f"note: the new {new.name} drops {lost:,} of the {had:,} keys of the one before")

    def _admit(self) -> None:
        for delivery in self._run.lake.ledger.current(self._table.name):
            delivery.admitted |= delivery.number in self._deliveries
        if self._table.year_column:
            self._run.lake.ledger.first_year = self._run.settings.first_year
        self._run.lake.save_ledger()
