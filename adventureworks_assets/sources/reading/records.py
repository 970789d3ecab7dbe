"""Parquet and JSON Lines, which name their own columns, as grids. A Parquet row's line is its number."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from adventureworks_assets.errors import Refusal
from adventureworks_assets.sources import limits
from adventureworks_assets.sources.reading.grid import Block, Grid, Row, Shape, blocks_of
from adventureworks_assets.sources.reading.spelling import THREE_DECIMALS, unmistakable
from adventureworks_assets.sources.reading.text_stream import Content, TextStream


class ParquetGrid(Grid):
    def __init__(self, content: Content) -> None:
        self._content = content
        with content.open() as file:
            parquet = pq.ParquetFile(file)
            schema, metadata = parquet.schema_arrow, parquet.metadata
        sizes = [metadata.row_group(n).total_byte_size for n in range(metadata.num_row_groups)]
        limits.enforce(max(sizes, default=0), limits.ROW_GROUP_BYTES, "a row group's unpacked size in bytes")
        values = metadata.num_rows * metadata.num_columns
        limits.enforce(max(sum(sizes), values), limits.UNPACKED_BYTES, "its unpacked size in bytes")
        self.top = [Row(0, schema.names)]
        self.text_columns = frozenset(n for n, kind in enumerate(schema.types) if re.search("string|binary", str(kind)))

    def blocks(self, shape: Shape) -> Iterator[Block]:
        line, names = 1, self.top[0].cells
        coded = [names[n] for n in shape.repetitive & self.text_columns]
        with self._content.open() as file:
            batches = pq.ParquetFile(file, read_dictionary=coded).iter_batches(
                batch_size=max(1_000_000 // shape.width, 1), use_threads=False
            )
            for batch in filter(len, batches):
                columns = [_cells(column, n in shape.whole) for n, column in enumerate(batch.columns)]
                yield Block(columns, np.arange(line, line + len(batch)))
                line += len(batch)


def _cells(column: Any, is_whole: bool) -> Any:
    """Only a column's distinct dates or amounts are spelled out, and whole numbers not at all."""
    kind = column.type
    if is_whole and pa.types.is_integer(kind):
        return column
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind) or pa.types.is_decimal128(kind) or kind == pa.float64():
        column = column.dictionary_encode()
    if not pa.types.is_dictionary(column.type):
        return _as_text(column)
    values, indices = _as_text(column.dictionary), column.indices.cast(pa.int32())
    if indices.null_count:
        values, indices = pa.concat_arrays([values, pa.array([""])]), indices.fill_null(len(values))
    # A stored dictionary may hold values that no row has, and they are no evidence.
    used = indices.dictionary_encode()
    return pa.DictionaryArray.from_arrays(used.indices, values.take(used.dictionary), safe=False)


def _as_text(column: Any) -> Any:
    if isinstance(column, pa.ExtensionArray):
        column = pa.array([None if value is None else str(value) for value in column.to_pylist()], pa.string())
    if pa.types.is_nested(column.type):
        return pa.array(["" if value is None else json.dumps(value, default=str) for value in column.to_pylist()])
    try:
        text = column.cast(pa.string())
    except pa.ArrowInvalid:
        # Binary that is no UTF-8, such as a hash or a picture.
        text = pa.array([value and _decoded(value) for value in column.to_pylist()], pa.string())
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        text = pc.replace_substring_regex(text, THREE_DECIMALS, r"\00")
    return text.fill_null("")


def _decoded(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeError:
        return f"0x{value.hex()}"


class _Number(str):
    """A JSON number, digit for digit."""


class JsonLinesGrid(Grid):
    def __init__(self, stream: TextStream) -> None:
        self._stream = stream
        has_strings: dict[str, bool] = {}
        for _, record in self._records():
            for name, value in record.items():
                has_strings[name] = has_strings.get(name, False) or type(value) is str
            limits.enforce(len(has_strings), limits.COLUMNS, "its number of columns")
        self.top = [Row(0, list(has_strings))]
        self.text_columns = frozenset(n for n, found in enumerate(has_strings.values()) if found)

    def _records(self) -> Iterator[tuple[int, dict[str, Any]]]:
        decoder = json.JSONDecoder(parse_float=_Number)
        lines = (line for chunk in self._stream.chunks() for line in chunk.splitlines())
        for number, line in enumerate(lines, 1):
            if line.strip():
                try:
                    yield number, {**decoder.decode(line.decode())}
                except (ValueError, TypeError, RecursionError):
                    raise Refusal(f"line {number} is not one JSON object") from None

    def blocks(self, shape: Shape) -> Iterator[Block]:
        names = self.top[0].cells
        rows = (Row(line, [_json_text(record.get(name)) for name in names]) for line, record in self._records())
        return blocks_of(rows, shape)


def _json_text(value: object) -> str:
    if isinstance(value, _Number):
        return unmistakable(value)
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(_with_floats(value), ensure_ascii=False)


def _with_floats(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _with_floats(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_with_floats(inner) for inner in value]
    return float(value) if isinstance(value, _Number) else value
