"""Opening a file by what it holds, not by what it is called."""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError

from adventureworks_assets.errors import Refusal
from adventureworks_assets.sources import limits
from adventureworks_assets.sources.reading.delimited import DELIMITERS, DelimitedGrid
from adventureworks_assets.sources.reading.grid import Grid
from adventureworks_assets.sources.reading.records import JsonLinesGrid, ParquetGrid
from adventureworks_assets.sources.reading.text_stream import TextStream
from adventureworks_assets.sources.reading.workbook import workbook_grids

_DAMAGE = (EOFError, zlib.error, zipfile.BadZipFile, pa.ArrowInvalid, pa.ArrowNotImplementedError, CalamineError)


def open_grids(path: Path) -> Sequence[Grid]:
    """Each way the file might be a table: its sheets, or its text split at each delimiter."""
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        return [ParquetGrid(path)]
    if magic == b"PK\x03\x04":
        return workbook_grids(path)
    if magic == b"\xd0\xcf\x11\xe0":
        raise Refusal("it is an old or password-protected workbook; save it as plain xlsx or CSV")
    stream = TextStream(path)
    start = next(stream.chunks(limits.MIB // 4), b"").decode()
    if start.lstrip().startswith("{"):
        return [JsonLinesGrid(stream)]
    return [DelimitedGrid(stream, start, delimiter) for delimiter in DELIMITERS]


@contextmanager
def refusing_damage() -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise Refusal("it mixes text encodings or is cut off; save it again as UTF-8") from None
    except (*_DAMAGE, OSError) as error:
        # gzip and pyarrow report damage as an OSError without a number; one with a number is the disk's.
        if getattr(error, "errno", None):
            raise
        raise Refusal(f"it is damaged or cut off ({error})") from None
