"""The rows of a silver table and of its quarantine, with every row that was read accounted for."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import pyspark.sql.functions as F

from adventureworks_assets.assets.table import Table
from adventureworks_assets.build.batches import batches
from adventureworks_assets.build.fingerprints import partition_of, partitions_of
from adventureworks_assets.build.plan import Plan, RowChange, Work
from adventureworks_assets.build.rows import Accounting, Append, Replace
from adventureworks_assets.build.staleness import changed_deliveries
from adventureworks_assets.errors import Refusal
from adventureworks_assets.ingest.judging import Judged, Tally, set_aside
from adventureworks_assets.ingest.review import safe_change
from adventureworks_assets.lake.engine import in_partitions, union
from adventureworks_assets.lake.keys import Keys
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.ledger import Delivery
from adventureworks_assets.lake.records import (
    ADDED_UP,
    LOADED,
    QUARANTINED,
    READ,
    RESOLVED,
    SUPERSEDED,
    Partition,
    set_aside_by_reason,
    tally,
)
from adventureworks_assets.phrases import counted
from adventureworks_assets.quality.audit import EXAMPLES
from adventureworks_assets.quality.checks import Check, require
from adventureworks_assets.settings import variable
from adventureworks_assets.sources.reading.layout import NO_YEAR, YEAR

_FILES_SHOWN = 20
_FEW_BAD_ROWS = 5


def silver_rows(lake: Lake, plan: Plan, table: Table, work: Work) -> Replace | Append:
    """Raises if the deliveries cannot be loaded."""
    counting = lake.ledger.counting(table.name)
    if not (table.optional or counting) or (
        not lake.dry_run and any(d.number in lake.ledger.arriving for d in counting)
    ):
        raise Refusal(f"The files of {table.name} have not landed yet. Materialize bronze/{table.name} first.")
    if work.appends:
        return _changed_rows(lake, plan, table)
    assert table.transform
    judged, years = plan.delivered.judged(table.name), lake.settings.years
    accounting = account(lake, plan, table, judged)
    if judged.key_checksum is not None:
        read = sum(delivery.reading.rows for delivery in counting)
        plan.unique_keys.note(plan.delivered.contract(table.name).key, read, judged.key_checksum)
    rows = {
        batch: judged.loaded.where(in_partitions(F.col(YEAR), batch, years)) if table.year_column else judged.loaded
        for batch in batches(lake, plan, table, work)
    }
    if table.is_own and any(own.outcome == QUARANTINED for own in judged.tallies):
        # An engine may move a filter on an added column ahead of the join that takes the bad rows out.
        rows = {batch: lake.engine.keep(frame)[0] for batch, frame in rows.items()}
    frames = {batch: table.transform(frame.drop(YEAR)) for batch, frame in rows.items()}
    return Replace(frames, replace(accounting, quarantine=set_aside(judged)))


def _changed_rows(lake: Lake, plan: Plan, table: Table) -> Append:
    """Judge only the keys of the deliveries that came or went, as things stood and as they stand."""
    build, stored, after = lake.tables.build(table.key), lake.tables.get(f"quarantine/{table.name}"), plan.delivered
    assert build and stored and table.transform and table.contract
    before = after.under(lake.ledger.up_to(build.last_delivery))
    changed = changed_deliveries(before.ledger, after.ledger, table.name)
    # Where a table downstream goes by a part of the key, such as the order, all the rows of those are judged.
    key, wanted = table.contract.key, {other.incremental_by for other in plan.project.tables}
    keys = Keys.of(lake.engine, after.text(table.name, changed), key[:1] if key[0] in wanted else key)
    then, now = (side.judged_among(table.name, keys, changed) for side in (before, after))
    accounting = account(lake, plan, table, now, (then, build.partitions))
    quarantine = lake.engine.table(stored)
    if (outdated := set_aside(then)) is not None:
        quarantine = quarantine.join(outdated, ["delivery", "source_line"], "left_anti")
    accounting = replace(accounting, quarantine=union(filter(None, [quarantine, set_aside(now)])))
    old, new = (table.transform(judged.loaded.drop(YEAR)) for judged in (then, now))
    if then.is_empty:
        return Append(new, keys, True, accounting)
    (old, _), (new, _) = (lake.engine.keep(side) for side in (old, new))
    added, gone = new.subtract(old), old.subtract(new)
    touched = Keys.of(lake.engine, added.union(gone), key)
    groups = touched if keys.columns == key else Keys.of(lake.engine, touched.frame, keys.columns)
    change = RowChange(groups.rows_in(old), groups.rows_in(new), groups)
    return Append(added, touched, gone.isEmpty(), accounting, change)


def account(
    lake: Lake, plan: Plan, table: Table, judged: Judged, earlier: tuple[Judged, dict[int, Partition]] | None = None
) -> Accounting:
    """`earlier` holds the same keys as they were judged before, and the records that count them."""
    years, deliveries = lake.settings.years, {d.number: d for d in lake.ledger.counting(table.name)}
    excess = _past_the_limit(lake, plan, table, judged, deliveries)
    crossing = _in_two_years(plan, table, judged, deliveries)
    checks = [safe_change(table, plan.waits.get(table.name, [])), Check.of("quarantine", list(excess.values()))]
    require([*checks, Check.of("keys", list(crossing.values()))] if crossing else checks, [*excess, *crossing])
    parts = {part: Partition() for part in partitions_of(table, years)}
    if earlier:
        parts = {part: earlier[1][part].model_copy(deep=True) for part in parts}
    for side, sign in [(judged, 1), *([(earlier[0], -1)] if earlier else [])]:
        for own in side.tallies:
            _count(parts[partition_of(table, own.year, years)], own, sign)
        for year, rows in side.added_up.items():
            _add(parts[partition_of(table, year, years)].counts, ADDED_UP, sign * rows)
    for part in parts.values():
        part.counts[READ] = 0
    for delivery in deliveries.values():
        for year, rows in delivery.reading.years.items():
            parts[partition_of(table, year, years)].counts[READ] += rows
    for own in (own for own in judged.tallies if own.outcome == SUPERSEDED and own.winner):
        part = parts[partition_of(table, own.year, years)]
        later, first = deliveries[own.winner or 0], deliveries[own.delivery]
        detail = f"{later.name} overrules {first.name} on {counted(own.rows, 'key')}{_such_as(plan, table, own)}"
        part.overruled = list(dict.fromkeys([*part.overruled, detail]))[-EXAMPLES:]
    return Accounting(parts, [checks[0], *_warnings(table.key, parts, lake.settings.max_bad_percent)])


def _add(counts: dict[str, int], name: str, rows: int) -> None:
    counts[name] = counts.get(name, 0) + rows
    if not counts[name]:
        del counts[name]


def _count(part: Partition, own: Tally, sign: int) -> None:
    if own.outcome != LOADED:
        _add(part.counts, own.outcome, sign * own.rows)
    if own.outcome == QUARANTINED:
        _add(*((part.counts, RESOLVED) if own.resolved else (part.reasons, str(own.reason))), sign * own.rows)
    elif own.outcome == LOADED and own.nulled:
        _add(part.nulled, own.nulled, sign * own.rows)


def _warnings(key: str, parts: dict[int, Partition], limit: float) -> list[Check]:
    counts = tally(parts, "counts")
    bad = [f"{key}: {counted(rows, 'row')} set aside: {why}" for why, rows in set_aside_by_reason(parts)]
    bad += [f"{key}: {counted(n, 'value')} left empty: {why}" for why, n in sorted(tally(parts, "nulled").items())]
    later = [f"{key}: {counted(counts[SUPERSEDED], 'row')} superseded by a later file"]
    later += [f"{key}: {detail}" for part in sorted(parts) for detail in parts[part].overruled]
    return [
        Check.of("quarantine", bad, "No row is set aside.", blocks=False).comparing(
            rows_read=counts[READ],
            set_aside=counts[QUARANTINED],
            resolved=counts[RESOLVED],
            limit=f"{limit:g}% of a file",
        ),
        Check.of("superseded", later * bool(counts[SUPERSEDED]), "No row is overruled.", blocks=False).comparing(
            rows_read=counts[READ], superseded=counts[SUPERSEDED]
        ),
    ]


def _such_as(plan: Plan, table: Table, own: Tally) -> str:
    is_personal = plan.project.personal_columns.intersection(plan.delivered.contract(table.name).key)
    return "" if is_personal else f", such as {own.example}"


def _in_two_years(plan: Plan, table: Table, judged: Judged, deliveries: dict[int, Delivery]) -> dict[int, str]:
    return {
        max(own.delivery, own.winner): (
            f"{table.key}: {counted(own.rows, 'key')}{_such_as(plan, table, own)}, found in {own.year} in "
            f"{deliveries[own.delivery].name} and in {own.winner_year} in {deliveries[own.winner].name}. "
            "To move a row to another year, replace the file that held it."
        )
        for own in judged.tallies
        if own.outcome == SUPERSEDED and own.winner and own.year != own.winner_year
    }


def _past_the_limit(
    lake: Lake, plan: Plan, table: Table, judged: Judged, deliveries: dict[int, Delivery]
) -> dict[int, str]:
    limit, problems, bad = lake.settings.max_bad_percent, dict[int, str](), dict[int, Counter[str]]()
    for own in (own for own in judged.tallies if own.outcome == QUARANTINED):
        bad.setdefault(own.delivery, Counter())[str(own.reason)] += own.rows
    for number, reasons in sorted(bad.items()):
        delivery, count = deliveries[number], reasons.total()
        few = count <= _FEW_BAD_ROWS and 5 * count < delivery.reading.rows
        if 100 * count > limit * delivery.reading.rows and not few and len(problems) < _FILES_SHOWN:
            problems[number] = (
                f"{table.key}: {count:,} of the {delivery.reading.rows:,} rows of {delivery.name} are bad, "
                f"more than {limit:g}% ({variable('max_bad_percent')}). {_advice(delivery, lake.settings.first_year)}"
                + "".join(f"\n  - {counted(rows, 'row')}: {why}" for why, rows in reasons.most_common(EXAMPLES))
                + "".join(_first_bad_lines(plan, table, judged, number))
            )
    return problems


def _first_bad_lines(plan: Plan, table: Table, judged: Judged, number: int) -> Iterable[str]:
    rows = set_aside(judged)
    assert rows
    shows_text = plan.project.personal_columns.isdisjoint(plan.delivered.contract(table.name).names)
    for row in rows.where(F.col("delivery") == number).orderBy("source_line").take(EXAMPLES):
        yield f"\n    line {row.source_line}: {row.row_text[:200] if shows_text else row.reason}"


def _advice(delivery: Delivery, first_year: int) -> str:
    remedy = "Withdraw it" if delivery.consumed else "Mend the file, take it away, or withdraw it"
    advice = f"{remedy}: adventureworks withdraw '#{delivery.number}'"
    if early := [year for year in delivery.reading.years if NO_YEAR < year < first_year]:
        return f"If its dates are right, load them: adventureworks run --first-year {min(early)}. If not: {advice}"
    return advice
