"""Published tables as DuckDB views on their Parquet files."""

import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from tempfile import gettempdir
from typing import Any
from uuid import uuid4

import duckdb

from adventureworks_assets.errors import Refusal
from adventureworks_assets.lake.records import Publication, PublishedTable

BATCH_ROWS = 200_000
OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
NESTED = "json"
_SQL_TYPES = {
    **{same: same for same in ("boolean", "smallint", "bigint", "date")},
    **dict.fromkeys(("string", "varchar", "char"), "text"),
    **dict.fromkeys(("array", "map", "struct"), NESTED),
    "tinyint": "smallint",
    "int": "integer",
    "float": "float4",
    "double": "float8",
    "binary": "bytea",
    "timestamp": "timestamptz",
    "timestamp_ntz": "timestamp",
}


def sql_type(spark_type: str) -> str:
    """The name that DuckDB and PostgreSQL share for a Spark type's `simpleString()`."""
    family = re.split(r"[(<]", spark_type)[0]
    if family == "decimal":
        return spark_type
    if family not in _SQL_TYPES:
        raise Refusal(f"A column of type {spark_type} cannot be published. Cast it to text, a number or a date.")
    return _SQL_TYPES[family]


def identifier(*names: str) -> str:
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def column_list(table: PublishedTable) -> str:
    return ", ".join(f"{identifier(name)} {kind}" for name, kind in table.columns.items())


def select_all(table: PublishedTable, home: Path) -> str:
    """Delta keeps a partition's value out of its files, so each year gets it back as a constant."""
    selects = []
    for year, keys in sorted(item for item in table.files.items() if item[1]):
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
def stream(query: str, **config: str) -> Iterator[Any]:
    with _in_memory(**config) as connection:
        yield connection.sql(query).to_arrow_reader(BATCH_ROWS)


def stream_table(table: PublishedTable, home: Path) -> AbstractContextManager[Any]:
    return stream(select_all(table, home))


def _in_memory(**config: str) -> duckdb.DuckDBPyConnection:
    spill = Path(gettempdir(), f"adventureworks-{uuid4().hex}")
    own: dict[str, Any] = {"temp_directory": str(spill), "enable_external_file_cache": False}
    connection = duckdb.connect(config=OFFLINE | own | config)
    connection.execute("set TimeZone = 'UTC'; set enable_progress_bar = false")
    return connection
