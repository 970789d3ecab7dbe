"""What a file holds, where no table says what to expect."""

from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq

from adventureworks_assets.settings import Settings
from adventureworks_assets.sources.reading.copy_files import CopyFiles
from adventureworks_assets.sources.reading.formats import open_grids, refusing_damage
from adventureworks_assets.sources.reading.layout import FAULT, Field, Layout, Reading, parsed
from adventureworks_assets.sources.reading.matching import Match, match_extra, require_header
from adventureworks_assets.sources.reading.reader import Reader
from adventureworks_assets.sources.reading.respelling import ARROW_TYPES
from adventureworks_assets.sources.reading.text_copy import inferred_fields

_GUESSES = {"date_order": "mdy", "decimal_mark": "."}


@dataclass(frozen=True)
class Profile:
    reading: Reading
    """Its `assumed` holds what the file leaves open, and a setting or a guess decided."""
    headers: dict[str, str]
    """Each column's name as the file spells it."""
    rows: pa.Table
    """The first whole rows, typed as `reading.kinds` says."""


def profile(name: str, path: Path, settings: Settings, most_rows: int = 1_000_000) -> list[Profile]:
    """One for a file or table folder, and one for each visible sheet. Raises Refusal for what is no table."""
    reader = Reader(settings, (), ())
    with refusing_damage():
        grids = open_grids(path)
        is_workbook = all(grid.sheet is not None for grid in grids)
        tables = [[grid] for grid in grids if not grid.set_aside] if is_workbook else [list(grids)]
        return [_profile(name, match_extra("<table>", each, {}, {}), reader, most_rows) for each in tables]


def _profile(name: str, match: Match, reader: Reader, most_rows: int) -> Profile:
    require_header(match)
    fields = inferred_fields(match, any_spelling=True)
    with TemporaryDirectory() as folder:
        copy = CopyFiles(Path(folder))

        def read(fields: tuple[Field, ...]) -> Reading:
            with closing(copy):
                return reader.read(name, replace(match, layout=Layout("", fields)), 0, copy, _GUESSES)

        reading = read(fields)
        if mistaken := _unreadable(copy, fields):
            fields = tuple(Field(f.name, "text") if f.name in mistaken else f for f in fields)
            reading = read(fields)
        rows = _first_rows(copy, fields, most_rows)
    return Profile(reading, {f.name: match.header.cells[match.positions[f.name]].strip() for f in fields}, rows)


def _unreadable(copy: CopyFiles, fields: tuple[Field, ...]) -> set[str]:
    """The columns with a value that only looks like their type, such as 0000-00-00."""
    found = set()
    for part in map(pq.ParquetFile, copy.paths):
        for f in (f for f in fields if f.kind in ARROW_TYPES and f.name in part.schema.names):
            batches = part.iter_batches(columns=[f.name, parsed(f.name, f.kind)])
            if any(batch[0].filter(batch[1].is_null()).drop_null() for batch in batches):
                found.add(f.name)
    return found


def _first_rows(copy: CopyFiles, fields: tuple[Field, ...], most_rows: int) -> pa.Table:
    stored = [parsed(f.name, f.kind) if f.kind in ARROW_TYPES else f.name for f in fields]
    schema = pa.schema([(f.name, ARROW_TYPES.get(f.kind, pa.string())) for f in fields])
    batches: list[pa.RecordBatch] = []
    for part in copy.paths:
        for batch in pq.ParquetFile(part).iter_batches():
            if sum(map(len, batches)) >= most_rows:
                break
            whole = batch.filter(batch[FAULT].is_null()) if FAULT in batch.schema.names else batch
            batches.append(pa.record_batch([whole[name] for name in stored], schema=schema))
    return pa.Table.from_batches(batches, schema)[:most_rows]
