"""Frames from the lake's files, and files from frames."""

import json
import os
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, reduce
from operator import or_
from posixpath import basename, dirname
from typing import Any

import pyarrow.parquet as pq
import pyspark.sql.functions as F
import pyspark.sql.types as T
from pyspark.sql import Column, DataFrame, DataFrameWriter, SparkSession

from adventureworks_assets.lake.checksums import is_sealed, sealed_name
from adventureworks_assets.lake.delta import DataFile, Snapshot, by_year, rows_in, year_in
from adventureworks_assets.lake.records import REST
from adventureworks_assets.lake.session import open_session
from adventureworks_assets.lake.table_files import write_with_arrow
from adventureworks_assets.settings import Settings
from adventureworks_assets.storage import LocalStore, Store, Stored

_ROWS_FOR_ONE_TASK = 100_000


def union(frames: Iterable[DataFrame]) -> DataFrame:
    return reduce(lambda one, other: one.unionByName(other), frames)


def in_partitions(year: Column, partitions: Collection[int], years: range) -> Column:
    """By ranges: from an equality Sail would learn that the year is constant. See `Engine.for_grouping`."""
    if REST in partitions:
        others = [own for own in years if own not in partitions]
        return ~F.coalesce(year, F.lit(REST)).isin(others) if others else F.lit(True)
    firsts = sorted(own for own in partitions if own - 1 not in partitions)
    lasts = sorted(own for own in partitions if own + 1 not in partitions)
    return reduce(or_, [(year > first - 1) & (year < last + 1) for first, last in zip(firsts, lasts, strict=True)])


def schema_of(frame: DataFrame) -> T.StructType:
    return T.StructType([T.StructField(field.name, field.dataType) for field in frame.schema])


class Engine:
    def __init__(self, settings: Settings, store: Store, work: str) -> None:
        self._settings, self._store, self._work = settings, store, work
        self.is_embedded = settings.spark == "embedded"
        self._known_by_name: dict[tuple[str, frozenset[str]], bool] = {}

    @cached_property
    def spark(self) -> SparkSession:
        os.environ.update(self._store.engine_variables)
        session = open_session(self._settings)
        if self.is_embedded:
            session.sql(
                f"set datafusion.execution.soft_max_rows_per_output_file = {self._settings.file_rows}"
            ).collect()
        return session

    def start(self) -> None:
        """pyspark cannot even build an expression without a session."""
        self.spark  # noqa: B018

    def url(self, key: str) -> str:
        return self._store.engine_url(key, self.is_embedded)

    def table(self, snapshot: Snapshot, files: Sequence[DataFile] | None = None) -> DataFrame:
        schema = T.StructType.fromJson(json.loads(snapshot.schema_json))
        return self.read(snapshot.data_files if files is None else files, schema, snapshot.year_column)

    def read(self, files: Sequence[DataFile], schema: T.StructType, year_column: str | None = None) -> DataFrame:
        """In as few scans as the engine allows, because it plans and compiles each branch of a union."""
        rows = rows_in(files)
        if not (files and year_column):
            return self.sized(self.read_parquet([file.key for file in files], schema), rows)
        roots = defaultdict(list)
        for file in files:
            roots[file.key.rpartition(f"/{year_column}=")[0]].append(file)
        scans = (scan for root, own in roots.items() for scan in self._scans(root, own, schema, year_column))
        return self.sized(union(scan.select(*schema.names) for scan in scans), rows)

    def sized(self, frame: DataFrame, rows: int) -> DataFrame:
        """Apache Spark groups a single partition without a shuffle, which would cost more than few rows do."""
        return frame if self.is_embedded or rows > _ROWS_FOR_ONE_TASK else frame.coalesce(1)

    def _scans(self, root: str, files: list[DataFile], schema: T.StructType, year_column: str) -> list[DataFrame]:
        """Delta keeps a partition's value out of its files, and in the name of their folder."""
        reader, years = self.spark.read.schema(schema), by_year(files)
        if not self.is_embedded:
            return [reader.option("basePath", self.url(root)).parquet(*[self.url(file.key) for file in files])]
        names = frozenset(file.name for file in files)
        if len(years) > 1 and REST not in years and self._are_known_by_name(root, names):
            return [reader.option("pathGlobFilter", f"{{{','.join(names)}}}").parquet(self.url(root) + "/")]
        stored = T.StructType([field for field in schema if field.name != year_column])
        return [
            self.read_parquet(keys, stored).select("*", F.lit(year).alias(year_column)) for year, keys in years.items()
        ]

    def _are_known_by_name(self, root: str, names: frozenset[str]) -> bool:
        """Sail reads the folders' names only as it lists a table, and then takes any file with one of these."""
        if (root, names) not in self._known_by_name:
            found = sorted(name for file in self._store.files(root) if (name := basename(file.key)) in names)
            self._known_by_name[root, names] = found == sorted(filter(is_sealed, names))
        return self._known_by_name[root, names]

    def read_parquet(self, keys: Sequence[str], schema: T.StructType) -> DataFrame:
        if not keys:
            return self.empty(schema)
        return self.spark.read.schema(schema).option("recursiveFileLookup", "true").parquet(*map(self.url, keys))

    def for_grouping(self, frame: DataFrame, year_column: str) -> DataFrame:
        """Sail takes a constant year for a sort order, and grouping by it is then twenty times slower."""
        if not self.is_embedded:
            return frame
        # A zero that the planner cannot see through.
        return frame.withColumn(year_column, F.col(year_column) + F.expr("(select int(max(id)) from range(1))"))

    def empty(self, schema: T.StructType) -> DataFrame:
        return self.spark.range(0).select(*[F.lit(None).cast(f.dataType).alias(f.name) for f in schema])

    def write(
        self,
        frame: DataFrame,
        year_column: str | None = None,
        only_year: int | None = None,
        ranged: Sequence[str] = (),
        about_rows: int = 0,
    ) -> list[DataFile]:
        """Files that no reader sees yet. Told that all rows are of `only_year`, the engine need not sort them."""
        folder = f"{self._work}/{uuid.uuid4().hex}"
        if year_column and only_year:
            self._write_whole(frame.drop(year_column), f"{folder}/{year_column}={only_year}", about_rows)
        elif year_column:
            self._save(frame.write.partitionBy(year_column), folder)
        else:
            self._write_whole(frame, folder, about_rows)
        written = [f for f in self._store.files(folder) if f.key.endswith(".parquet") and "/_temporary/" not in f.key]
        with ThreadPoolExecutor(4) as pool:
            return list(filter(None, pool.map(lambda file: self._seal(file, year_column, ranged), written)))

    def _write_whole(self, frame: DataFrame, folder: str, about_rows: int) -> None:
        file_rows = self._settings.file_rows
        # Each core writes files of its own, and those are not to be small.
        is_large = about_rows > (os.cpu_count() or 1) * file_rows / 2
        if is_large and self.is_embedded and isinstance(self._store, LocalStore):
            write_with_arrow(frame, self._store.root / folder, file_rows)
        else:
            self._save(frame.write, folder)

    def _save(self, writer: DataFrameWriter, folder: str) -> None:
        if not self.is_embedded:
            writer = writer.option("maxRecordsPerFile", self._settings.file_rows)
        writer.parquet(self.url(folder) + "/")

    def _seal(self, file: Stored, year_column: str | None, ranged: Sequence[str]) -> DataFile | None:
        with self._store.open(file.key) as content:
            metadata = pq.read_metadata(content)
        if not metadata.num_rows:
            return None
        name = sealed_name(f"part-{uuid.uuid4().hex}", self._store.open(file.key))
        key = f"{dirname(file.key)}/{name}"
        self._store.move(file.key, key)
        return DataFile(key, year_in(key, year_column), file.size, metadata.num_rows, _ranges(metadata, ranged))

    def keep(self, frame: DataFrame) -> tuple[DataFrame, int]:
        """Compute a frame once for several uses, since Sail's `cache()` does nothing. With its number of rows."""
        kept, files = self.keep_files(frame)
        return kept, rows_in(files)

    def keep_files(self, frame: DataFrame, ranged: Sequence[str] = ()) -> tuple[DataFrame, list[DataFile]]:
        files = self.write(frame, ranged=ranged)
        return self.read(files, schema_of(frame)), files


def _ranges(metadata: Any, columns: Sequence[str]) -> dict[str, tuple[Any, Any]]:
    groups, ranges = [metadata.row_group(n) for n in range(metadata.num_row_groups)], {}
    for position, name in enumerate(metadata.schema.names):
        found = [group.column(position).statistics for group in groups] if name in columns else []
        if found and all(each and each.has_min_max for each in found):
            ranges[name] = min(each.min for each in found), max(each.max for each in found)
    return ranges
