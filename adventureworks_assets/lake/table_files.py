"""A large table's files, written by pyarrow in the embedded engine's own threads, a fifth faster than by the engine."""

import re
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import pyarrow as pa
from pyspark.errors import PythonException
from pyspark.sql import DataFrame

from adventureworks_assets.parquet_files import ParquetFiles

_GROUP_BYTES = 32 << 20


class _TableFiles(ParquetFiles):
    def encodings(self, types: dict[str, Any]) -> dict[str, Any]:
        """Those that Spark writes, since not every reader knows the others."""
        # The limit gives up early on a dictionary for columns such as order numbers.
        return {"store_decimal_as_integer": True, "dictionary_pagesize_limit": 16_384}


def write_with_arrow(frame: DataFrame, folder: Path, file_rows: int) -> None:
    try:
        frame.mapInArrow(partial(_write_batches, folder, file_rows), "nothing int").collect()
    except PythonException as error:
        # What went wrong in the frame's own rows comes back under this module's traceback.
        cause = re.split(r"(?m)^  File .*\n(?:    .*\n)*", str(error))[-1].strip()
        raise RuntimeError(cause.removeprefix("RuntimeError: ").removeprefix("Execution error: ")) from None


def _write_batches(folder: Path, file_rows: int, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Called for each task. It gives no rows."""
    with closing(_TableFiles(folder / uuid4().hex, _GROUP_BYTES, file_rows)) as files:
        for batch in filter(len, batches):
            files.add(dict(zip(batch.schema.names, batch.columns, strict=True)))
    yield from ()
