"""Read-only SQL on the published tables, on saved and linked ones, and on earlier versions."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb

from adventureworks_assets.errors import Refusal
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.names import LINKED, SAVED, delta_keys, find_table
from adventureworks_assets.lake.records import Links
from adventureworks_assets.lake.versions import find_version, readable_as_of
from adventureworks_assets.serving.views import BATCH_ROWS, connect, create_view, identifier

_LISTS_TABLES = re.compile(r"(?i)\b(show|describe|information_schema|duckdb_\w+|pg_catalog|pragma\w*)\b")


@contextmanager
def query(lake: Lake, sql: str, at: Sequence[str] = ()) -> Iterator[Any]:
    """The result as an Arrow stream. Each of `at` is TABLE=VERSION, TABLE=TIME, or a time for all tables."""
    publication, words = lake.publication(), set(re.findall(r"\w+", sql.lower()))

    def is_used(key: str) -> bool:
        return key.partition("/")[2] in words or bool(_LISTS_TABLES.search(sql))

    try:
        statements = duckdb.extract_statements(sql)
        if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
            raise Refusal("Give one query that only reads. To keep a result, use --save or --output.")
        published = [key for key in publication.tables if is_used(key)]
        with connect(publication, lake.settings.home, published) as connection:
            for n, (key, dataset) in enumerate(_datasets(lake, at, is_used).items()):
                connection.register(f"_dataset_{n}", dataset)
                create_view(connection, key, f"select * from _dataset_{n}")
            _confine(connection, [str(lake.settings.home / file) for file in publication.files])
            yield connection.sql(sql).to_arrow_reader(BATCH_ROWS)
    except duckdb.Error as error:
        raise Refusal(str(error)) from None


def _datasets(lake: Lake, at: Sequence[str], is_used: Callable[[str], bool]) -> dict[str, Any]:
    saved = filter(is_used, (f"{SAVED}/{name}" for name in lake.store.folders(SAVED)))
    found = {key: snapshot for key in saved if (snapshot := lake.tables.get(key))}
    for choice in sorted(at, key=lambda choice: "=" in choice):
        name, _, when = choice.rpartition("=")
        for key in [find_table(lake, name).key] if name else filter(is_used, delta_keys(lake)):
            if snapshot := lake.tables.get(key):
                found[key] = readable_as_of(lake, key, find_version(snapshot, when).number)
    datasets = {key: snapshot.delta.to_pyarrow_dataset() for key, snapshot in found.items()}
    for name, place in lake.load(Links).by_name.items():
        if is_used(f"{LINKED}/{name}"):
            from adventureworks_assets.lake.links import open_link

            try:
                datasets[f"{LINKED}/{name}"] = open_link(*place)
            except Refusal as cause:
                raise Refusal(f"{cause} To forget the link, run: adventureworks table drop {name}") from None
    return datasets


def _confine(connection: duckdb.DuckDBPyConnection, files: list[str]) -> None:
    schemas = ["gold", "silver", SAVED, LINKED]
    for schema in [*schemas, "quarantine"]:
        connection.execute(f"create schema if not exists {identifier(schema)}")
    connection.execute(f"set search_path = '{','.join(schemas)}'")
    connection.execute("set allowed_paths = ?", [files])
    connection.execute("set enable_external_access = false; set lock_configuration = true")
