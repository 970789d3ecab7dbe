"""`adventureworks init`."""

import os
import shlex
from pathlib import Path

import click

from adventureworks_assets.cli.printing import print_table, progress, say
from adventureworks_assets.phrases import at_most, bullets


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--source", required=True, metavar="PLACE", help="A folder, a zip, an object-store URL, or a manifest.")
@click.option("--base-url", metavar="URL", help="What a manifest's relative URLs are relative to.")
@click.option("--date-order", metavar="mdy|dmy", help="For files that do not show their order of day and month.")
@click.option("--decimal-mark", metavar=".|,", help="For files that do not show their decimal mark.")
def init(folder: Path, **options: str | None) -> None:
    """Write a project for your own files into FOLDER, with a table for each kind of file."""
    from adventureworks_assets.scaffold.project import create_project
    from adventureworks_assets.scaffold.rendering import printable
    from adventureworks_assets.settings import Settings, variable

    # The TOML file of the current folder is another project's.
    project = create_project(folder, Settings.load(config=os.devnull, **options), progress)
    rows = [[t.name, len(t.files), t.rows, len(t.columns), ", ".join(t.key) or "none"] for t in project.tables]
    say()
    print_table(["table", "files", "rows", "columns", "key"], rows)
    say("\nTypes and keys are guessed from the files. A table without a key keeps every row.")
    notes = {
        "To check:": [f"{table.name}: {doubt}" for table in project.tables for doubt in table.doubts],
        "Left alone:": at_most(20, [f"{name}: {why}" for name, why in project.left_alone.items()]),
        f"Wrote in {folder}:": project.written,
    }
    for heading, lines in notes.items():
        if lines:
            say("\n" + bullets(heading, list(map(printable, lines))))
    for name in project.withheld:
        say(f"\nA URL was written without its secrets. Put it whole in {folder / '.env'}, as {variable(name)}.")
    say(f"\nNext: cd {shlex.quote(str(folder))} && adventureworks run")
