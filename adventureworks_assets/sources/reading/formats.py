"""Opening a file by what it holds, not by what it is called."""

import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError

from adventureworks_assets.errors import Refusal
from adventureworks_assets.sources import limits
from adventureworks_assets.sources.reading.delimited import DELIMITERS, DelimitedGrid
from adventureworks_assets.sources.reading.grid import Grid
from adventureworks_assets.sources.reading.parts import FolderGrid
from adventureworks_assets.sources.reading.records import JsonLinesGrid, ParquetGrid
from adventureworks_assets.sources.reading.text_stream import Content, TextStream
from adventureworks_assets.sources.reading.workbook import workbook_grids
from adventureworks_assets.sources.table_folder import INDEX

_ZIP = b"PK\x03\x04"
_DAMAGE = (EOFError, zlib.error, zipfile.BadZipFile, tarfile.TarError, CalamineError)


def open_grids(path: Path) -> Sequence[Grid]:
    """Each way the file might be a table: its sheets, or its text split at each delimiter."""
    start = Content(path).start(len(INDEX))
    if start == INDEX.encode():
        return [FolderGrid(path, lambda part: _open_single(part, part.start(4)))]
    return workbook_grids(path) if start.startswith(_ZIP) else _open_single(Content(path), start[:4])


def is_table_folder(path: Path) -> bool:
    return Content(path).start(len(INDEX)) == INDEX.encode()


def _open_single(content: Content, magic: bytes) -> Sequence[Grid]:
    if magic == b"PAR1":
        return [ParquetGrid(content)]
    if magic == b"\xd0\xcf\x11\xe0":
        raise Refusal("it is an old or password-protected workbook; save it as plain xlsx or CSV")
    stream = TextStream(content)
    start = b"".join(islice(stream.chunks(limits.MIB // 8), 2))
    if start.lstrip().startswith(b"{"):
        return [JsonLinesGrid(stream)]
    return [DelimitedGrid(stream, start, delimiter) for delimiter in DELIMITERS]


@contextmanager
def refusing_damage() -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise Refusal("it mixes text encodings or is cut off; save it again as UTF-8") from None
    except (*_DAMAGE, pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
        # gzip and pyarrow report damage as an OSError without a number; one with a number is the disk's.
        if getattr(error, "errno", None):
            raise
        raise Refusal(f"it is damaged or cut off ({error})") from None
