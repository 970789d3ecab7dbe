"""Frames from the lake's files, and files from frames. Rows do not pass through this process."""

import math
import os
import uuid
from collections.abc import Iterable, Mapping
from functools import cached_property, reduce
from operator import or_

import pyarrow.parquet as pq
import pyspark.sql.functions as F
import pyspark.sql.types as T
from pyspark.sql import Column, DataFrame, SparkSession

from adventureworks_assets.lake.delta import DataFile, Staged, year_in
from adventureworks_assets.lake.lake import WORK, Lake
from adventureworks_assets.lake.records import REST
from adventureworks_assets.lake.session import open_session

BATCH_ROWS = 4_000_000


def is_among(year: Column, years: Iterable[int]) -> Column:
    """Not an equality, from which Sail would learn that the year is constant: see `Engine.for_grouping`."""
    return reduce(or_, [(year > own - 1) & (year < own + 1) for own in years])


class Engine:
    def __init__(self, lake: Lake) -> None:
        self._settings, self._store = lake.settings, lake.store
        self._embedded = lake.settings.spark == "embedded"

    @property
    def batch_rows(self) -> float:
        """How many rows to build at once, if the years allow.

        Apache Spark spills to disk, so it takes all; `read` relies on that to find its years under one folder.
        """
        return BATCH_ROWS if self._embedded else math.inf

    @cached_property
    def spark(self) -> SparkSession:
        os.environ.update(self._store.engine_variables)
        return open_session(self._settings)

    def url(self, key: str) -> str:
        return self._store.engine_url(key, self._embedded)

    def read(self, files: Mapping[int, list[str]], schema: T.StructType, year_column: str | None = None) -> DataFrame:
        """Delta keeps a partition's value out of its files, so each year gets it back as a constant."""
        every = [key for keys in files.values() for key in keys]
        if year_column and every and not self._embedded:
            # One scan for all years, because Apache Spark compiles code for each branch of a union.
            root = self.url(every[0].rpartition(f"/{year_column}=")[0])
            reader = self.spark.read.schema(schema).option("basePath", root)
            return reader.parquet(*map(self.url, every)).select(*schema.names)
        stored = T.StructType([field for field in schema if field.name != year_column])
        years = []
        for year, keys in files.items():
            if keys:
                reader = self.spark.read.schema(stored).option("recursiveFileLookup", "true")
                frame = reader.parquet(*map(self.url, keys))
                columns = [F.lit(year).alias(name) if name == year_column else F.col(name) for name in schema.names]
                years.append(frame.select(*columns) if year_column else frame)
        return reduce(lambda one, other: one.union(other), years) if years else self.empty(schema)

    def for_grouping(self, frame: DataFrame, year_column: str) -> DataFrame:
        """Sail takes a constant year for a sort order, and grouping by it is then twenty times slower."""
        if not self._embedded:
            return frame
        # A zero that the planner cannot see through.
        return frame.withColumn(year_column, F.col(year_column) + F.expr("(select int(max(id)) from range(1))"))

    def read_as_stored(self, key: str) -> DataFrame:
        return self.spark.read.parquet(self.url(key))

    def empty(self, schema: T.StructType) -> DataFrame:
        return self.spark.range(0).select(*[F.lit(None).cast(f.dataType).alias(f.name) for f in schema])

    def stage(
        self, frame: DataFrame, schema: T.StructType, year_column: str | None = None, only_year: int | None = None
    ) -> Staged:
        """Told that all rows are of `only_year`, the engine need not sort them into folders."""
        folder = f"{WORK}/{uuid.uuid4().hex}"
        if year_column and only_year:
            frame.drop(year_column).write.parquet(self.url(f"{folder}/{year_column}={only_year}") + "/")
        else:
            writer = frame.write.partitionBy(year_column) if year_column else frame.write
            writer.parquet(self.url(folder) + "/")
        files = []
        for file in self._store.files(folder):
            if file.key.endswith(".parquet") and "/_temporary/" not in file.key:
                with self._store.open(file.key) as content:
                    rows = pq.read_metadata(content).num_rows
                files.append(DataFile(file.key, year_in(file.key, year_column), file.size, rows))
        return Staged(schema.json(), year_column, [file for file in files if file.rows])

    def keep(self, frame: DataFrame) -> DataFrame:
        """Compute a frame once for several uses, since Sail's `cache()` does nothing."""
        schema = T.StructType([T.StructField(field.name, field.dataType) for field in frame.schema])
        return self.read({REST: [file.key for file in self.stage(frame, schema).files]}, schema)
