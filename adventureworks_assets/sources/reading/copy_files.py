"""The Parquet files of a text copy."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from adventureworks_assets.sources.limits import MIB
from adventureworks_assets.sources.reading.layout import DELIVERY, LINE, YEAR

Columns = dict[str, Any]

# In memory. An engine pays for each row group, and a search for a few keys for each row of those that it opens.
_GROUP_BYTES = 4 * MIB


class CopyFiles:
    """They hold only the columns needed so far; an engine reads a missing one as null."""

    def __init__(self, folder: Path) -> None:
        """The folder is made when the first row group is full."""
        self._folder = folder
        self.paths: list[Path] = []
        self.groups = 0
        self._writer: Any = None
        self._schema = pa.schema([])
        self._waiting: list[Columns] = []
        self._bytes = 0

    def add(self, columns: Columns) -> None:
        self._waiting.append(columns)
        self._bytes += sum(column.get_total_buffer_size() for column in columns.values())
        if self._bytes >= _GROUP_BYTES:
            self._write_group()

    def take(self, other: "CopyFiles") -> None:
        """The rows of one that has written nothing."""
        for columns in other._waiting:
            self.add(columns)

    def close(self) -> None:
        if self._waiting:
            self._write_group()
        self._close_file()

    def discard(self) -> None:
        self._close_file()
        for path in self.paths:
            path.unlink()
        self.paths, self.groups, self._schema, self._waiting, self._bytes = [], 0, pa.schema([]), [], 0

    def _write_group(self) -> None:
        blocks, self._waiting, self._bytes = self._waiting, [], 0
        types = {field.name: field.type for field in self._schema}
        found = {name: column.type for block in blocks for name, column in block.items()}
        if not found.keys() <= types.keys():
            types |= found
        arrays = {name: _joined(blocks, name, kind) for name, kind in types.items()}
        # A column that admits no null is faster to write and to read.
        nullable = {field.name for field in self._schema if field.nullable}
        schema = pa.schema(
            pa.field(name, own.type, bool(own.null_count) or name in nullable) for name, own in arrays.items()
        )
        if schema != self._schema:
            self._open_file(schema)
        self._writer.write_table(pa.table(arrays, schema=schema))
        self.groups += 1

    def _open_file(self, schema: pa.Schema) -> None:
        self._close_file()
        self._folder.mkdir(parents=True, exist_ok=True)
        self.paths.append(self._folder / f"{len(self.paths) + 1}.parquet")
        self._schema, types = schema, {field.name: field.type for field in schema}
        # As small as a dictionary would make them, and cheaper both to write and to read.
        numbers = [name for name, kind in types.items() if kind in (pa.int32(), pa.int64(), pa.date32())]
        # Compression does even better with those that hardly change.
        packed = [name for name in numbers if name not in (DELIVERY, YEAR)]
        self._writer = pq.ParquetWriter(
            self.paths[-1],
            schema,
            use_dictionary=[name for name, kind in types.items() if kind != pa.string() and name not in numbers],
            column_encoding=dict.fromkeys(packed, "DELTA_BINARY_PACKED"),
            compression={name: "none" if name in packed else "snappy" for name in types},
            write_statistics=[name for name, kind in types.items() if not pa.types.is_dictionary(kind)],
            store_schema=False,
            write_batch_size=16_384,
            max_rows_per_page=1 << 20,
        )

    def _close_file(self) -> None:
        if self._writer is not None:
            self._writer.close()


def _joined(blocks: list[Columns], name: str, kind: Any) -> Any:
    """As one array, since Parquet gives up on a dictionary that changes within a row group."""
    arrays = [block[name] if name in block else pa.nulls(len(block[LINE]), kind) for block in blocks]
    arrays = [array if array.type == kind else array.cast(kind) for array in arrays]
    return pa.concat_arrays(arrays) if len(arrays) > 1 else arrays[0]
