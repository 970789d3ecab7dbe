"""Building `warehouse.duckdb` aside and swapping it in, so that readers get a finished file."""

import shutil
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dagster as dg
import duckdb

from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.records import Publication, PublishedTable, Served
from adventureworks_assets.quality.checks import Check, require
from adventureworks_assets.serving.marts import MartYears, load_marts
from adventureworks_assets.serving.views import OFFLINE, column_list, identifier, literal, select_all
from adventureworks_assets.settings import is_url

_CONFIG = OFFLINE | {
    # BI tools ship drivers of DuckDB 1.
    "storage_compatibility_version": "v1.0.0",
    # The IO manager adds this. With the same configuration, its connections share the open file.
    "custom_user_agent": "dagster",
}


def publish_warehouse(
    lake: Lake, publication: Publication, marts: Collection[str], anew: bool, instance: dg.DagsterInstance | None = None
) -> Check:
    """`marts` are copied in. Given the run's `instance`, their IO manager need not set up one of its own."""
    _mirror(lake, publication)
    aside = lake.scratch() / lake.warehouse_path.name
    had = {} if anew else _start_from_published(lake, publication, aside)
    changed = {key: own for key, own in publication.tables.items() if key not in had or had[key].files != own.files}
    with duckdb.connect(aside, config=_CONFIG) as connection, ThreadPoolExecutor(1) as pool:
        if not had:
            _create_tables(connection, publication, marts)
        loads = [_years_to_load(lake, key, had.get(key)) for key in marts if key in changed]
        loading = pool.submit(load_marts, aside, _CONFIG, loads, instance)
        _create_views(connection, {key: own for key, own in changed.items() if key not in marts}, lake.settings.home)
        connection.execute(
            "create or replace table main.publication as "
            "select ?::timestamp as published_at_utc, ? as generated_sample",
            [publication.published_at.replace(tzinfo=None), publication.generated],
        )
        loading.result()
        check = _check(connection, publication)
    require([check])
    served = lake.load(Served)
    lake.renew_lock()
    lake.save(served.model_copy(update={"unconfirmed": [*served.unconfirmed[-3:], publication]}))
    # A log left by a client that wrote to the earlier file must not be replayed on this one.
    lake.home.delete([f"{aside.name}.wal"])
    lake.home.put(aside.name, aside, durable=True)
    lake.save(Served(warehouse=publication, outputs=served.outputs))
    lake.inspector.seal(lake.warehouse_path)
    return check


def _start_from_published(lake: Lake, publication: Publication, aside: Path) -> dict[str, PublishedTable]:
    """Copy the published file if it will do, and give the tables that it holds."""
    served, path = lake.load(Served), lake.warehouse_path
    if (last := served.warehouse) and last.lineage == publication.lineage and not served.unconfirmed and path.is_file():
        if lake.inspector.is_copy_of(path, shutil.copyfile(path, aside)):
            return last.tables
        aside.unlink()
    return {}


def _years_to_load(lake: Lake, key: str, had: PublishedTable | None) -> MartYears:
    snapshot = lake.tables.get(key)
    assert snapshot
    if not (had and snapshot.year_column):
        return MartYears(key, lake.engine.table(snapshot))
    now = snapshot.files
    years = sorted(year for year in {*now, *had.files} if now.get(year) != had.files.get(year))
    files = [file for file in snapshot.data_files if file.year in years]
    return MartYears(key, lake.engine.table(snapshot, files), snapshot.year_column, years)


def check_warehouse(lake: Lake, publication: Publication) -> Check:
    """Of the file that is published. A copy is opened, since a reader or this process may hold the file itself."""
    try:
        with duckdb.connect(shutil.copy(lake.warehouse_path, lake.scratch()), config=_CONFIG) as connection:
            return _check(connection, publication)
    except (duckdb.Error, FileNotFoundError) as error:
        return Check.of("complete", [f"warehouse: it cannot be read ({error}). To rebuild it, run: adventureworks run"])


def _create_tables(connection: duckdb.DuckDBPyConnection, publication: Publication, marts: Iterable[str]) -> None:
    connection.begin()
    for schema in sorted({key.partition("/")[0] for key in publication.tables}):
        connection.execute(f"create schema {identifier(schema)}")
    for key in marts:
        table = publication.tables[key]
        _create(connection, "table", key, table, f"({column_list(table)})")
    connection.commit()


def _create_views(connection: duckdb.DuckDBPyConnection, tables: Mapping[str, PublishedTable], home: Path) -> None:
    connection.begin()
    for key, table in tables.items():
        _create(connection, "view", key, table, f"as {select_all(table, home)}")
    connection.commit()


def _create(connection: duckdb.DuckDBPyConnection, kind: str, key: str, table: PublishedTable, body: str) -> None:
    name = identifier(*key.split("/"))
    statements = [f"create or replace {kind} {name} {body}"]
    # Each comment is a statement of its own, so only what analysts open gets them.
    if key.startswith("gold/"):
        columns = {f"column {name}.{identifier(column)}": text for column, text in table.column_descriptions.items()}
        described = {f"{kind} {name}": table.description} | columns
        statements += [f"comment on {what} is {literal(text)}" for what, text in described.items() if text]
    connection.execute(";".join(statements))


def _check(connection: duckdb.DuckDBPyConnection, publication: Publication) -> Check:
    problems, shown = [], 0
    for key, table in publication.tables.items():
        # For count(*) over several years, DuckDB would read the whole first column.
        counted = identifier(table.year_column) if table.year_column else "*"
        [(rows,)] = connection.execute(f"select count({counted}) from {identifier(*key.split('/'))}").fetchall()
        if rows != table.build.rows:
            problems.append(f"warehouse: {key} shows {rows:,} rows, but {table.build.rows:,} were built")
        shown += rows
    check = Check.of("complete", problems, f"{len(publication.tables)} tables show the rows that were built.")
    return check.comparing(rows_shown=shown, rows_built=sum(table.build.rows for table in publication.tables.values()))


def _mirror(lake: Lake, publication: Publication) -> None:
    """DuckDB bundles no cloud extension, so a cloud lake's files are copied beside the warehouse."""
    if is_url(lake.settings.lake):
        for key in lake.inspector.not_mirrored(publication.files):
            lake.home.put(key, lake.store.fetch(key, lake.scratch() / "file"))
