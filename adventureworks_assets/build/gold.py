"""The rows of a table that is made from others."""

from collections.abc import Collection

import pyspark.sql.functions as F
import pyspark.sql.types as T

from adventureworks_assets.assets.table import Table
from adventureworks_assets.build.batches import batches
from adventureworks_assets.build.incremental import changed_rows
from adventureworks_assets.build.input_changes import Frames, as_given
from adventureworks_assets.build.plan import Plan, Work
from adventureworks_assets.build.rows import Append, Replace
from adventureworks_assets.lake.engine import in_partitions
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.records import REST


def inputs_for(lake: Lake, plan: Plan, table: Table, inputs: Frames, partitions: Collection[int], back: int) -> Frames:
    """Of each partitioned input, the years that these partitions are made from."""
    years = lake.settings.years
    read = {year if year in years else REST for part in partitions for year in range(part - back, part + 1)}
    return {
        name: lake.engine.for_grouping(frame.where(in_partitions(F.col(column), read, years)), column)
        if (column := table.year_column and plan.project[name].year_column)
        else frame
        for name, frame in inputs.items()
    }


def awaits_a_file(lake: Lake, plan: Plan, table: Table) -> bool:
    """Before an extra table's first file, its columns are unknown and what follows from it is empty."""
    sources = (plan.project[name] for name in table.inputs)
    return any(
        source.from_files and not source.contract and not lake.ledger.counting(source.name) for source in sources
    )


def gold_rows(lake: Lake, plan: Plan, table: Table, work: Work, inputs: Frames) -> Replace | Append:
    assert table.transform
    if table.history_of:
        return Replace({frozenset([REST]): table.transform(plan.delivered[table.name])})
    if awaits_a_file(lake, plan, table):
        columns = table.contract.struct if table.contract else T.StructType().add("no_file_yet", T.StringType())
        return Replace({frozenset(work.fingerprints): lake.engine.empty(columns)})
    inputs = {name: as_given(plan.project, table, name, frame) for name, frame in inputs.items()}
    if work.appends and (rows := changed_rows(lake, plan, table, work, inputs)):
        return rows
    return Replace(
        {
            batch: table.transform(**inputs_for(lake, plan, table, inputs, batch, table.years_back))
            for batch in batches(lake, plan, table, work)
        }
    )
