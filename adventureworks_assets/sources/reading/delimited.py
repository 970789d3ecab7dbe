"""Delimited text as a grid.

A chunk with one row a line is parsed by pyarrow. One with line breaks inside quotes goes through
the `csv` module, which can tell each row's true line.
"""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from adventureworks_assets.errors import Refusal
from adventureworks_assets.sources import limits
from adventureworks_assets.sources.reading.grid import FAR_ROWS, TOP_ROWS, Block, Grid, Row, Shape, blocks_of
from adventureworks_assets.sources.reading.quoting import Quoting
from adventureworks_assets.sources.reading.text_stream import TextStream, count_lines

DELIMITERS = ",;\t|~"
_CODED = pa.dictionary(pa.int32(), pa.string())
csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))


class DelimitedGrid(Grid):
    def __init__(self, stream: TextStream, start: bytes, delimiter: str) -> None:
        self._stream, self._separator = stream, delimiter
        self.delimiter, self.splits = delimiter, delimiter.encode() in start
        self._quoting = Quoting(delimiter)
        self._start = self._quoting.standard(start)
        self._has_plain_numbers = True

    @cached_property
    def top(self) -> list[Row]:  # type: ignore[override]
        lines, rows = io.TextIOWrapper(io.BytesIO(self._start), "utf-8", newline=""), list[Row]()
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True)
        with suppress(csv.Error):
            rows.extend(Row(reader.line_num, cells) for cells in islice(reader, TOP_ROWS))
        return rows

    def far_rows(self) -> Iterator[Row]:
        """Line by line, so that a stray quote in a preamble hides nothing."""
        lines = next(self._stream.chunks(), b"").splitlines()[:FAR_ROWS]
        with suppress(csv.Error):
            for number, line in enumerate(map(bytes.decode, lines), 1):
                if self._separator in line:
                    yield Row(number, self._split(line))

    def last_row(self) -> list[str]:
        lines = next(self._stream.chunks(), b"").splitlines()
        return self._split(lines[-1].decode()) if len(lines) > FAR_ROWS and not self._is_split_at_top() else []

    def _is_split_at_top(self) -> bool:
        return sum(len(row.cells) > 2 for row in self.top) > TOP_ROWS // 2

    def blocks(self, shape: Shape) -> Iterator[Block]:
        widths = Counter(len(row.cells) for row in self.top if row.line > shape.header_line)
        usual = next((n for n, _ in widths.most_common() if shape.needed <= n <= limits.COLUMNS), shape.width)
        chunks = self._below(shape.header_line)
        self._line = shape.header_line + 1
        for chunk in chunks:
            if block := self._parse_lines(chunk, shape, usual):
                self._line += len(block.lines)
                yield block
            else:
                yield from blocks_of(self._parse_records(chunk, chunks, shape), shape)

    def _below(self, header_line: int) -> Iterator[bytes]:
        for chunk in self._stream.chunks():
            if header_line:
                ends = [found.end() for found in islice(re.finditer(rb"\r\n?|\n", chunk), header_line)]
                header_line -= len(ends)
                chunk = chunk[ends[-1] :]
            if chunk:
                yield self._quoting.standard(chunk)

    def _split(self, line: str) -> list[str]:
        return next(csv.reader([line], delimiter=self._separator, skipinitialspace=True), [])

    def _parse_lines(self, chunk: bytes, shape: Shape, usual: int) -> Block | None:
        """None unless every row is exactly one line."""
        quoted = b'"' in chunk
        if quoted and (f'{self._separator} "'.encode() in chunk or self._ends_inside_quotes(chunk)):
            return None
        table, odd = self._read_typed(chunk, shape, usual, quoted)
        total = len(table) + len(odd)
        columns = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
        overflows = any(pc.any(pc.not_equal(column, "")).as_py() for column in columns[shape.width :])
        if overflows or not len(table) or (quoted and total != count_lines(chunk)):
            return None
        columns = columns[: shape.width] + [pa.repeat("", len(table)) for _ in range(usual, shape.width)]
        lines = np.arange(self._line, self._line + total)
        if not odd:
            return Block(columns, lines)
        rows = (Row(self._line + index, self._split(text), text) for index, text in odd.items())
        return _merged([Block(columns, np.delete(lines, list(odd))), *blocks_of(rows, shape)])

    def _read_typed(self, chunk: bytes, shape: Shape, usual: int, quoted: bool) -> tuple[pa.Table, dict[int, str]]:
        """Whole numbers are parsed as such, until the file has one that is not plain."""
        types = [_CODED if n in shape.repetitive else pa.string() for n in range(usual)]
        # Arrow would take 0x1F for 31.
        if self._has_plain_numbers and not (b"x" in chunk or b"X" in chunk):
            with suppress(pa.ArrowInvalid):
                return self._read(
                    chunk, [pa.int32() if n in shape.whole else own for n, own in enumerate(types)], quoted
                )
            self._has_plain_numbers = False
        return self._read(chunk, types, quoted)

    def _read(self, chunk: bytes, types: list[pa.DataType], quoted: bool) -> tuple[pa.Table, dict[int, str]]:
        """With the text of each row that has another number of cells, by its index."""
        odd: dict[int, str] = {}

        def set_aside(row: arrow_csv.InvalidRow) -> str:
            odd[row.number - 1] = row.text
            return "skip"

        columns = {str(n): kind for n, kind in enumerate(types)}
        table = arrow_csv.read_csv(
            pa.BufferReader(chunk),
            arrow_csv.ReadOptions(column_names=list(columns), use_threads=False, block_size=len(chunk) + 1),
            arrow_csv.ParseOptions(
                delimiter=self._separator,
                ignore_empty_lines=False,
                newlines_in_values=quoted,
                invalid_row_handler=set_aside,
            ),
            arrow_csv.ConvertOptions(column_types=columns, check_utf8=False, null_values=[]),
        )
        return table, odd

    def _ends_inside_quotes(self, chunk: bytes) -> bool:
        body = chunk.rstrip(b"\r\n")
        last = body[max(body.rfind(b"\n"), body.rfind(b"\r")) + 1 :]
        return any("\n" in cell for cell in self._split(last.decode() + "\n"))

    def _parse_records(self, chunk: bytes, more: Iterator[bytes], shape: Shape) -> Iterator[Row]:
        """Rows up to the first end of a chunk that is also the end of a row."""
        waiting, taken = deque(chunk.splitlines()), []

        def lines() -> Iterator[str]:
            for following in chain([b""], more):
                waiting.extend(following.splitlines())
                while waiting:
                    taken.append(waiting.popleft().decode())
                    yield taken[-1] + "\n"

        reader = csv.reader(lines(), delimiter=self._separator, skipinitialspace=True)
        while waiting:
            try:
                cells = next(reader)
            except csv.Error:
                raise self._unclosed_quote() from None
            if len(taken) > 1 and self._swallows_rows(cells, shape):
                raise self._unclosed_quote()
            yield Row(self._line, cells, "\n".join(taken))
            self._line += len(taken)
            taken.clear()

    def _swallows_rows(self, cells: list[str], shape: Shape) -> bool:
        """Whether a cell holds what looks like whole rows, which a stray quote would hide."""
        inner = [line for cell in cells for line in cell.split("\n")[1:]]
        return len(cells) < shape.needed or any(
            line.count(self._separator) >= shape.needed - 1 and (shape.needed > 5 or line[:1].isdigit())
            for line in inner
        )

    def _unclosed_quote(self) -> Refusal:
        return Refusal(f"a quote opens on line {self._line} and runs on into the rows below; close or double it")


def _merged(blocks: list[Block]) -> Block:
    lines = np.concatenate([block.lines for block in blocks])
    order = np.argsort(lines, kind="stable")
    columns = [
        pa.concat_arrays([part.cast(pa.string()) for part in parts]).take(order)
        for parts in zip(*(block.columns for block in blocks), strict=True)
    ]
    return Block(columns, lines[order], {line: row for block in blocks for line, row in block.ragged.items()})
