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
from adventureworks_assets.project import Project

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
    looking_up: DataFrame | None = None
    """Groups whose own rows are as they were, but not what they look up."""

    @property
    def touched(self) -> DataFrame:
        sides = (side for change in self.rows.values() for side in (change.before, change.after))
        return union(side.select(self.column) for side in (*sides, self.looking_up) if side)

    @property
    def whole_groups(self) -> Keys | None:
        """The touched groups, if each input's change holds just those, whole."""
        keys, *others = {change.keys for change in self.rows.values()}
        return keys if keys.columns == [self.column] and not (others or self.looking_up) else None

    @property
    def are_new_groups(self) -> bool:
        return bool(self.whole_groups) and not any(change.before for change in self.rows.values())


def as_given(project: Project, table: Table, name: str, frame: DataFrame) -> DataFrame:
    """Of a dimension that is looked up, a table gets only the columns that it named, since only those are compared."""
    contract = project[name].contract
    if not (contract and name in table.looks_up):
        return frame
    return frame.select(*dict.fromkeys([*contract.key, *table.looks_up[name]]))


def input_changes(lake: Lake, plan: Plan, table: Table, inputs: Frames) -> InputChanges | None:
    """None where that is not known, or is too much."""
    column, rows, earlier = str(table.incremental_by), {}, {}
    for source in (source for name in table.inputs if (source := plan.project[name]).key in plan.work):
        known = plan.shares if source.name in table.shares_of else plan.row_changes
        if source.name in table.compared_inputs and source.key in plan.earlier:
            earlier[source.name] = as_given(
                plan.project, table, source.name, lake.engine.table(plan.earlier[source.key])
            )
        elif source.name not in table.compared_inputs and source.key in known:
            rows[source.name] = known[source.key]
        else:
            return None
    contracts = filter(None, (plan.project[name].contract for name in table.inputs))
    is_by_month = not table.shares_of and any(T.StructField(column, T.DateType()) in own.struct for own in contracts)
    own = InputChanges(column, is_by_month, rows or _no_rows(plan.project, table, inputs), earlier)
    changes = _with_lookups(lake, plan, table, inputs, own) if earlier.keys() & set(table.looks_up) else own
    return changes if changes and (changes.whole_groups or not table.shares_of) else None


def _no_rows(project: Project, table: Table, inputs: Frames) -> dict[str, RowChange]:
    column = str(table.incremental_by)
    grouped = [name for name in inputs if table.has_groups_in(project[name])]
    none = Keys(inputs[table.inputs[0]].select(column).limit(0), [column], None, None)
    return {name: RowChange(None, inputs[name].limit(0), none) for name in grouped}


def _with_lookups(lake: Lake, plan: Plan, table: Table, inputs: Frames, changes: InputChanges) -> InputChanges | None:
    assert table.contract
    first, found = stored(lake, plan.project[table.inputs[0]].key), []
    for name in changes.earlier.keys() & set(table.looks_up):
        dimension = plan.project[name].contract
        assert dimension
        old, new = changes.earlier[name], inputs[name]
        members = Keys.of(lake.engine, old.subtract(new).union(new.subtract(old)), dimension.key)
        found.append(members.rows_in(lake.engine.table(first)).select(changes.column))
    # Such groups lie all over the input, and to find their rows costs a table of sums more than to be replaced.
    most = int(LARGEST_APPEND * first.rows) if changes.column in table.contract.key else 0
    groups, rows = lake.engine.keep(union(found).join(changes.touched, changes.column, "left_anti").limit(most + 1))
    return None if rows > most else replace(changes, looking_up=groups if rows else None)
