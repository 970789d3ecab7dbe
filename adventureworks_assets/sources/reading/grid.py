"""A file seen as rows and columns of text, whatever its format."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

TOP_ROWS = 100
_CELLS_PER_BLOCK = 400_000


class Row(NamedTuple):
    line: int
    cells: list[str]
    raw: str = ""


class Shape(NamedTuple):
    header_line: int
    width: int
    """The header's number of cells."""
    needed: int
    """How many of them a whole row must have."""
    repetitive: frozenset[int] = frozenset()
    """Columns with few distinct values, best read as dictionaries."""


@dataclass
class Block:
    columns: list[Any]
    lines: Any
    ragged: dict[int, Row] = field(default_factory=dict)
    """Rows with too few or too many cells, by line."""


class Grid(Protocol):
    delimiter: str | None
    sheet: str | None
    top: list[Row]
    """The first rows, among which the header is sought."""
    text_columns: set[int]
    """Columns that the format itself declares as text."""

    def blocks(self, shape: Shape) -> Iterator[Block]:
        """The rows below the header, in order."""


def blocks_of(rows: Iterable[Row], shape: Shape) -> Iterator[Block]:
    remaining, width = iter(rows), shape.width
    while batch := list(islice(remaining, _CELLS_PER_BLOCK // width)):
        ragged = {
            row.line: row
            for row in batch
            if len(row.cells) != width and (len(row.cells) < shape.needed or "".join(row.cells[width:]).strip())
        }
        cells = (row.cells if len(row.cells) == width else (row.cells + [""] * width)[:width] for row in batch)
        columns = [pa.array(column, pa.string()) for column in zip(*cells, strict=True)]
        yield Block(columns, np.array([row.line for row in batch], np.int64), ragged)
