"""The commands that hand out data."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from adventureworks_assets.cli.options import with_settings
from adventureworks_assets.cli.printing import GENERATED, print_table, progress, say
from adventureworks_assets.phrases import counted

if TYPE_CHECKING:
    from adventureworks_assets.settings import Settings

_ROWS_SHOWN = 1_000


@click.command()
@click.argument("text", metavar="QUERY")
@click.option("--format", "form", type=click.Choice(["table", "csv", "json"]), default="table", show_default=True)
@click.option(
    "--output", type=click.Path(dir_okay=False, path_type=Path), help="A .csv, .json, .parquet or .xlsx file."
)
@click.option("--save", metavar="NAME", help="Store the result as the Delta table saved.NAME.")
@click.option(
    "--mode", type=click.Choice(["error", "append", "overwrite", "ignore"]), help="If it exists. [default: error]"
)
@click.option(
    "--at", multiple=True, metavar="[TABLE=]WHEN", help="Read at a version or a UTC time, as in silver.sales=2."
)
@with_settings()
def sql(
    settings: "Settings", text: str, form: str, output: Path | None, save: str | None, mode: Any, at: tuple[str, ...]
) -> None:
    """Query gold, silver and quarantine, and saved and linked tables."""
    from adventureworks_assets.lake.lake import Lake
    from adventureworks_assets.serving import output as writers
    from adventureworks_assets.serving.query import query

    if (save and output) or (mode and not save):
        raise click.UsageError("--mode goes with --save, and --save does not go with --output.")
    lake = Lake(settings, progress)
    if lake.publication().generated:
        say(GENERATED, err=True)
    if save:
        from adventureworks_assets.lake import own_tables

        with lake.lock(), query(lake, text, at) as rows:
            say(own_tables.save(lake, save, rows, mode or "error"))
        return
    with query(lake, text, at) as rows:
        if output:
            lake.require_outside(output)
            writers.write_file(rows, output)
            say(f"Wrote {output}.")
        elif form == "table":
            _print_first_rows(rows)
        else:
            (writers.write_csv if form == "csv" else writers.write_json)(rows, sys.stdout.buffer)


def _print_first_rows(stream: Any) -> None:
    rows: list[tuple[Any, ...]] = []
    for batch in stream:
        rows += zip(*(column.to_pylist() for column in batch.slice(0, _ROWS_SHOWN + 1).columns), strict=True)
        if len(rows) > _ROWS_SHOWN:
            break
    print_table(stream.schema.names, rows[:_ROWS_SHOWN], grouped=False)
    if len(rows) > _ROWS_SHOWN:
        say(f"Only the first {_ROWS_SHOWN:,} rows are shown. For all, use --format csv or --output.", err=True)


@click.command()
@click.argument("pattern")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--format", "form", type=click.Choice(["csv", "json", "parquet", "xlsx"]), default="csv", show_default=True
)
@with_settings()
def export(settings: "Settings", pattern: str, folder: Path, form: str) -> None:
    """Write the published tables that match PATTERN, such as 'gold.fact_*', into FOLDER."""
    from adventureworks_assets.lake.lake import Lake
    from adventureworks_assets.serving import export as exporting

    lake = Lake(settings)
    for path, rows in exporting.export(lake, pattern, folder, form):
        say(f"Wrote {path} ({counted(rows, 'row')}).")
    if lake.ledger.generated:
        say(GENERATED, err=True)
