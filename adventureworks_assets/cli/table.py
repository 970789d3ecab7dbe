"""The `table` commands: looking back, undoing and upkeep."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from adventureworks_assets.cli.options import with_settings
from adventureworks_assets.cli.printing import print_table, progress, say
from adventureworks_assets.phrases import counted

if TYPE_CHECKING:
    from adventureworks_assets.lake.lake import Lake
    from adventureworks_assets.settings import Settings


@click.group()
def table() -> None:
    """History, restore, optimize, vacuum, link and drop."""


@contextmanager
def _turn(settings: "Settings") -> Iterator["Lake"]:
    from adventureworks_assets.lake.lake import Lake

    lake = Lake(settings)
    lake.require_delivery()
    with lake.lock(progress):
        yield lake


@table.command()
@click.argument("name")
@with_settings()
def history(settings: "Settings", name: str) -> None:
    """List the versions of a table, such as silver.sales."""
    from adventureworks_assets.lake.history import as_of, row_count, versions
    from adventureworks_assets.lake.lake import Lake
    from adventureworks_assets.lake.names import find_table

    lake = Lake(settings)
    snapshot, rows = find_table(lake, name), []
    for version in versions(snapshot):
        old, build = as_of(lake, snapshot.key, version.number), version.build
        built = build and version.operation in ("write", "create table", "create or replace table")
        counts = [row_count(old), sum(map(len, old.files.values()))]
        origin = [build.run_id, ", ".join(build.sources)] if build and built else ["", ""]
        rows.append([version.number, f"{version.at:%Y-%m-%dT%H:%M:%S}", version.operation, *counts, *origin])
    print_table(["version", "time (UTC)", "operation", "rows", "files", "run", "built from"], rows)


@table.command()
@click.argument("name")
@click.option("--version", type=click.IntRange(0), help="The version to bring back.")
@click.option("--time", "moment", metavar="TIME", help="Or the one that stood at this UTC time.")
@with_settings()
def restore(settings: "Settings", name: str, version: int | None, moment: str | None) -> None:
    """Bring a version back and rebuild what follows. It holds until the table's inputs next change."""
    from adventureworks_assets.cli.refresh import refresh
    from adventureworks_assets.lake.history import find_version
    from adventureworks_assets.lake.names import SAVED, dotted, find_table
    from adventureworks_assets.pipeline.run import Options, Run
    from adventureworks_assets.upkeep import undo

    if (version is None) == (moment is None):
        raise click.UsageError("Give either --version or --time.")
    with Run.start(settings, Options(offline=True), progress) as run:
        snapshot = find_table(run.lake, name)
        wanted = find_version(snapshot, moment or str(version))
        undo.restore(run, snapshot, wanted)
        say(f"Restored {dotted(snapshot.key)} to version {wanted.number}.")
        if not snapshot.key.startswith(f"{SAVED}/"):
            run.accept_consequences_of(snapshot.key.partition("/")[2])
            refresh(run)


@table.command()
@click.argument("name", required=False)
@click.option("--z-order", metavar="COLUMNS", help="Cluster rows by these columns, separated by commas.")
@with_settings()
def optimize(settings: "Settings", name: str | None, z_order: str | None) -> None:
    """Compact a table's files, or those of all tables."""
    from adventureworks_assets.lake.names import find_table
    from adventureworks_assets.pipeline.publishing import republish
    from adventureworks_assets.pipeline.run import Options, Run
    from adventureworks_assets.upkeep import housekeeping

    if z_order and not name:
        raise click.UsageError("--z-order needs a table.")
    columns = [column.strip() for column in z_order.split(",")] if z_order else []
    with Run.start(settings, Options(offline=True), progress) as run:
        run.lake.require_delivery()
        for snapshot in [find_table(run.lake, name)] if name else housekeeping.all_tables(run.lake):
            say(housekeeping.optimize(run.lake, snapshot, columns))
        republish(run)


@table.command()
@click.argument("name", required=False)
@click.option("--retain-hours", "hours", type=click.IntRange(0), default=168, show_default=True)
@click.option("--dry-run", is_flag=True, help="List the files, and delete none.")
@click.option("--yes", is_flag=True, help="Do not ask about a retention under 7 days.")
@with_settings()
def vacuum(settings: "Settings", name: str | None, hours: int, dry_run: bool, yes: bool) -> None:
    """Delete the files of old versions of a table, or of all. The published warehouse keeps its own."""
    from adventureworks_assets.lake.names import find_table
    from adventureworks_assets.upkeep import housekeeping

    if hours < housekeeping.RETENTION_HOURS and not (dry_run or yes):
        question = f"Versions replaced more than {hours} hours ago can then no longer be read or restored. Go on?"
        click.confirm(question, abort=True)
    with _turn(settings) as lake:
        snapshots = [find_table(lake, name)] if name else housekeeping.all_tables(lake)
        files = [file for snapshot in snapshots for file in housekeeping.vacuum(lake, snapshot, hours, dry_run)]
    amount = counted(len(files), "file")
    say("\n".join([*files, f"{amount} would be removed."]) if dry_run else f"{amount} removed.")


@table.command()
@click.argument("name")
@click.argument("path")
@with_settings()
def link(settings: "Settings", name: str, path: str) -> None:
    """Make an outside Delta, Parquet or CSV folder queryable as linked.NAME, without copying it."""
    from adventureworks_assets.upkeep import own_tables

    with _turn(settings) as lake:
        say(own_tables.link(lake, name, path))


@table.command()
@click.argument("name")
@with_settings()
def drop(settings: "Settings", name: str) -> None:
    """Delete a saved table and its data, or forget a linked one."""
    from adventureworks_assets.upkeep import own_tables

    with _turn(settings) as lake:
        say(own_tables.drop(lake, name))
