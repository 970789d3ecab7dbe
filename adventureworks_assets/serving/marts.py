"""Marts into DuckDB, through dagster-duckdb-pyspark's IO manager."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import dagster as dg
import pyarrow as pa
from dagster_duckdb_pyspark import DuckDBPySparkIOManager, DuckDBPySparkTypeHandler
from pyspark.sql import DataFrame
from pyspark.sql.connect.dataframe import DataFrame as ConnectDataFrame
from pyspark.sql.utils import is_remote

from adventureworks_assets.assets.keys import asset_key
from adventureworks_assets.serving.views import identifier


def _to_arrow(frame: Any) -> Any:
    if hasattr(type(frame), "toArrow"):
        return frame.toArrow()
    # pyspark 3.5 has no public way to Arrow, and the way through pandas turns decimals into floats.
    if is_remote():
        client = frame.sparkSession.client
        return client.to_table(frame._plan.to_proto(client))[0]
    batches = frame._collect_as_arrow()
    return pa.Table.from_batches(batches) if batches else None


class MartTypeHandler(DuckDBPySparkTypeHandler):
    """Unlike the stock handler, takes Spark Connect frames, inserts by name and computes a frame once."""

    @property
    def supported_types(self) -> list[type]:
        return [DataFrame, ConnectDataFrame]

    def handle_output(self, context: dg.OutputContext, table_slice: Any, obj: Any, connection: Any) -> None:
        rows = _to_arrow(obj)
        if rows is not None and len(rows):
            connection.register("mart", rows)
            connection.execute(f"insert into {identifier(table_slice.schema, table_slice.table)} by name from mart")


class MartIOManager(DuckDBPySparkIOManager):
    @staticmethod
    def type_handlers() -> Sequence[Any]:
        return [MartTypeHandler()]


class MartYears(NamedTuple):
    """Rows that take the place of some years of a mart, or else of all of it."""

    key: str
    rows: DataFrame
    year_column: str = ""
    years: Sequence[int] = ()


def load_marts(
    database: Path, config: dict[str, Any], marts: Sequence[MartYears], instance: dg.DagsterInstance | None
) -> None:
    """The manager deletes the earlier rows outside a transaction, so no reader may have this file yet."""
    manager = MartIOManager(database=str(database), connection_config=config).create_io_manager(None)
    resource_config = {"database": str(database), "connection_config": config}
    # Built once: given none, each output context would set up a whole Dagster instance.
    resources: Any
    with dg.build_resources({}, instance) as resources, ThreadPoolExecutor(4) as pool:
        contexts = [
            dg.build_output_context(
                asset_key=asset_key(own.key), resource_config=resource_config, resources=resources, **_partitions(own)
            )
            for own in marts
        ]
        list(pool.map(manager.handle_output, contexts, [own.rows for own in marts]))


def _partitions(own: MartYears) -> dict[str, Any]:
    if not (years := list(map(str, own.years))):
        return {}
    return {
        "definition_metadata": {"partition_expr": identifier(own.year_column)},
        "asset_partitions_def": dg.StaticPartitionsDefinition(years),
        "asset_partition_key_range": dg.PartitionKeyRange(years[0], years[-1]),
    }
