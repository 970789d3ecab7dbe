"""Which partitions of a table to replace together."""

from collections import Counter

from adventureworks_assets.assets.table import Table
from adventureworks_assets.build.auditing import rows_by_year, stored
from adventureworks_assets.build.plan import Plan, Work
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.project import Project

_ROWS_READ = 4_000_000
"""So that memory goes with a year's size."""
_ROWS_WRITTEN = 1_000_000
"""Sorting rows into years as they are written costs more than another query does."""


def keeps_rows(project: Project, table: Table) -> bool:
    """Whether its rows pass through, rather than gather in groups, going by a key that it shares with an input."""
    keys = [own.key for name in table.inputs if (own := project[name].contract) and project[name].year_column]
    return table.from_files or bool(table.contract and table.contract.key and table.contract.key in keys)


def input_rows(lake: Lake, plan: Plan, table: Table) -> Counter[int]:
    """By year, in its files or its partitioned inputs."""
    if table.from_files:
        parts = [Counter(delivery.reading.years) for delivery in lake.ledger.counting(table.name)]
    else:
        yearly = (source for name in table.inputs if (source := plan.project[name]).year_column)
        parts = [rows_by_year(stored(lake, source.key).data_files) for source in yearly]
    return sum(parts, Counter())


def batches(lake: Lake, plan: Plan, table: Table, work: Work) -> list[frozenset[int]]:
    """Apache Spark spills to disk, and compiles each query, so it takes all at once."""
    if not (lake.engine.is_embedded and table.year_column):
        return [frozenset(work.fingerprints)]
    rows, limit = input_rows(lake, plan, table), _ROWS_WRITTEN if keeps_rows(plan.project, table) else _ROWS_READ
    groups: list[set[int]] = [set()]
    for part in sorted(work.fingerprints, key=lambda part: rows[part]):
        if groups[-1] and rows[part] + sum(rows[other] for other in groups[-1]) > limit:
            groups.append(set())
        groups[-1].add(part)
    return list(map(frozenset, groups))
