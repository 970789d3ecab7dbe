"""Running a table's checks on what is stored, without building anything."""

from adventureworks_assets.assets.table import Table
from adventureworks_assets.build import auditing
from adventureworks_assets.build.fingerprints import partition_of, partitions_of
from adventureworks_assets.build.plan import Plan
from adventureworks_assets.build.silver import account
from adventureworks_assets.build.totals import expected_totals
from adventureworks_assets.lake.delta import Snapshot
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.records import Partition
from adventureworks_assets.quality.audit import pandera_check
from adventureworks_assets.quality.checks import Check, ChecksFailed
from adventureworks_assets.quality.contract import Contract


def recheck(lake: Lake, plan: Plan, table: Table) -> list[Check]:
    """A silver table's checks of its files take in those that wait in the source."""
    snapshot, names = auditing.stored(lake, table.key), auditing.checks_of(table)
    if damage := lake.inspector.damage_in(snapshot):
        return [Check.of(name, list(dict.fromkeys(damage.values()))) for name in names]
    frame, contract = lake.engine.table(snapshot), table.contract
    if contract is None:
        key = plan.project.contract(table, lake.ledger).key if table.layer == "silver" else ()
        contract = Contract.of_frame(table.key, frame, key)
    if not (columns := pandera_check(table.key, frame, contract)).passed:
        return [columns.model_copy(update={"name": name}) for name in names]
    expected = expected_totals(lake, plan, table, partitions_of(table, lake.settings.years))
    figures, checks = auditing.audit(lake, plan, table, contract, frame, snapshot.data_files, expected)
    unknown = {year: Partition(unknown=own.unknown) for year, own in figures.items()}
    checks.append(auditing.known_members(table, contract, unknown))
    if table.from_files:
        checks = _of_deliveries(lake, plan, table) + checks + _of_counts(lake, table, snapshot)
    # Where several have a name, the first counts.
    return [next(check for check in checks if check.name == name) for name in names]


def _of_deliveries(lake: Lake, plan: Plan, table: Table) -> list[Check]:
    try:
        return account(lake, plan, table, plan.delivered.judged(table.name)).checks
    except ChecksFailed as failed:
        return [*failed.checks, Check.of("superseded", ["Not run, because the files cannot be loaded."], blocks=False)]


def _of_counts(lake: Lake, table: Table, snapshot: Snapshot) -> list[Check]:
    recorded = snapshot.build.partitions if snapshot.build else {}
    parts = {part: Partition(counts=own.counts) for part, own in recorded.items()}
    for year, rows in auditing.rows_by_year(snapshot.data_files).items():
        parts.setdefault(partition_of(table, year, lake.settings.years), Partition()).rows += rows
    return [auditing.row_accounting(table, parts, parts)]
