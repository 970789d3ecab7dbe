"""The entry point, and the commands that build and watch a lake."""

import gc
import os
import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from adventureworks_assets.cli.init import init
from adventureworks_assets.cli.options import with_settings
from adventureworks_assets.cli.printing import print_table, progress, say
from adventureworks_assets.cli.serve import export, sql
from adventureworks_assets.cli.table import table
from adventureworks_assets.errors import LakehouseError, Refusal, describe
from adventureworks_assets.interrupts import call_interruptibly
from adventureworks_assets.phrases import at_most, bullets, counted

if TYPE_CHECKING:
    from adventureworks_assets.lake.lake import Lake
    from adventureworks_assets.project import Project
    from adventureworks_assets.settings import Settings


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="adventureworks_assets")
def adventureworks() -> None:
    """A checked bronze, silver and gold lakehouse for the AdventureWorks sales files.

    Each option that names a setting has a variable, such as ADVENTUREWORKS_LAKE, also read from .env.
    """
    from dotenv import load_dotenv

    load_dotenv(".env")


@adventureworks.command()
@click.option("--year", "years", type=int, multiple=True, help="Build only this year. Can be repeated.")
@click.option("--full", is_flag=True, help="Rebuild everything from bronze.")
@click.option("--accept", is_flag=True, help="Accept the changes that an earlier run showed as waiting.")
@click.option(
    "--effective", type=click.DateTime(["%Y-%m-%d"]), metavar="DATE", help="The day from which new prices hold."
)
@click.option("--dry-run", is_flag=True, help="Show what the run would change, and change nothing.")
@with_settings(loads_files=True)
def run(settings: "Settings", years: tuple[int, ...], effective: datetime | None, **flags: bool) -> None:
    """Bring the lake up to date. Exits with 0 only if it now is."""
    from adventureworks_assets.cli.refresh import refresh

    if outside := [year for year in years if year not in settings.years]:
        raise Refusal(
            f"{outside[0]} is outside the years from ADVENTUREWORKS_FIRST_YEAR ({settings.first_year}) to now."
        )
    refresh(settings, None, years=years or None, effective=effective and effective.date(), **flags)


@adventureworks.command()
@click.argument("file")
@click.option("--undo", is_flag=True, help="Let a withdrawn delivery count again.")
@with_settings()
def withdraw(settings: "Settings", file: str, undo: bool) -> None:
    """Take back FILE's latest delivery, so that the one before counts again.

    In place of FILE, '#12' names a delivery by its number in `status`.
    """
    from adventureworks_assets.cli.refresh import refresh
    from adventureworks_assets.ingest.undo import withdraw as take_back

    def first(lake: "Lake", project: "Project") -> None:
        for delivery in take_back(lake, project, str(Path(file).resolve()) if Path(file).is_absolute() else file, undo):
            say(f"{'Brought back' if undo else 'Withdrew'} delivery {delivery.number}, {delivery.name}.")

    refresh(settings, first, offline=True)


@adventureworks.command()
@click.argument("name", metavar="TABLE")
@click.argument("key", nargs=-1, required=True)
@with_settings()
def trace(settings: "Settings", name: str, key: tuple[str, ...]) -> None:
    """Show a row's file and line, and what it was in earlier deliveries. KEY may be the key's first values."""
    from adventureworks_assets.build.planning import load_project
    from adventureworks_assets.ingest.trace import trace as find
    from adventureworks_assets.lake.lake import Lake

    with Lake(settings, progress).lock() as lake:
        lake.require_delivery()
        found = find(lake, load_project(lake), name, key)
    rows = [[row.delivery.number, row.delivery.name, row.line, row.outcome, *row.values.values()] for row in found]
    print_table(["#", "file", "line", "outcome", *found[0].values], rows, grouped=False)


@adventureworks.command()
@with_settings()
def verify(settings: "Settings") -> None:
    """Read the whole lake against its records. Exits with 0 only if it is whole."""
    from adventureworks_assets.lake.lake import Lake
    from adventureworks_assets.lake.verify import problems_in

    with Lake(settings, progress).lock() as lake:
        if problems := list(problems_in(lake)):
            raise Refusal(bullets("The lake is not whole:", at_most(100, problems)))
        delivered = counted(len(lake.ledger.deliveries), "file")
        derived = counted(len(lake.inspector.verified.stamps), "derived file")
        say(f"The lake is whole: {delivered} in bronze and {derived} match their records.")


@adventureworks.command()
@click.option("--all", "all_deliveries", is_flag=True, help="List every delivery, and not only the latest.")
@with_settings()
def status(settings: "Settings", all_deliveries: bool) -> None:
    """Show deliveries, tables, quarantine, and what is pending or failed."""
    from adventureworks_assets.cli.status import print_status

    print_status(settings, all_deliveries)


@adventureworks.command()
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True)
@with_settings(loads_files=True)
def ui(settings: "Settings", port: int) -> None:
    """Start the Dagster UI with its daemon, sensors and schedules."""
    from adventureworks_assets.cli.ui import serve_ui

    serve_ui(settings, port)


@adventureworks.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--scale", type=click.FloatRange(0.01, 100_000), default=1, help="1 is about 56,000 order lines.")
@click.option("--seed", type=click.IntRange(0), default=0, help="The same seed gives the same files.")
def generate(folder: Path, scale: float, seed: int) -> None:
    """Write a generated sample into FOLDER."""
    from adventureworks_assets.sample import generator

    generator.generate(folder, scale, seed)
    say(f"Generated a sample in {folder}. Load it with: adventureworks run --source {folder} --lake NEW_FOLDER")


for command in (init, sql, export, table):
    adventureworks.add_command(command)


def main() -> None:
    # Imports make many objects and little garbage; at the default pace collecting takes a tenth of a small run.
    gc.set_threshold(2_000_000, 20, 100)
    # Threads that copy and read need the interpreter only briefly, and would wait 5 ms for it each time.
    sys.setswitchinterval(2e-4)
    try:
        call_interruptibly(adventureworks)
    except SystemExit as end:
        code = end.code
    except Exception as error:
        if sys.flags.dev_mode and not isinstance(error, LakehouseError):
            raise
        say(f"Error: {describe(error)}", err=True)
        code = 1
    sys.stdout.flush()
    sys.stderr.flush()
    # All is saved and closed by now, and taking the interpreter and the engine apart would cost a second.
    os._exit(int(code or 0))
