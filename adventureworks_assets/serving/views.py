"""Published tables as DuckDB views on their Parquet files."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import gettempdir
from typing import Any
from uuid import uuid4

import duckdb

from adventureworks_assets.lake.records import Publication, PublishedTable

BATCH_ROWS = 200_000
OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}


def identifier(*names: str) -> str:
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def column_list(table: PublishedTable) -> str:
    return ", ".join(f"{identifier(name)} {kind}" for name, kind in table.columns.items())


def select_all(table: PublishedTable, home: Path) -> str:
    """Delta keeps a partition's value out of its files, so each year gets it back as a constant."""
    selects = []
    for year, keys in sorted(table.files.items()):
        columns = (f"{year} as " * (name == table.year_column) + identifier(name) for name in table.columns)
        paths = ", ".join(literal(home / key) for key in keys)
        selects.append(f"select {', '.join(columns)} from read_parquet([{paths}], hive_partitioning = false)")
    nulls = ", ".join(f"null::{kind} as {identifier(name)}" for name, kind in table.columns.items())
    return " union all ".join(selects) or f"select {nulls} where false"


def create_view(connection: duckdb.DuckDBPyConnection, key: str, query: str) -> None:
    schema, name = key.split("/")
    connection.execute(f"create schema if not exists {identifier(schema)}")
    connection.execute(f"create or replace view {identifier(schema, name)} as {query}")


def connect(publication: Publication, home: Path, keys: Iterable[str]) -> duckdb.DuckDBPyConnection:
    """The warehouse's own tables, without its file, which another program may hold open for writing."""
    connection = _in_memory()
    for key in keys:
        create_view(connection, key, select_all(publication.tables[key], home))
    return connection


@contextmanager
def stream_table(table: PublishedTable, home: Path) -> Iterator[Any]:
    with _in_memory() as connection:
        yield connection.sql(select_all(table, home)).to_arrow_reader(BATCH_ROWS)


def _in_memory() -> duckdb.DuckDBPyConnection:
    spill = Path(gettempdir(), f"adventureworks-{uuid4().hex}")
    connection = duckdb.connect(config=OFFLINE | {"temp_directory": str(spill), "enable_external_file_cache": False})
    connection.execute("set TimeZone = 'UTC'; set enable_progress_bar = false")
    return connection
