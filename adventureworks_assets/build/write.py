"""Write, audit, publish: a table's rows go to files that no reader sees, and are committed only if they pass."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime

from pyspark.sql import DataFrame

from adventureworks_assets.assets.table import Table
from adventureworks_assets.build import auditing
from adventureworks_assets.build.batches import input_rows, keeps_rows
from adventureworks_assets.build.difference import difference
from adventureworks_assets.build.fingerprints import partition_of, partitions_of
from adventureworks_assets.build.plan import Difference, Plan, RowChange
from adventureworks_assets.build.rows import Accounting, Append, Replace
from adventureworks_assets.build.staging import Staged, Stager
from adventureworks_assets.build.totals import expected_totals
from adventureworks_assets.digest import digest
from adventureworks_assets.errors import Refusal
from adventureworks_assets.lake.delta import Commit, DataFile, Snapshot, rows_in
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.records import QUARANTINED, REST, Build, Partition, tally
from adventureworks_assets.phrases import counted
from adventureworks_assets.quality.audit import Figures, measure
from adventureworks_assets.quality.checks import Check, require
from adventureworks_assets.quality.contract import Contract
from adventureworks_assets.quality.quarantine import QUARANTINE

_SOURCES_SHOWN = 20


def write_table(lake: Lake, plan: Plan, table: Table, rows: Replace | Append, run_id: str) -> None:
    _TableWrite(lake, plan, table, rows, run_id).run()


class _TableWrite:
    def __init__(self, lake: Lake, plan: Plan, table: Table, rows: Replace | Append, run_id: str) -> None:
        self._lake, self._plan, self._table, self._rows, self._run_id = lake, plan, table, rows, run_id
        self._work = plan.work[table.key]
        if isinstance(rows, Replace) and table.layer == "gold" and not table.contract:
            self._contract = Contract.of_frame(table.key, next(iter(rows.frames.values())))
        else:
            self._contract = plan.project.contract(table, lake.ledger)
        self._before = self._version_to_build_on()
        self._stored = self._before.build.partitions if self._before and self._before.build else {}

    def run(self) -> None:
        lake, plan, table, rows, contract = self._lake, self._plan, self._table, self._rows, self._contract
        stager, given = Stager(lake, table, contract), rows.inputs if isinstance(rows, Append) else None
        with ThreadPoolExecutor(2) as pool:
            expecting = pool.submit(expected_totals, lake, plan, table, self._work.fingerprints, given)
            if isinstance(rows, Append):
                staged = stager.append(auditing.stored(lake, table.key), rows)
            else:
                passing = input_rows(lake, plan, table) if keeps_rows(plan.project, table) else Counter()
                staged = stager.replace(self._before, rows, passing)
            frame = lake.engine.read(staged.new, contract.struct, table.year_column)
            differing = pool.submit(self._difference, staged, frame)
            figures, checks = auditing.audit(lake, plan, table, contract, frame, staged.new, expecting.result())
        partitions = self._partitions(staged, figures, expecting.result().keys() - {"rows"})
        checks.append(auditing.known_members(table, contract, partitions))
        if rows.accounting:
            checks += [auditing.row_accounting(table, partitions, self._work.fingerprints), *rows.accounting.checks]
        checks = [check for check in checks if check.name in auditing.checks_of(table)]
        require(checks)
        self._require_whole_inputs()
        self._publish(staged, self._build(partitions, checks, self._sources()), differing.result())

    def _publish(self, staged: Staged, build: Build, change: Difference) -> None:
        lake, table, rows = self._lake, self._table, self._rows
        if self._before and table.key not in self._plan.damaged:
            self._plan.earlier.setdefault(table.key, self._before)
        # Should this fail halfway, its retry must not append onto what it has committed.
        self._plan.work[table.key] = replace(self._work, appends=False)
        if rows.accounting:
            self._publish_quarantine(rows.accounting)
        commit = Commit(
            self._contract.struct.json(), table.year_column, staged.new + staged.rewritten, staged.kept, build
        )
        snapshot = self._commit(table.key, commit)
        self._plan.differences[table.key] = change
        if isinstance(rows, Append):
            added = lake.engine.table(snapshot, _as_committed(snapshot, staged.new))
            self._plan.row_changes[table.key] = rows.change or RowChange(staged.gone, added, rows.keys)
        elif rows.share:
            self._plan.shares[table.key] = rows.share
        if table.from_files and table.year_column:
            lake.ledger.first_year = lake.settings.first_year
            lake.save_ledger()
        lake.report(f"built {table.key}: {counted(build.rows, 'row')}")

    def _publish_quarantine(self, accounting: Accounting) -> None:
        """Whole, each time: it is small, and a row of any year may have been resolved."""
        key, year_column = f"quarantine/{self._table.name}", self._table.year_column and "year"
        rows, frame = tally(accounting.partitions, "counts")[QUARANTINED], accounting.quarantine
        files = self._lake.engine.write(frame.select(*QUARANTINE.names), year_column) if frame and rows else []
        if rows_in(files) != rows:
            raise Refusal(f"{key}: {rows:,} rows were set aside, but {rows_in(files):,} were written")
        whole = Partition(fingerprint=digest(self._plan.fingerprints[self._table.name]), rows=rows)
        named = sorted(name for (name,) in frame.select("source_file").distinct().collect()) if frame and rows else []
        build = self._build({REST: whole}, [], named)
        self._commit(key, Commit(QUARANTINE.struct.json(), year_column, files, [], build))

    def _commit(self, key: str, commit: Commit) -> Snapshot:
        self._lake.tables.commit(key, commit)
        snapshot = auditing.stored(self._lake, key)
        self._lake.inspector.trust(file.key for file in _as_committed(snapshot, commit.added))
        return snapshot

    def _partition_of(self, year: int) -> int:
        return partition_of(self._table, year, self._lake.settings.years)

    def _version_to_build_on(self) -> Snapshot | None:
        before = self._lake.tables.get(self._table.key)
        if before is None or before.has_shape(self._contract.struct.json(), self._table.year_column):
            return before
        if set(map(self._partition_of, before.files)) - self._work.fingerprints.keys():
            raise Refusal(f"The columns of {self._table.key} have changed. Materialize all its years in one run.")
        return None

    def _difference(self, staged: Staged, frame: DataFrame) -> Difference:
        added, stored = rows_in(staged.new), self._stored
        same = all(part in stored and stored[part].fingerprint == own for part, own in self._work.fingerprints.items())
        if same and added == staged.gone_rows:
            return Difference()
        if not (staged.gone and added) or self._table.key in self._plan.damaged:
            return Difference(added, 0, staged.gone_rows)
        return difference(staged.gone, frame, self._contract, added + staged.gone_rows)

    def _partitions(self, staged: Staged, figures: dict[int, Figures], summed: set[str]) -> dict[int, Partition]:
        """The records of the new version."""
        work, accounting, appends = self._work, self._rows.accounting, isinstance(self._rows, Append)
        known = partitions_of(self._table, self._lake.settings.years)
        parts = {part: own.model_copy(deep=True) for part, own in self._stored.items() if part in known}
        for part, fingerprint in work.fingerprints.items():
            parts[part] = (parts[part] if appends else Partition()).model_copy(update={"fingerprint": fingerprint})
        self._add(parts, figures, 1)
        if appends and staged.gone:
            self._add(parts, measure(staged.gone, self._contract, self._table.year_column, summed), -1)
        for part, own in parts.items() if accounting else ():
            assert accounting
            parts[part] = own.model_copy(update=accounting.of(part))
        return dict(sorted(parts.items()))

    def _add(self, parts: dict[int, Partition], figures: dict[int, Figures], sign: int) -> None:
        for year, own in figures.items():
            part = parts.setdefault(self._partition_of(year), Partition())
            part.rows += sign * own.rows
            part.totals |= {name: part.totals.get(name, 0) + sign * amount for name, amount in own.totals.items()}
            part.unknown |= {name: part.unknown.get(name, 0) + sign * rows for name, rows in own.unknown.items()}

    def _require_whole_inputs(self) -> None:
        """A step may have been left out of the run, and an engine can pass over a missing file without a word."""
        lake, project = self._lake, self._plan.project
        for source in map(project.__getitem__, project.upstream(self._table)):
            if self._plan.work_for(source):
                raise Refusal(f"{source.key} is stale. Materialize it before {self._table.key}.")
            if not lake.dry_run and (damage := lake.inspector.damage_in(auditing.stored(lake, source.key))):
                raise Refusal(f"{next(iter(damage.values()))}. To rebuild it from bronze, run: adventureworks run")

    def _sources(self) -> list[str]:
        """The last files that went into what is built."""
        table, built = self._table, self._work.fingerprints.keys()
        if table.from_files:
            deliveries = self._lake.ledger.counting(table.name)
            return [d.name for d in deliveries if built & set(map(self._partition_of, d.reading.years))][
                -_SOURCES_SHOWN:
            ]
        builds = (self._lake.tables.build(self._plan.project[name].key) for name in table.inputs)
        return sorted({name for build in builds if build for name in build.sources})[-_SOURCES_SHOWN:]

    def _build(self, partitions: dict[int, Partition], checks: list[Check], sources: list[str]) -> Build:
        ledger, name = self._lake.ledger, self._table.name
        return Build(
            partitions=partitions,
            run_id=self._run_id,
            built_at=datetime.now(UTC),
            sources=sources,
            checks=checks,
            ledger_serial=ledger.serial,
            last_delivery=max((delivery.number for delivery in ledger.deliveries if delivery.table == name), default=0),
            as_of=ledger.restored.get(name),
        )


def _as_committed(snapshot: Snapshot, staged: list[DataFile]) -> list[DataFile]:
    """A commit moves files into the table under the same name."""
    names = {file.name for file in staged}
    return [file for file in snapshot.data_files if file.name in names]
