"""Running a table's checks on what is stored, without building anything."""

from collections import Counter

from adventureworks_assets.assets.table import Table
from adventureworks_assets.build import auditing
from adventureworks_assets.build.fingerprints import partition_of, partitions_of
from adventureworks_assets.build.plan import Plan
from adventureworks_assets.build.silver import account
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.records import Partition
from adventureworks_assets.quality.audit import pandera_check
from adventureworks_assets.quality.checks import Check, ChecksFailed
from adventureworks_assets.quality.contract import Contract


def recheck(lake: Lake, plan: Plan, table: Table) -> list[Check]:
    """A silver table's checks of its files take in those that wait in the source."""
    snapshot, years = auditing.stored(lake, table.key), lake.settings.years
    if damage := lake.inspector.damage_in(snapshot):
        return [Check.of(name, list(dict.fromkeys(damage.values()))) for name in auditing.checks_of(table)]
    frame, rows = (
        lake.engine.table(snapshot),
        sum((Counter({f.year: f.rows}) for f in snapshot.data_files), Counter[int]()),
    )
    contract = table.contract or Contract.of_frame(
        table.key, frame, plan.project.contract(table, lake.ledger).key if table.layer == "silver" else ()
    )
    if not (columns := pandera_check(table.key, frame, contract)).passed:
        return [columns.model_copy(update={"name": name}) for name in auditing.checks_of(table)]
    expected = auditing.expected_totals(lake, plan, table, partitions_of(table, years))
    figures, checks = auditing.audit(lake, plan, table, contract, frame, rows, expected)
    checks.append(
        auditing.known_members(table, contract, {y: Partition(unknown=f.unknown) for y, f in figures.items()})
    )
    if table.from_files:
        parts = {
            year: part.model_copy(update={"rows": 0}, deep=True)
            for year, part in (snapshot.build.partitions if snapshot.build else {}).items()
        }
        for year, count in rows.items():
            parts.setdefault(partition_of(table, year, years), Partition()).rows += count
        checks += [auditing.row_accounting(table, parts, parts), *(snapshot.build.checks if snapshot.build else [])]
        try:
            checks = account(lake, plan, table, plan.delivered.judged(table.name)).checks + checks
        except ChecksFailed as failed:
            checks = failed.checks + checks
    return [next(check for check in checks if check.name == name) for name in auditing.checks_of(table)]
