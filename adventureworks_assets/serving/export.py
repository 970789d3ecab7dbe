"""Handing over published tables as files."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from adventureworks_assets.errors import Refusal
from adventureworks_assets.lake.lake import Lake
from adventureworks_assets.lake.names import dotted
from adventureworks_assets.phrases import bullets
from adventureworks_assets.serving.output import require_sheet_fits, write_file
from adventureworks_assets.serving.views import stream_table


def export(lake: Lake, pattern: str, folder: Path, file_format: str) -> Iterator[tuple[Path, int]]:
    """Each file written, with its rows. All come from one publication."""
    lake.require_outside(folder)
    tables = {dotted(key): table for key, table in lake.publication().tables.items()}
    chosen = {name: table for name, table in tables.items() if fnmatchcase(name, pattern.lower())}
    if not chosen:
        raise Refusal(bullets(f"No table matches {pattern!r}. There are:", sorted(tables)))
    if file_format == "xlsx":
        for name, table in chosen.items():
            require_sheet_fits(table.build.rows, name)
    for name, table in sorted(chosen.items()):
        path = folder / f"{name}.{file_format}"
        with stream_table(table, lake.settings.home) as rows:
            write_file(rows, path)
        yield path, table.build.rows
