"""The rows of a table whose inputs were appended to, from only the groups of rows that the change touches."""

from collections.abc import Mapping
from datetime import date
from functools import reduce
from operator import or_

import pyspark.sql.functions as F
import pyspark.sql.types as T
from pyspark.sql import Column, DataFrame

from adventureworks_assets.assets.table import Table
from adventureworks_assets.build.plan import Plan, RowChange, Work
from adventureworks_assets.build.rows import Append, Replace
from adventureworks_assets.lake.engine import union
from adventureworks_assets.lake.keys import Keys
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.quality.audit import conform
from adventureworks_assets.quality.contract import Contract
from adventureworks_assets.quality.vocabulary import ratio

Frames = Mapping[str, DataFrame]


def changed_rows(lake: Lake, plan: Plan, table: Table, work: Work, inputs: Frames) -> Replace | Append | None:
    """None where an input was replaced after all, or the table's shape allows no short cut."""
    sources = [source for name in table.inputs if (source := plan.project[name]).key in plan.work]
    known = {s.name: (plan.shares if s.name in table.shares_of else plan.row_changes).get(s.key) for s in sources}
    changes = {name: change for name, change in known.items() if change}
    if not table.contract or len(changes) < len(sources):
        return None
    step, share = _Increment(lake, plan, table, table.contract, changes, inputs), None
    if table.shares_of and not step.is_by_groups:
        return None
    if not table.shares_of and sources[0].contract and sources[0].contract.struct[step.column].dataType == T.DateType():
        rows = step.with_months_anew()
    elif step.column in table.contract.key:
        return step.groups_anew()
    else:
        rows, share = step.with_difference_added()
    return Replace({frozenset(work.fingerprints): rows}, share=share) if rows else None


class _Increment:
    def __init__(
        self, lake: Lake, plan: Plan, table: Table, contract: Contract, changes: dict[str, RowChange], inputs: Frames
    ) -> None:
        self._lake, self._engine, self._table, self._contract = lake, lake.engine, table, contract
        self._project, self._changes, self._inputs = plan.project, changes, inputs
        self._sources, self.column = [plan.project[name] for name in changes], str(table.incremental_by)
        self._keys = next(iter(changes.values())).keys

    @property
    def is_by_groups(self) -> bool:
        """Whether each input's change holds the same groups, whole."""
        return self._keys.columns == [self.column] and all(own.keys is self._keys for own in self._changes.values())

    @property
    def _touched(self) -> DataFrame:
        sides = (side for change in self._changes.values() for side in (change.before, change.after))
        return union(side.select(self.column) for side in sides if side)

    def with_months_anew(self) -> DataFrame | None:
        """For a table with a date in its key."""
        own = next((name for name in self._contract.key if self._contract.struct[name].dataType == T.DateType()), None)
        months = [month for (month,) in self._touched.select(F.trunc(self.column, "month")).distinct().collect()]
        if own is None or not months:
            return self._stored() if own else None
        span = Keys(self._touched, [self.column], min(months), _next_month(max(months)))
        lines = {s.name: self._near(s, span).where(_in_months(self.column, months)) for s in self._sources}
        kept = self._stored().where(~_in_months(own, months))
        return union([kept, self._made_from(lines).where(_in_months(own, months))])

    def groups_anew(self) -> Append:
        """For a table with the column in its key."""
        groups, before, after = self._groups()
        build = self._lake.tables.build(self._table.key)
        # An outer join with an unchanged input gives rows to other groups too, and may have given some to a new one.
        may_be_new = self.is_by_groups and not any(change.before for change in self._changes.values())
        are_new = may_be_new and bool(build and build.rows) and groups.rows_in(self._made_from(before)).isEmpty()
        return Append(groups.rows_in(self._made_from(after)), groups, are_new, inputs={**self._inputs, **after})

    def with_difference_added(self) -> tuple[DataFrame | None, RowChange | None]:
        """For a table of sums. Beside them it may have ratios, and the columns of dimensions."""
        contract, tables = self._contract, map(self._project.__getitem__, self._table.inputs)
        ratios = {c.name: ratio(*c.metadata["ratio_of"]) for c in contract.columns if "ratio_of" in c.metadata}
        measured = [name for name in contract.names if name not in contract.key and name not in ratios]
        dimensions = [
            table.contract
            for table in tables
            if table.contract and len(table.contract.key) == 1 and table not in self._sources
        ]
        labels = {self._table.year_column, *(name for dimension in dimensions for name in dimension.names)}
        if not contract.adding or not labels.issuperset(set(measured) - set(contract.adding)):
            return None, None
        groups, before, after = self._groups()
        # What the unchanged inputs give is on both sides, and cancels out.
        was, now = self._made_from(before), self._made_from(after)
        parts = [self._stored(), now, was.withColumns({name: -F.col(name) for name in contract.adding})]
        merged = [(F.sum if name in contract.adding else F.max)(name).alias(name) for name in measured]
        sums = union(parts).groupBy(*contract.key).agg(*merged)
        sums = sums.where(reduce(or_, [F.col(name) != 0 for name in contract.adding]))
        return sums.withColumns(ratios) if ratios else sums, RowChange(was, now, groups)

    def _groups(self) -> tuple[Keys, Frames, Frames]:
        """The groups that were touched, and all their rows in each changed input: as they were, and as they are."""
        before = {name: change.before or change.after.limit(0) for name, change in self._changes.items()}
        after = {name: change.after for name, change in self._changes.items()}
        if self.is_by_groups:
            return self._keys, before, after
        keys = Keys.of(self._engine, self._touched, [self.column])
        for source in self._sources:
            assert source.contract
            now, _ = self._engine.keep(keys.rows_in(self._near(source, keys)))
            untouched = now.join(after[source.name], source.contract.key, "left_anti")
            before[source.name], after[source.name] = union([untouched, before[source.name]]), now
        return keys, before, after

    def _stored(self) -> DataFrame:
        snapshot = self._lake.tables.get(self._table.key)
        assert snapshot
        return self._engine.table(snapshot)

    def _near(self, source: Table, keys: Keys) -> DataFrame:
        snapshot = self._lake.tables.get(source.key)
        assert snapshot
        return self._engine.table(snapshot, list(filter(keys.may_be_in, snapshot.data_files)))

    def _made_from(self, lines: Frames) -> DataFrame:
        assert self._table.transform
        grouped = {
            s.name: self._engine.for_grouping(lines[s.name], s.year_column) for s in self._sources if s.year_column
        }
        return conform(self._table.transform(**{**self._inputs, **lines, **grouped}), self._contract)


def _next_month(month: date) -> date:
    return date(month.year + month.month // 12, month.month % 12 + 1, 1)


def _in_months(column: str, months: list[date]) -> Column:
    return reduce(or_, [(F.col(column) >= month) & (F.col(column) < _next_month(month)) for month in months])
