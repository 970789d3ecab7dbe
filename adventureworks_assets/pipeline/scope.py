"""The years of a table that a step rebuilds, and those that it keeps."""

from collections.abc import Mapping
from dataclasses import dataclass

import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.assets.table import Table
from adventureworks_assets.errors import Refusal
from adventureworks_assets.lake.engine import is_among
from adventureworks_assets.lake.records import REST, Partition
from adventureworks_assets.pipeline.run import Run


@dataclass(frozen=True)
class Scope:
    rebuilt: dict[int, str]
    """The partitions to build, with their new fingerprints."""
    kept: dict[int, Partition]
    """The records of the others."""
    other_years: list[int]
    """The delivered years that stay as they are."""

    @classmethod
    def of(cls, run: Run, table: Table, requested_years: list[int]) -> "Scope":
        """The requested years that are stale, and the rest whenever it is."""
        planner, snapshot = run.planner(), run.lake.tables.get(table.key)
        wanted = planner.wanted(table)
        stale = set(wanted) if run.options.full else planner.stale(table, wanted)
        rebuilt = {part: wanted[part] for part in stale & {REST, *(run.only_years or requested_years)}}
        others = [year for year in wanted if year != REST and year not in rebuilt]
        if rebuilt and others and snapshot and not snapshot.has_shape(run.contract(table).struct.json()):
            raise Refusal(f"The columns of {table.key} have changed. Materialize all its years in one run.")
        stored = snapshot.build.partitions if snapshot and snapshot.build else {}
        return cls(rebuilt, {part: stored[part] for part in wanted if part in stored and part not in rebuilt}, others)

    def inside(self, frame: DataFrame, year_column: str | None) -> DataFrame:
        if not year_column or (REST in self.rebuilt and not self.other_years):
            return frame
        year = F.col(year_column)
        if REST in self.rebuilt:
            return frame.where(~year.isin(self.other_years))
        return frame.where(is_among(year, self.rebuilt))

    def batches(self, rows_by_year: Mapping[int, int], limit: float) -> list["Scope"]:
        """Large years one at a time, so that memory goes with a year's size; small ones together."""
        groups: list[list[int]] = [[]]
        for part in sorted(self.rebuilt):
            held = sum(rows_by_year.get(year, 0) for year in groups[-1])
            if groups[-1] and held + rows_by_year.get(part, 0) > limit:
                groups.append([])
            groups[-1].append(part)
        years = sorted({*self.rebuilt, *self.other_years} - {REST})
        return [
            Scope({part: self.rebuilt[part] for part in group}, self.kept, [y for y in years if y not in group])
            for group in groups
        ]

    @property
    def only_year(self) -> int | None:
        return next(iter(self.rebuilt)) if len(self.rebuilt) == 1 and REST not in self.rebuilt else None

    def slice_of(self, year: int) -> int:
        return year if year in self.rebuilt else REST

    def kept_years(self, present: set[int]) -> set[int]:
        return set(self.other_years) if REST in self.rebuilt else present - set(self.rebuilt)
