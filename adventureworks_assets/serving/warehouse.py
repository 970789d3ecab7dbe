"""Building `warehouse.duckdb` aside and swapping it in, so that readers get a finished file."""

from collections.abc import Mapping

import duckdb
from pyspark.sql import DataFrame

from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.records import Publication, Served
from adventureworks_assets.quality.checks import Check, require
from adventureworks_assets.serving.marts import load_marts
from adventureworks_assets.serving.views import OFFLINE, column_list, create_view, identifier, select_all
from adventureworks_assets.settings import is_url

MART_ROWS = 1_000_000
"""A larger mart is a view like the facts, so that publishing costs the same at any size."""


def publish_warehouse(lake: Lake, publication: Publication, marts: Mapping[str, DataFrame]) -> Check:
    _mirror(lake, publication)
    draft = lake.scratch() / lake.warehouse_path.name
    # Held open under the IO manager's own configuration, so that the file is opened and closed once.
    with duckdb.connect(draft, config=OFFLINE | {"custom_user_agent": "dagster"}) as connection:
        connection.execute("begin")
        _create_tables(connection, lake, publication, set(marts))
        connection.execute("commit")
        load_marts(draft, marts)
        check = _check(connection, publication)
    require([check])
    served = lake.load(Served)
    lake.renew_lock()
    lake.save(served.model_copy(update={"unconfirmed": [*served.unconfirmed[-3:], publication]}))
    # A log left by a client that wrote to the earlier file must not be replayed on this one.
    lake.home.delete([f"{draft.name}.wal"])
    lake.home.put(draft.name, draft, durable=True)
    lake.save(Served(warehouse=publication, outputs=served.outputs))
    return check


def _create_tables(
    connection: duckdb.DuckDBPyConnection, lake: Lake, publication: Publication, marts: set[str]
) -> None:
    for key, table in publication.tables.items():
        if key in marts:
            connection.execute(
                f"create schema if not exists gold; create table {identifier(*key.split('/'))} ({column_list(table)})"
            )
        else:
            create_view(connection, key, select_all(table, lake.settings.home))
    connection.execute(
        "create table main.publication as select ?::timestamp as published_at_utc, ? as generated_sample",
        [publication.published_at.replace(tzinfo=None), publication.generated],
    )


def _check(connection: duckdb.DuckDBPyConnection, publication: Publication) -> Check:
    problems = []
    for key, table in publication.tables.items():
        # For count(*) over several years, DuckDB would read the whole first column.
        counted = identifier(table.year_column) if table.year_column else "*"
        [(rows,)] = connection.execute(f"select count({counted}) from {identifier(*key.split('/'))}").fetchall()
        if rows != table.build.rows:
            problems.append(f"warehouse: {key} shows {rows:,} rows, but {table.build.rows:,} were built")
    return Check.of("complete", problems, f"{len(publication.tables)} tables show the rows that were built.")


def _mirror(lake: Lake, publication: Publication) -> None:
    """DuckDB bundles no cloud extension, so a cloud lake's files are copied beside the warehouse."""
    if is_url(lake.settings.lake):
        for key in publication.files:
            if not lake.home.stat(key):
                lake.home.put(key, lake.store.fetch(key, lake.scratch() / "file"))
