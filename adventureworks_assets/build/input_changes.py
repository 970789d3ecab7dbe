"""What this run has changed in a table's inputs, and which of its groups of rows that touches."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import pyspark.sql.types as T
from pyspark.sql import DataFrame

from adventureworks_assets.assets.table import Table
from adventureworks_assets.build.auditing import stored
from adventureworks_assets.build.plan import LARGEST_APPEND, Plan, RowChange
from adventureworks_assets.lake.engine import union
from adventureworks_assets.lake.keys import Keys
from adventureworks_assets.lake.lake import Lake

Frames = Mapping[str, DataFrame]


@dataclass(frozen=True)
class InputChanges:
    column: str
    """By which rows form groups."""
    is_by_month: bool
    rows: dict[str, RowChange]
    """Of the inputs that have the groups."""
    earlier: dict[str, DataFrame]
    """The changed inputs under `looks_up` and `adds`, as they were."""
    further: DataFrame | None = None
    """Groups whose own rows are as they were, but not what they look up."""

    @property
    def touched(self) -> DataFrame:
        sides = (side for change in self.rows.values() for side in (change.before, change.after))
        return union(side.select(self.column) for side in (*sides, self.further) if side)

    @property
    def whole_groups(self) -> Keys | None:
        """The touched groups, if each input's change holds just those, whole."""
        keys, *others = {change.keys for change in self.rows.values()}
        return keys if keys.columns == [self.column] and not (others or self.further) else None


def input_changes(lake: Lake, plan: Plan, table: Table, inputs: Frames) -> InputChanges | None:
    """None where that is not known, or is too much."""
    column, rows, earlier = str(table.incremental_by), {}, {}
    for source in (source for name in table.inputs if (source := plan.project[name]).key in plan.work):
        known = plan.shares if source.name in table.shares_of else plan.row_changes
        if source.name in table.taken_whole and source.key in plan.earlier:
            earlier[source.name] = lake.engine.table(plan.earlier[source.key])
        elif source.name not in table.taken_whole and source.key in known:
            rows[source.name] = known[source.key]
        else:
            return None
    contracts = filter(None, (plan.project[name].contract for name in table.inputs))
    is_by_month = not table.shares_of and any(T.StructField(column, T.DateType()) in own.struct for own in contracts)
    own = InputChanges(column, is_by_month, rows or _no_rows(table, inputs), earlier)
    changes = _with_further_groups(lake, plan, table, inputs, own) if earlier.keys() & set(table.looks_up) else own
    return changes if changes and (changes.whole_groups or not table.shares_of) else None


def _no_rows(table: Table, inputs: Frames) -> dict[str, RowChange]:
    column = str(table.incremental_by)
    grouped = [name for name in inputs if name in table.shares_of or column in inputs[name].columns]
    none = Keys(inputs[table.inputs[0]].select(column).limit(0), [column], None, None)
    return {name: RowChange(None, inputs[name].limit(0), none) for name in grouped if name not in table.taken_whole}


def _with_further_groups(
    lake: Lake, plan: Plan, table: Table, inputs: Frames, changes: InputChanges
) -> InputChanges | None:
    assert table.contract
    first, found = stored(lake, plan.project[table.inputs[0]].key), []
    for name in changes.earlier.keys() & set(table.looks_up):
        dimension = plan.project[name].contract
        assert dimension
        used = [own for own in dimension.names if own in (*dimension.key, *table.contract.names)]
        old, new = changes.earlier[name].select(*used), inputs[name].select(*used)
        members = Keys.of(lake.engine, old.subtract(new).union(new.subtract(old)), dimension.key)
        found.append(members.rows_in(lake.engine.table(first)).select(changes.column))
    # Such groups lie all over the input, and to find their rows costs a table of sums more than to be replaced.
    most = int(LARGEST_APPEND * first.rows) if changes.column in table.contract.key else 0
    further, rows = lake.engine.keep(union(found).join(changes.touched, changes.column, "left_anti").limit(most + 1))
    return None if rows > most else replace(changes, further=further if rows else None)
