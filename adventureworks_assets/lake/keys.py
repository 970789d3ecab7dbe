"""A small set of keys, and finding their rows in a large table without reading all of it."""

from dataclasses import dataclass
from typing import Any

import pyspark.sql.functions as F
from pyspark.sql import DataFrame

from adventureworks_assets.lake.delta import DataFile
from adventureworks_assets.lake.engine import Engine


@dataclass(frozen=True, eq=False)
class Keys:
    frame: DataFrame
    columns: list[str]
    least: Any
    greatest: Any
    """Of the first column. Both are None if there is no key."""

    @classmethod
    def of(cls, engine: Engine, rows: DataFrame, columns: list[str]) -> "Keys":
        frame, files = engine.keep_files(rows.select(*columns).dropna().distinct(), ranged=columns[:1])
        ranges = [file.ranges.get(columns[0]) for file in files]
        if None in ranges:
            ranges = [tuple(frame.agg(F.min(columns[0]), F.max(columns[0])).collect()[0])]
        ends = [end for each in ranges if each for end in each]
        return cls(frame, columns, min(ends, default=None), max(ends, default=None))

    def rows_in(self, rows: DataFrame) -> DataFrame:
        """The range lets an engine pass over most row groups by their statistics."""
        if self.least is None:
            return rows.limit(0)
        near = rows.where(F.col(self.columns[0]).between(F.lit(self.least), F.lit(self.greatest)))
        return near.join(self.frame, self.columns, "left_semi").select(*rows.columns)

    def rows_not_in(self, rows: DataFrame) -> DataFrame:
        return rows.join(self.frame, self.columns, "left_anti").select(*rows.columns)

    def may_be_in(self, file: DataFile) -> bool:
        least, greatest = file.ranges.get(self.columns[0], (self.least, self.greatest))
        return self.least is not None and least <= self.greatest and self.least <= greatest
