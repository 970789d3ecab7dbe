"""Parquet and JSON Lines, which name their own columns, as grids. A Parquet row's line is its number."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from adventureworks_assets.errors import Refusal
from adventureworks_assets.sources import limits
from adventureworks_assets.sources.reading.grid import Block, Row, Shape, blocks_of
from adventureworks_assets.sources.reading.spelling import THREE_DECIMALS, unmistakable
from adventureworks_assets.sources.reading.text_stream import TextStream


class ParquetGrid:
    delimiter: str | None = None
    sheet: str | None = None

    def __init__(self, path: Path) -> None:
        self._path = path
        schema, metadata = pq.read_schema(path), pq.read_metadata(path)
        sizes = [metadata.row_group(n).total_byte_size for n in range(metadata.num_row_groups)]
        limits.enforce(max(sizes, default=0), limits.ROW_GROUP_BYTES, "a row group's unpacked size in bytes")
        values = metadata.num_rows * metadata.num_columns
        limits.enforce(max(sum(sizes), values), limits.UNPACKED_BYTES, "its unpacked size in bytes")
        self.top = [Row(0, schema.names)]
        self.text_columns = {n for n, kind in enumerate(schema.types) if "string" in str(kind)}

    def blocks(self, shape: Shape) -> Iterator[Block]:
        line = 1
        with pq.ParquetFile(self._path) as file:
            for batch in file.iter_batches(batch_size=max(1_000_000 // shape.width, 1), use_threads=False):
                yield Block([_as_text(column) for column in batch.columns], np.arange(line, line + len(batch)))
                line += len(batch)


def _as_text(column: Any) -> Any:
    if pa.types.is_nested(column.type):
        return pa.array(["" if value is None else json.dumps(value, default=str) for value in column.to_pylist()])
    text = column.cast(pa.string())
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        text = pc.replace_substring_regex(text, THREE_DECIMALS, r"\00")
    return text.fill_null("")


class _Number(str):
    """A JSON number, digit for digit."""


class JsonLinesGrid:
    delimiter: str | None = None
    sheet: str | None = None

    def __init__(self, stream: TextStream) -> None:
        self._stream = stream
        has_strings: dict[str, bool] = {}
        for _, record in self._records():
            for name, value in record.items():
                has_strings[name] = has_strings.get(name, False) or type(value) is str
            limits.enforce(len(has_strings), limits.COLUMNS, "its number of columns")
        self.top = [Row(0, list(has_strings))]
        self.text_columns = {n for n, found in enumerate(has_strings.values()) if found}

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
