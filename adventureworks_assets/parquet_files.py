"""Arrow columns, as they come, into Parquet files."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

Columns = Mapping[str, Any]


class ParquetFiles:
    """A file holds only the columns met so far, and admits null only where one was met, which is faster both ways."""

    def __init__(self, folder: Path, group_bytes: int, file_rows: float = math.inf) -> None:
        """The folder is made when the first row group is full."""
        self._folder, self._group_bytes, self._file_rows = folder, group_bytes, file_rows
        self._writer: Any = None
        self._start()

    def _start(self) -> None:
        self.paths: list[Path] = []
        self.groups = 0
        self._schema = pa.schema([])
        self._waiting: list[Columns] = []
        self._waiting_bytes = self._rows = 0

    def encodings(self, types: dict[str, Any]) -> dict[str, Any]:
        """Options of pyarrow's writer."""
        return {}

    def add(self, columns: Columns) -> None:
        self._waiting.append(columns)
        self._waiting_bytes += sum(column.get_total_buffer_size() for column in columns.values())
        self._rows += _length(columns)
        if self._rows >= self._file_rows:
            self.close()
        elif self._waiting_bytes >= self._group_bytes:
            self._write_group()

    def take(self, other: "ParquetFiles") -> None:
        """The rows of one that has written nothing."""
        for columns in other._waiting:
            self.add(columns)

    def close(self) -> None:
        if self._waiting:
            self._write_group()
        self._close_file()
        self._rows = 0

    def discard(self) -> None:
        self._close_file()
        for path in self.paths:
            path.unlink()
        self._start()

    def _write_group(self) -> None:
        blocks, self._waiting, self._waiting_bytes = self._waiting, [], 0
        types = {field.name: field.type for field in self._schema}
        found = {name: column.type for block in blocks for name, column in block.items()}
        if not found.keys() <= types.keys():
            types |= found
        arrays = {name: _joined(blocks, name, kind) for name, kind in types.items()}
        nullable = {field.name for field in self._schema if field.nullable}
        nullable |= {name for name, array in arrays.items() if array.null_count}
        schema = pa.schema(pa.field(name, kind, name in nullable) for name, kind in types.items())
        if self._writer is None or schema != self._schema:
            self._open_file(schema, self.encodings(types))
        self._writer.write_table(pa.table(arrays, schema=schema))
        self.groups += 1

    def _open_file(self, schema: pa.Schema, encodings: dict[str, Any]) -> None:
        self._close_file()
        self._folder.mkdir(parents=True, exist_ok=True)
        self.paths.append(self._folder / f"{len(self.paths) + 1}.parquet")
        self._schema, self._writer = (
            schema,
            pq.ParquetWriter(
                self.paths[-1],
                schema,
                store_schema=False,
                write_batch_size=16_384,
                max_rows_per_page=1 << 20,
                **encodings,
            ),
        )

    def _close_file(self) -> None:
        writer, self._writer = self._writer, None
        if writer is not None:
            writer.close()


def _length(columns: Columns) -> int:
    return len(next(iter(columns.values())))


def _joined(blocks: list[Columns], name: str, kind: Any) -> Any:
    arrays = [block[name] if name in block else pa.nulls(_length(block), kind) for block in blocks]
    arrays = [array if array.type == kind else array.cast(kind) for array in arrays]
    # Parquet gives up on a dictionary that changes within a row group.
    return pa.concat_arrays(arrays) if pa.types.is_dictionary(kind) and len(arrays) > 1 else pa.chunked_array(arrays)
