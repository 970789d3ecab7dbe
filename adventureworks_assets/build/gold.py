"""The rows of a table that is made from others: whole years, or only what a small change touches."""

from collections.abc import Collection, Mapping
from datetime import date
from functools import reduce
from operator import or_

import pyspark.sql.functions as F
import pyspark.sql.types as T
from pyspark.sql import Column, DataFrame

from adventureworks_assets.assets.table import Table
from adventureworks_assets.build.plan import Plan, RowChange, Work
from adventureworks_assets.build.rows import Append, Replace
from adventureworks_assets.lake.engine import in_partitions, union
from adventureworks_assets.lake.keys import Keys
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.records import REST
from adventureworks_assets.quality.contract import Contract
from adventureworks_assets.quality.vocabulary import ratio

Frames = Mapping[str, DataFrame]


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
    change = plan.row_changes.get(plan.project[table.inputs[0]].key) if work.appends else None
    if change and (rows := _after(change, lake, plan, table, work, inputs)):
        return rows
    return Replace(
        {
            batch: table.transform(**inputs_for(lake, plan, table, inputs, batch, table.years_back))
            for batch in work.batches
        }
    )


def _after(
    change: RowChange, lake: Lake, plan: Plan, table: Table, work: Work, inputs: Frames
) -> Replace | Append | None:
    """None where the table's shape allows no short cut."""
    contract, column, source, engine = (
        table.contract,
        str(table.incremental_by),
        plan.project[table.inputs[0]],
        lake.engine,
    )
    snapshot, whole, partitions = lake.tables.get(table.key), lake.tables.get(source.key), frozenset(work.fingerprints)
    assert contract and snapshot and whole and source.contract

    def made_from(lines: DataFrame) -> DataFrame:
        assert table.transform
        lines = engine.for_grouping(lines, source.year_column) if source.year_column else lines
        return table.transform(**{**inputs, source.name: lines}).select(*contract.names)

    touched = change.before.select(column).union(change.after.select(column))
    if source.contract.struct[column].dataType == T.DateType():
        own = next((name for name in contract.key if contract.struct[name].dataType == T.DateType()), None)
        months = [month for (month,) in touched.select(F.trunc(column, "month")).distinct().collect()]
        if own is None or not months:
            return None
        spans = Keys(touched, [column], min(months), _next_month(max(months)))
        lines = engine.table(whole, list(filter(spans.may_be_in, whole.data_files))).where(_in_months(column, months))
        kept = engine.table(snapshot).where(~_in_months(own, months))
        return Replace({partitions: union([kept, made_from(lines).where(_in_months(own, months))])})
    before, after = change.before, change.after
    groups = Keys.of(engine, touched, [column]) if change.whole_by != [column] or column in contract.key else None
    if groups and change.whole_by != [column]:
        after, _ = engine.keep(groups.rows_in(engine.table(whole, list(filter(groups.may_be_in, whole.data_files)))))
        before = union([after.join(change.after, source.contract.key, "left_anti"), change.before])
    if groups and column in contract.key:
        return Append(made_from(after), groups, inputs={**inputs, source.name: after})
    taken_out = made_from(before).withColumns({name: -F.col(name) for name in contract.adding})
    return Replace({partitions: _added_up(union([engine.table(snapshot), made_from(after), taken_out]), contract)})


def _next_month(month: date) -> date:
    return date(month.year + month.month // 12, month.month % 12 + 1, 1)


def _in_months(column: str, months: list[date]) -> Column:
    return reduce(or_, [(F.col(column) >= month) & (F.col(column) < _next_month(month)) for month in months])


def _added_up(rows: DataFrame, contract: Contract) -> DataFrame:
    """One row per key. A column that neither adds up nor is a ratio follows from the key."""
    ratios = {c.name: ratio(*c.metadata["ratio_of"]) for c in contract.columns if "ratio_of" in c.metadata}
    measured = [name for name in contract.names if name not in contract.key and name not in ratios]
    sums = rows.groupBy(*contract.key).agg(*[(F.sum if n in contract.adding else F.max)(n).alias(n) for n in measured])
    sums = sums.where(reduce(or_, [F.col(name) != 0 for name in contract.adding]))
    return sums.withColumns(ratios) if ratios else sums
