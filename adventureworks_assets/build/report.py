"""What a run changed, in words."""

from collections.abc import Collection
from decimal import Decimal

from adventureworks_assets.build.plan import Difference, Plan
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.names import dotted
from adventureworks_assets.lake.records import Build, Publication


def differences(lake: Lake, plan: Plan, before: Publication | None) -> dict[str, Difference]:
    """What this run changed, and the net gain or loss of each table that an unfinished run left unpublished."""
    found = {}
    for table in plan.project.tables:
        now, then = lake.tables.build(table.key), before and before.tables.get(table.key)
        if table.key in plan.differences:
            found[table.key] = plan.differences[table.key]
        elif now and not (then and then.build.fingerprints == now.fingerprints):
            gained = now.rows - (then.build.rows if then else 0)
            found[table.key] = Difference(added=max(gained, 0), removed=max(-gained, 0))
    return found


def reported_totals(
    lake: Lake, plan: Plan, before: Publication | None, changed: Collection[str]
) -> dict[str, list[tuple[str, Decimal | None, Decimal]]]:
    """For each reported column, each year's total as it was published and as it is now. None if it was not recorded."""

    def totals(build: Build | None, column: str) -> dict[int, Decimal | None]:
        return {year: part.totals.get(column) for year, part in build.partitions.items() if part.rows} if build else {}

    found = {}
    for table in plan.project.tables:
        if table.reports and table.key in changed:
            old = totals(
                before.tables[table.key].build if before and table.key in before.tables else None, table.reports
            )
            new = totals(lake.tables.build(table.key), table.reports)
            years = sorted(old.keys() | new.keys())
            found[table.reports] = [
                (str(year or "all"), old.get(year, Decimal()), new.get(year) or Decimal()) for year in years
            ]
    return found


def what_changed(lake: Lake, plan: Plan, before: Publication | None) -> list[str]:
    changed = differences(lake, plan, before)
    lines = [
        f"{dotted(key)}: {own.added:,} rows added, {own.changed:,} changed, {own.removed:,} removed"
        for key, own in changed.items()
        if own != Difference()
    ]
    for column, years in reported_totals(lake, plan, before, changed).items():
        lines += [
            f"{column} in {year}: {'?' if old is None else f'{old:,.2f}'} before, {new:,.2f} after"
            for year, old, new in years
        ]
    return lines
