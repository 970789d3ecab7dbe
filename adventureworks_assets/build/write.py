"""Write, audit, publish: a table's rows go to files that no reader sees, and are committed only if they pass."""

from collections import Counter
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime

import pyspark.sql.functions as F
import pyspark.sql.types as T
from pyspark.sql import DataFrame

from adventureworks_assets.assets.table import Table
from adventureworks_assets.build import auditing
from adventureworks_assets.build.difference import difference
from adventureworks_assets.build.fingerprints import partition_of, partitions_of
from adventureworks_assets.build.plan import Difference, Plan, RowChange, Work
from adventureworks_assets.build.rows import Accounting, Append, Replace
from adventureworks_assets.digest import digest
from adventureworks_assets.errors import Refusal, Unavailable
from adventureworks_assets.lake.delta import Commit, DataFile, Snapshot
from adventureworks_assets.lake.engine import in_partitions, union
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.records import QUARANTINED, REST, Build, Partition, tally
from adventureworks_assets.phrases import counted
from adventureworks_assets.quality.audit import Figures, conform, measure, pandera_check
from adventureworks_assets.quality.checks import Check, require
from adventureworks_assets.quality.contract import Contract
from adventureworks_assets.quality.quarantine import QUARANTINE

_SOURCES_SHOWN = 20
_SMALL_FILES = 16
"""An append compacts a year's small files once there are this many."""


@dataclass
class _Written:
    new: list[DataFile]
    kept: list[DataFile]
    rewritten: list[DataFile] = field(default_factory=list)
    """Rows that stay, in new files."""
    gone: DataFrame | None = None
    gone_rows: int = 0
    """Of the rows that leave the table."""


def write_table(lake: Lake, plan: Plan, table: Table, rows: Replace | Append, run_id: str) -> None:
    work, before, engine = plan.work[table.key], lake.tables.get(table.key), lake.engine
    contract, appends = _contract(lake, plan, table, rows), isinstance(rows, Append)
    if before and not before.has_shape(contract.struct.json(), table.year_column):
        if {partition_of(table, year, lake.settings.years) for year in before.files} - work.fingerprints.keys():
            raise Refusal(f"The columns of {table.key} have changed. Materialize all its years in one run.")
        before = None
    with ThreadPoolExecutor(2) as pool:
        given = rows.inputs if isinstance(rows, Append) else None
        expecting = pool.submit(auditing.expected_totals, lake, plan, table, work.fingerprints, given)
        if isinstance(rows, Append):
            written = _append(lake, table, contract, auditing.stored(lake, table.key), rows)
        else:
            written = _replace(lake, plan, table, contract, before, rows)
        frame, new_rows = engine.read(written.new, contract.struct, table.year_column), _rows_by_year(written.new)
        differing = pool.submit(_difference, written, frame, contract, before, work)
        figures, checks = auditing.audit(lake, plan, table, contract, frame, new_rows, expecting.result())
    parts = _partitions(lake, table, work, before, appends)
    _add_figures(lake, table, parts, figures, 1)
    if appends and written.gone and written.gone_rows:
        summed = expecting.result().keys() - {"rows"}
        _add_figures(lake, table, parts, measure(written.gone, contract, table.year_column, summed), -1)
    checks.append(auditing.known_members(table, contract, parts))
    if rows.accounting:
        accounted = {"counts", "reasons", "nulled", "overruled"}
        parts = {
            p: own.model_copy(update=rows.accounting.partitions[p].model_dump(include=accounted))
            for p, own in parts.items()
        }
        checks += [auditing.row_accounting(table, parts, work.fingerprints), *rows.accounting.checks]
    checks = [check for check in checks if check.name in auditing.checks_of(table)]
    require(checks)
    _require_whole_inputs(lake, plan, table)
    if rows.accounting:
        _write_quarantine(lake, plan, table, rows.accounting, run_id)
    build = _build(lake, parts, run_id, checks, _sources(lake, plan, table, work), table.name)
    _commit(
        lake,
        table.key,
        Commit(contract.struct.json(), table.year_column, written.new + written.rewritten, written.kept, build),
    )
    plan.differences[table.key] = differing.result()
    lake.report(f"built {table.key}: {counted(build.rows, 'row')}")
    if isinstance(rows, Append) and written.gone:
        # The files have moved into the table.
        names, now = {file.key.rpartition("/")[2] for file in written.new}, auditing.stored(lake, table.key)
        added = [file for file in now.data_files if file.key.rpartition("/")[2] in names]
        plan.row_changes[table.key] = RowChange(written.gone, engine.table(now, added), rows.keys)
    if table.from_files and table.year_column:
        lake.ledger.first_year = lake.settings.first_year
        lake.save_ledger()


def _write_quarantine(lake: Lake, plan: Plan, table: Table, accounting: Accounting, run_id: str) -> None:
    """Whole, each time: it is small, and a row of any year may have been resolved."""
    year_column, rows, frame = (
        table.year_column and "year",
        tally(accounting.partitions, "counts")[QUARANTINED],
        accounting.quarantine,
    )
    files = lake.engine.write(frame.select(*QUARANTINE.names), year_column) if frame and rows else []
    if (found := sum(file.rows for file in files)) != rows:
        raise Refusal(f"quarantine/{table.name}: {rows:,} rows were set aside, but {found:,} were written")
    parts = {REST: Partition(fingerprint=digest(plan.fingerprints[table.name]), rows=rows)}
    build = _build(lake, parts, run_id, [], [], table.name)
    _commit(lake, f"quarantine/{table.name}", Commit(QUARANTINE.struct.json(), year_column, files, [], build))


def _contract(lake: Lake, plan: Plan, table: Table, rows: Replace | Append) -> Contract:
    if table.contract or table.layer == "silver":
        return plan.project.contract(table, lake.ledger)
    assert isinstance(rows, Replace)
    return Contract.of_frame(table.key, next(iter(rows.frames.values())))


def _stage(
    lake: Lake, table: Table, contract: Contract, frame: DataFrame, only_year: int | None = None
) -> list[DataFile]:
    ranged = [c.name for c in contract.columns if c.name in contract.key or c.type == T.DateType()]
    return lake.engine.write(frame, table.year_column, only_year, ranged)


def _conforming(table: Table, contract: Contract, result: DataFrame) -> DataFrame:
    frame = conform(result, contract)
    require([pandera_check(table.key, frame, contract)])
    return frame


def _replace(
    lake: Lake, plan: Plan, table: Table, contract: Contract, before: Snapshot | None, rows: Replace
) -> _Written:
    years, new = lake.settings.years, []
    for batch, result in rows.frames.items():
        frame = _conforming(table, contract, result)
        if table.year_column:
            # A row that the transformation put in another year must not be filed under this one.
            frame = frame.where(in_partitions(F.col(table.year_column), batch, years))
        new += _stage(lake, table, contract, frame, next(iter(batch)) if len(batch) == 1 else None)
    replaced = frozenset[int]().union(*rows.frames)
    kept = (
        [file for file in before.data_files if partition_of(table, file.year, years) not in replaced] if before else []
    )
    gone = sorted(set(before.data_files) - set(kept), key=lambda file: file.key) if before else []
    comparable = before and gone and table.key not in plan.damaged
    return _Written(
        new, kept, [], lake.engine.table(before, gone) if before and comparable else None, sum(f.rows for f in gone)
    )


def _append(lake: Lake, table: Table, contract: Contract, before: Snapshot, rows: Append) -> _Written:
    """Only the files that hold one of the keys are written again, and small ones once there are many."""
    engine, keys = lake.engine, rows.keys
    new = _stage(lake, table, contract, _conforming(table, contract, rows.frame))
    near, gone, hit = list(filter(keys.may_be_in, before.data_files)), engine.empty(contract.struct), []
    gone, gone_rows = engine.keep(keys.rows_in(engine.table(before, near))) if near else (gone, 0)
    if gone_rows:
        years = {year for (year,) in gone.select(table.year_column or F.lit(REST)).distinct().collect()}
        near = [file for file in near if file.year in years]
        numbered = union(
            engine.table(before, [file]).select(*keys.columns, F.lit(n).alias("_file")) for n, file in enumerate(near)
        )
        hit = [near[n] for (n,) in keys.rows_in(numbered).select("_file").distinct().collect()]
    small = [file for file in before.data_files if file.rows < lake.settings.file_rows / 8]
    crowded = {year for year, files in Counter(file.year for file in small).items() if files >= _SMALL_FILES}
    hit = list(dict.fromkeys(hit + [file for file in small if file.year in crowded]))
    rewritten = []
    for year in sorted({file.year for file in hit}):
        staying = engine.table(before, [file for file in hit if file.year == year]).join(
            keys.frame, keys.columns, "left_anti"
        )
        rewritten += _stage(lake, table, contract, staying.select(*contract.names), year)
    if (found := sum(file.rows for file in rewritten)) != (wanted := sum(file.rows for file in hit) - gone_rows):
        raise Unavailable(f"{table.key}: {wanted:,} rows were to be kept, but {found:,} were written. Run again.")
    return _Written(new, [file for file in before.data_files if file not in hit], rewritten, gone, gone_rows)


def _rows_by_year(files: Sequence[DataFile]) -> Counter[int]:
    return sum((Counter({file.year: file.rows}) for file in files), Counter())


def _difference(
    written: _Written, frame: DataFrame, contract: Contract, before: Snapshot | None, work: Work
) -> Difference:
    added, stored = sum(file.rows for file in written.new), before.build.fingerprints if before and before.build else {}
    if work.fingerprints.items() <= stored.items() and added == written.gone_rows:
        return Difference()
    if written.gone is None or not (added and written.gone_rows):
        return Difference(added, 0, written.gone_rows)
    return difference(written.gone, frame, contract, added + written.gone_rows)


def _partitions(lake: Lake, table: Table, work: Work, before: Snapshot | None, appends: bool) -> dict[int, Partition]:
    """The records to start from: empty for a partition that is replaced."""
    stored = before.build.partitions if before and before.build else {}
    parts = {}
    for part in partitions_of(table, lake.settings.years):
        if part in stored or part in work.fingerprints:
            stays = part in stored and (appends or part not in work.fingerprints)
            parts[part] = stored[part].model_copy(deep=True) if stays else Partition()
            parts[part].fingerprint = work.fingerprints.get(part, parts[part].fingerprint)
    return parts


def _add_figures(lake: Lake, table: Table, parts: dict[int, Partition], figures: dict[int, Figures], sign: int) -> None:
    for year, own in figures.items():
        part = parts[partition_of(table, year, lake.settings.years)]
        part.rows += sign * own.rows
        part.totals |= {name: part.totals.get(name, 0) + sign * amount for name, amount in own.totals.items()}
        part.unknown |= {name: part.unknown.get(name, 0) + sign * rows for name, rows in own.unknown.items()}


def _require_whole_inputs(lake: Lake, plan: Plan, table: Table) -> None:
    """A step may have been left out of the run, and an engine can pass over a file that has gone without a word."""
    for name in plan.project.upstream(table):
        snapshot = auditing.stored(lake, plan.project[name].key)
        if plan.work_for(plan.project[name]):
            raise Refusal(f"{snapshot.key} is stale. Materialize it before {table.key}.")
        if damage := {} if lake.dry_run else lake.inspector.damage_in(snapshot):
            raise Refusal(f"{next(iter(damage.values()))}. To rebuild it from bronze, run: adventureworks run")


def _sources(lake: Lake, plan: Plan, table: Table, work: Work) -> list[str]:
    if not table.from_files:
        builds = (lake.tables.build(plan.project[name].key) for name in table.inputs)
        return sorted({name for build in builds if build for name in build.sources})[-_SOURCES_SHOWN:]
    built: Collection[int] = work.fingerprints
    deliveries = lake.ledger.counting(table.name)
    own = (
        d
        for d in deliveries
        if any(partition_of(table, year, lake.settings.years) in built for year in d.reading.years)
    )
    return [delivery.name for delivery in own][-_SOURCES_SHOWN:]


def _build(
    lake: Lake, parts: dict[int, Partition], run_id: str, checks: list[Check], sources: list[str], name: str
) -> Build:
    return Build(
        partitions=parts,
        run_id=run_id,
        built_at=datetime.now(UTC),
        sources=sources,
        checks=checks,
        ledger_serial=lake.ledger.serial,
        last_delivery=max((d.number for d in lake.ledger.deliveries if d.table == name), default=0),
        as_of=lake.ledger.restored.get(name),
    )


def _commit(lake: Lake, key: str, commit: Commit) -> None:
    lake.tables.commit(key, commit)
    new = {file.key.rpartition("/")[2] for file in commit.added}
    lake.inspector.trust(
        file.key for file in auditing.stored(lake, key).data_files if file.key.rpartition("/")[2] in new
    )
