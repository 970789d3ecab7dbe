"""What a table's columns must add up to, going by its inputs."""

from collections.abc import Collection, Mapping
from typing import Any

import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.assets.table import Table
from adventureworks_assets.build.auditing import checks_of, stored
from adventureworks_assets.build.gold import awaits_a_file, inputs_for
from adventureworks_assets.build.input_changes import as_given
from adventureworks_assets.build.plan import Plan
from adventureworks_assets.digest import digest
from adventureworks_assets.lake.engine import in_partitions
from adventureworks_assets.lake.lake import Lake


def expected_totals(
    lake: Lake, plan: Plan, table: Table, partitions: Collection[int], given: Mapping[str, DataFrame] | None = None
) -> dict[str, Any]:
    """Of these partitions, or of the rows that were made from the `given` inputs."""
    if "reconciled" not in checks_of(table) or awaits_a_file(lake, plan, table) or not table.contract:
        return {}

    def rows_of(name: str) -> DataFrame:
        whole = {name: as_given(plan.project, table, name, lake.engine.table(stored(lake, plan.project[name].key)))}
        return (given or inputs_for(lake, plan, table, whole, partitions, 0))[name]

    totals: dict[str, Any] = {}
    if table.expected_totals:
        totals = table.expected_totals(**{name: rows_of(name) for name in table.inputs}).collect()[0].asDict()
    for name, columns in table.contract.sums.items():
        source, question = plan.project[name], digest(name, sorted(partitions), bool(table.year_column), columns)
        if given:
            totals |= _summed(given[name], columns)
        elif (recorded := _recorded(lake, table, source, partitions, columns)) is not None:
            totals |= recorded
        else:
            if question not in plan.sums:
                frame = rows_of(name)
                if table.year_column and source.dated_by and not source.year_column:
                    frame = frame.where(in_partitions(F.year(source.dated_by), partitions, lake.settings.years))
                plan.sums[question] = _summed(frame, columns)
            totals |= plan.sums[question]
    return totals


def _summed(frame: DataFrame, columns: Mapping[str, str]) -> dict[str, Any]:
    return frame.agg(*[F.sum(column).alias(own) for own, column in columns.items()]).collect()[0].asDict()


def _recorded(
    lake: Lake, table: Table, source: Table, partitions: Collection[int], columns: Mapping[str, str]
) -> dict[str, Any] | None:
    """What the input's commit recorded, which holds even if the engine were to miss a file. None if it did not."""
    build = lake.tables.build(source.key)
    if build is None or (table.year_column and not source.year_column):
        return None
    parts = [
        own for part, own in build.partitions.items() if own.rows and (part in partitions or not table.year_column)
    ]
    if not all(part.totals.keys() >= set(columns.values()) for part in parts):
        return None
    return {own: sum(part.totals[column] for part in parts) for own, column in columns.items()}
