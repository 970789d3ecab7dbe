"""Writing a table's next version to files that no reader sees."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

import pyspark.sql.functions as F
import pyspark.sql.types as T
from pyspark.sql import DataFrame

from adventureworks_assets.assets.table import Table
from adventureworks_assets.build.fingerprints import partition_of
from adventureworks_assets.build.rows import Append, Replace
from adventureworks_assets.errors import Unavailable
from adventureworks_assets.lake.delta import DataFile, Snapshot, rows_in
from adventureworks_assets.lake.engine import in_partitions, union
from adventureworks_assets.lake.keys import Keys
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.quality.audit import conform, pandera_check
from adventureworks_assets.quality.checks import require
from adventureworks_assets.quality.contract import Contract

_SMALL_FILES = 16
"""An append compacts a year's small files once there are this many."""


@dataclass(frozen=True)
class Staged:
    new: list[DataFile]
    kept: list[DataFile]
    gone: DataFrame | None
    """The rows that leave the table, if any."""
    gone_rows: int
    rewritten: list[DataFile] = field(default_factory=list)
    """Rows that stay, in new files."""


@dataclass(frozen=True)
class Stager:
    lake: Lake
    table: Table
    contract: Contract

    def replace(self, before: Snapshot | None, rows: Replace, passing: Counter[int]) -> Staged:
        """`passing` holds each year's rows, where they pass through the transformation rather than gather in groups."""
        table, years = self.table, self.lake.settings.years

        def write(batch: frozenset[int], frame: DataFrame) -> list[DataFile]:
            # Silver was given only the batch's rows. Gold also makes some for other years, from whole inputs.
            if table.year_column and not table.from_files:
                frame = frame.where(in_partitions(F.col(table.year_column), batch, years))
            return self._write(
                frame, next(iter(batch)) if len(batch) == 1 else None, sum(map(passing.__getitem__, batch))
            )

        # A second batch fills the gaps of the first, unless each holds its groups in memory.
        with self._conforming(*rows.frames.values()) as frames, ThreadPoolExecutor(2 if passing else 1) as pool:
            written = pool.map(write, rows.frames, frames)
            new = [file for files in written for file in files]
        if before is None:
            return Staged(new, [], None, 0)
        replaced = frozenset[int]().union(*rows.frames)
        gone = [file for file in before.data_files if partition_of(table, file.year, years) in replaced]
        return Staged(
            new, _without(before, gone), self.lake.engine.table(before, gone) if gone else None, rows_in(gone)
        )

    def append(self, before: Snapshot, rows: Append) -> Staged:
        """Only the files that hold one of the keys are written again, and small ones once there are many."""
        engine, keys = self.lake.engine, rows.keys
        with self._conforming(rows.frame) as (frame,):
            new, near = self._write(frame), list(filter(keys.may_be_in, before.data_files))
        hit = self._holding(before, near, keys) if near and not rows.are_new else []
        gone, gone_files = engine.keep_files(keys.rows_in(engine.table(before, hit))) if hit else (None, [])
        small = [file for file in before.data_files if file.rows < self.lake.settings.small_file_rows]
        crowded = {year for year, files in Counter(file.year for file in small).items() if files >= _SMALL_FILES}
        hit, rewritten = list(dict.fromkeys(hit + [file for file in small if file.year in crowded])), []
        for year in sorted({file.year for file in hit}):
            held = [file for file in hit if file.year == year]
            rewritten += self._write(keys.rows_not_in(engine.table(before, held)), year, rows_in(held))
        if (found := rows_in(rewritten)) != (wanted := rows_in(hit) - rows_in(gone_files)):
            raise Unavailable(f"{self.table.key}: {wanted:,} rows were to be kept, but {found:,} were written.")
        return Staged(new, _without(before, hit), gone, rows_in(gone_files), rewritten)

    def _holding(self, before: Snapshot, files: list[DataFile], keys: Keys) -> list[DataFile]:
        numbered = union(
            self.lake.engine.table(before, [file]).select(*keys.columns, F.lit(n).alias("_file"))
            for n, file in enumerate(files)
        )
        return [files[n] for (n,) in keys.rows_in(numbered).select("_file").distinct().collect()]

    @contextmanager
    def _conforming(self, *frames: DataFrame) -> Iterator[list[DataFrame]]:
        """pandera checks them while they are written. Its verdict goes before any error of that write."""
        with ThreadPoolExecutor(1) as thread:
            checks = [thread.submit(pandera_check, self.table.key, frame, self.contract) for frame in frames]
            try:
                yield [conform(frame, self.contract) for frame in frames]
            finally:
                for check in checks:
                    require([check.result()])

    def _write(self, frame: DataFrame, only_year: int | None = None, about_rows: int = 0) -> list[DataFile]:
        ranged = [c.name for c in self.contract.columns if c.name in self.contract.key or c.type == T.DateType()]
        return self.lake.engine.write(frame, self.table.year_column, only_year, ranged, about_rows)


def _without(snapshot: Snapshot, files: list[DataFile]) -> list[DataFile]:
    left_out = set(files)
    return [file for file in snapshot.data_files if file not in left_out]
