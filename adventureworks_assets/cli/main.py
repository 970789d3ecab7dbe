"""The entry point, and the commands that build and watch a lake."""

import gc
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from adventureworks_assets.cli.interrupts import call_interruptibly
from adventureworks_assets.cli.options import with_settings
from adventureworks_assets.cli.printing import progress, say
from adventureworks_assets.cli.serve import export, sql
from adventureworks_assets.cli.table import table
from adventureworks_assets.errors import LakehouseError, Refusal, describe

if TYPE_CHECKING:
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
@click.option("--year", "years", type=int, multiple=True, help="Build only this year of sales. Can be repeated.")
@click.option("--full", is_flag=True, help="Rebuild everything from bronze.")
@click.option("--accept", is_flag=True, help="Accept the changes that stopped an earlier run.")
@with_settings(loads_files=True)
def run(settings: "Settings", years: tuple[int, ...], full: bool, accept: bool) -> None:
    """Bring the lake up to date. Exits with 0 only if it now is."""
    from adventureworks_assets.cli.refresh import refresh
    from adventureworks_assets.pipeline.run import EVERY_HOLD, Options, Run

    if outside := [year for year in years if year not in settings.years]:
        raise Refusal(
            f"{outside[0]} is outside the years from ADVENTUREWORKS_FIRST_YEAR ({settings.first_year}) to now."
        )
    with Run.start(settings, Options(full, EVERY_HOLD if accept else frozenset()), progress) as held:
        refresh(held, years)


@adventureworks.command()
@click.argument("file")
@with_settings()
def withdraw(settings: "Settings", file: str) -> None:
    """Take back FILE's latest delivery, so that the one before counts again.

    In place of FILE, '#12' names a delivery by its number in `status`.
    """
    from adventureworks_assets.cli.refresh import refresh
    from adventureworks_assets.pipeline.run import Options, Run
    from adventureworks_assets.upkeep import undo

    with Run.start(settings, Options(offline=True), progress) as held:
        delivery = undo.withdraw(held, str(Path(file).resolve()) if Path(file).is_absolute() else file)
        say(f"Withdrew delivery {delivery.number}, {delivery.name}.")
        held.accept_consequences_of(delivery.table)
        refresh(held)


@adventureworks.command()
@with_settings()
def status(settings: "Settings") -> None:
    """Show deliveries, tables, quarantine, and what is pending or failed."""
    from adventureworks_assets.cli.status import print_status

    print_status(settings)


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


for command in (sql, export, table):
    adventureworks.add_command(command)


def main() -> None:
    # Imports make many objects and little garbage; at the default pace collecting takes a tenth of a small run.
    gc.set_threshold(100_000, 20, 100)
    try:
        call_interruptibly(adventureworks)
    except SystemExit as end:
        code = end.code
    except (LakehouseError, OSError) as error:
        say(f"Error: {describe(error)}", err=True)
        code = 1
    sys.stdout.flush()
    sys.stderr.flush()
    # All is saved and closed by now, and taking the interpreter and the engine apart would cost a second.
    os._exit(int(code or 0))
