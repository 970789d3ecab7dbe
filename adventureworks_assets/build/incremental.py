"""The rows of a table whose inputs changed a little, from only the groups of rows that the change touches."""

from datetime import date
from functools import reduce
from operator import or_

import pyspark.sql.functions as F
from pyspark.sql import Column, DataFrame

from adventureworks_assets.assets.table import Table
from adventureworks_assets.build.auditing import stored
from adventureworks_assets.build.input_changes import Frames, InputChanges, input_changes
from adventureworks_assets.build.plan import Plan, RowChange, Work
from adventureworks_assets.build.rows import Append, Replace
from adventureworks_assets.lake.engine import union
from adventureworks_assets.lake.keys import Keys
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.project import Project
from adventureworks_assets.quality.audit import EXACT_NUMBERS, conform
from adventureworks_assets.quality.contract import Contract
from adventureworks_assets.quality.vocabulary import ratio


def changed_rows(lake: Lake, plan: Plan, table: Table, work: Work, inputs: Frames) -> Replace | Append | None:
    """None where an input was replaced after all, or the table's shape allows no short cut."""
    if not (table.contract and (changes := input_changes(lake, plan, table, inputs))):
        return None
    step, share = _Increment(lake, plan.project, table, table.contract, changes, inputs), None
    if changes.is_by_month:
        rows = None if changes.earlier else step.with_months_anew()
    elif changes.column in table.contract.key:
        return None if changes.earlier.keys() & set(table.adds) else step.groups_anew()
    else:
        rows, share = step.with_difference_added()
    return Replace({frozenset(work.fingerprints): rows}, share=share) if rows else None


class _Increment:
    def __init__(
        self, lake: Lake, project: Project, table: Table, contract: Contract, changes: InputChanges, inputs: Frames
    ) -> None:
        self._lake, self._engine, self._table, self._contract = lake, lake.engine, table, contract
        self._project, self._changes, self._inputs = project, changes, inputs
        self._sources, self._column = [project[name] for name in changes.rows], changes.column

    def with_months_anew(self) -> DataFrame | None:
        """For a table with the date, or its month, in its key."""
        column, touched = self._column, self._changes.touched
        key = (c for c in self._contract.columns if c.name in self._contract.key)
        own = next((c.name for c in key if c.metadata.get("month_of", c.name) == column), None)
        months = [month for (month,) in touched.select(F.trunc(column, "month")).distinct().collect()]
        if own is None or not months:
            return self._stored() if own else None
        span = Keys(touched, [column], min(months), _next_month(max(months)))
        lines = {s.name: self._near(s, span).where(_in_months(column, months)) for s in self._sources}
        kept = self._stored().where(~_in_months(own, months))
        return union([kept, self._made_from(lines).where(_in_months(own, months))])

    def groups_anew(self) -> Append:
        """For a table with the column in its key."""
        groups, before, after = self._groups()
        build = self._lake.tables.build(self._table.key)
        # An outer join with an unchanged input gives rows to other groups too, and may have given some to a new one.
        may_be_new = bool(self._changes.are_new_groups and build and build.rows)
        are_new = may_be_new and groups.rows_in(self._made_from(before)).isEmpty()
        return Append(groups.rows_in(self._made_from(after)), groups, are_new, inputs={**self._inputs, **after})

    def with_difference_added(self) -> tuple[DataFrame | None, RowChange | None]:
        """For a table of sums. Beside them it may have ratios, and columns of the dimensions in its key."""
        contract, tables = self._contract, map(self._project.__getitem__, self._table.inputs)
        ratios = {c.name: ratio(*c.metadata["ratio_of"]) for c in contract.columns if "ratio_of" in c.metadata}
        labels = [name for name in contract.names if name not in (*contract.adding, *ratios)]
        others = filter(None, (table.contract for table in tables if table not in self._sources))
        dimensions = [own for own in others if len(own.key) == 1 and own.key[0] in contract.key]
        allowed = {*contract.key, self._table.year_column, *(name for own in dimensions for name in own.names)}
        adding = [column for column in contract.columns if column.name in contract.adding]
        # Taking a part away gives neither a null back, nor the same floating-point number.
        are_exact = all(isinstance(c.type, EXACT_NUMBERS) and not c.nullable for c in adding)
        if not (adding and are_exact and allowed.issuperset(labels)):
            return None, None
        groups, before, after = self._groups()
        # What the unchanged inputs give is on both sides, and cancels out.
        was, now = self._made_from(before), self._made_from(after)
        taken_away = was.withColumns({name: -F.col(name) for name in contract.adding})
        parts = union([self._stored(), now, taken_away])
        sums = parts.groupBy(*labels).agg(*[F.sum(name).alias(name) for name in contract.adding])
        has_amounts = reduce(or_, [F.col(name) != 0 for name in contract.adding])
        if any(column.is_positive for column in adding):
            sums = sums.where(has_amounts)
        elif self._changes.earlier or not self._changes.are_new_groups:
            # A row of zeros may have lost its last group, or have others that add nothing. Only all rows can tell.
            sums, _ = self._engine.keep(sums)
            if not sums.where(~has_amounts).isEmpty():
                return None, None
        share = None if self._changes.earlier else RowChange(was, now, groups)
        return sums.withColumns(ratios) if ratios else sums, share

    def _groups(self) -> tuple[Keys, Frames, Frames]:
        """The groups that were touched, and the changed inputs as they were and as they are: of those, all rows."""
        changes = self._changes
        before = changes.earlier | {name: own.before or own.after.limit(0) for name, own in changes.rows.items()}
        after = {name: own.after for name, own in changes.rows.items()}
        if changes.whole_groups:
            return changes.whole_groups, before, after
        keys = Keys.of(self._engine, changes.touched, [self._column])
        for source in self._sources:
            assert source.contract
            now, _ = self._engine.keep(keys.rows_in(self._near(source, keys)))
            untouched = now.join(after[source.name], source.contract.key, "left_anti")
            before[source.name], after[source.name] = union([untouched, before[source.name]]), now
        return keys, before, after

    def _stored(self) -> DataFrame:
        return self._engine.table(stored(self._lake, self._table.key))

    def _near(self, source: Table, keys: Keys) -> DataFrame:
        snapshot = stored(self._lake, source.key)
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
