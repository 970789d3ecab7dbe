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
    from adventureworks_assets.project import Project
    from adventureworks_assets.settings import Settings


@click.group()
def table() -> None:
    """History, restore, optimize, vacuum, link and drop."""


@contextmanager
def _locked(settings: "Settings") -> Iterator["Lake"]:
    from adventureworks_assets.lake.lake import Lake

    lake = Lake(settings, progress)
    lake.require_delivery()
    with lake.lock():
        yield lake


@table.command()
@click.argument("name")
@with_settings()
def history(settings: "Settings", name: str) -> None:
    """List the versions of a table, such as silver.sales."""
    from adventureworks_assets.lake.lake import Lake
    from adventureworks_assets.lake.names import find_table
    from adventureworks_assets.lake.versions import versions

    lake = Lake(settings)
    snapshot, rows = find_table(lake, name), []
    for version in versions(snapshot):
        old, build = lake.tables.open(snapshot.key, version.number), version.build
        built = build and version.operation in ("write", "create table", "create or replace table")
        counts = [old.rows, len(old.data_files)]
        origin = [build.run_id, ", ".join(build.sources)] if build and built else ["", ""]
        rows.append([version.number, f"{version.at:%Y-%m-%dT%H:%M:%S}", version.operation, *counts, *origin])
    print_table(["version", "time (UTC)", "operation", "rows", "files", "run", "built from"], rows)


@table.command()
@click.argument("name")
@click.option("--version", type=click.IntRange(0), help="The version to bring back.")
@click.option("--time", "moment", metavar="TIME", help="Or the one that stood at this UTC time.")
@with_settings()
def restore(settings: "Settings", name: str, version: int | None, moment: str | None) -> None:
    """Bring a version back and rebuild what follows. It holds until the table's next delivery."""
    from adventureworks_assets.cli.refresh import refresh
    from adventureworks_assets.ingest import undo
    from adventureworks_assets.lake.names import dotted, find_table
    from adventureworks_assets.lake.versions import find_version

    if (version is None) == (moment is None):
        raise click.UsageError("Give either --version or --time.")

    def first(lake: "Lake", project: "Project") -> None:
        snapshot = find_table(lake, name)
        wanted = find_version(snapshot, moment or str(version))
        undo.restore(lake, project, snapshot, wanted)
        say(f"Restored {dotted(snapshot.key)} to version {wanted.number}.")

    refresh(settings, first, offline=True)


@table.command()
@click.argument("name", required=False)
@click.option("--z-order", metavar="COLUMNS", help="Cluster rows by these columns, separated by commas.")
@with_settings()
def optimize(settings: "Settings", name: str | None, z_order: str | None) -> None:
    """Compact a table's files, or those of all tables."""
    from adventureworks_assets.build.publish import republish
    from adventureworks_assets.lake import upkeep
    from adventureworks_assets.lake.names import find_table

    if z_order and not name:
        raise click.UsageError("--z-order needs a table.")
    columns = [column.strip() for column in z_order.split(",")] if z_order else []
    with _locked(settings) as lake:
        for snapshot in [find_table(lake, name)] if name else upkeep.all_tables(lake):
            say(upkeep.optimize(lake, snapshot, columns))
        republish(lake)


@table.command()
@click.argument("name", required=False)
@click.option("--retain-hours", "hours", type=click.IntRange(0), default=168, show_default=True)
@click.option("--dry-run", is_flag=True, help="List the files, and delete none.")
@click.option("--yes", is_flag=True, help="Do not ask about a retention under 7 days.")
@with_settings()
def vacuum(settings: "Settings", name: str | None, hours: int, dry_run: bool, yes: bool) -> None:
    """Delete the files of old versions of a table, or of all. The published warehouse keeps its own."""
    from adventureworks_assets.lake import upkeep
    from adventureworks_assets.lake.names import find_table

    if hours < upkeep.RETENTION_HOURS and not (dry_run or yes):
        question = f"Versions replaced more than {hours} hours ago can then no longer be read or restored. Go on?"
        click.confirm(question, abort=True)
    with _locked(settings) as lake:
        snapshots = [find_table(lake, name)] if name else upkeep.all_tables(lake)
        files = [file for snapshot in snapshots for file in upkeep.vacuum(lake, snapshot, hours, dry_run)]
    amount = counted(len(files), "file")
    say("\n".join([*files, f"{amount} would be removed."]) if dry_run else f"{amount} removed.")


@table.command()
@click.argument("name")
@click.argument("path")
@with_settings()
def link(settings: "Settings", name: str, path: str) -> None:
    """Make an outside Delta, Parquet or CSV folder queryable as linked.NAME, without copying it."""
    from adventureworks_assets.lake import own_tables

    with _locked(settings) as lake:
        say(own_tables.link(lake, name, path))


@table.command()
@click.argument("name")
@with_settings()
def drop(settings: "Settings", name: str) -> None:
    """Delete a saved table and its data, or forget a linked one."""
    from adventureworks_assets.lake import own_tables

    with _locked(settings) as lake:
        say(own_tables.drop(lake, name))
