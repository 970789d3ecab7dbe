"""A file seen as rows and columns of text, whatever its format."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

TOP_ROWS, FAR_ROWS = 100, 10_000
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
    whole: frozenset[int] = frozenset()
    """Columns of whole numbers, which a grid need not give as text."""


@dataclass
class Block:
    columns: list[Any]
    """Text without nulls, plain or as a dictionary; or integers, for those in `Shape.whole`."""
    lines: Any
    ragged: dict[int, Row] = field(default_factory=dict)
    """Rows with too few or too many cells, by line."""


class Grid(ABC):
    top: list[Row]
    """The first rows, among which the header is sought."""
    delimiter: str | None = None
    splits = True
    """False if no row of `top` can have two cells."""
    sheet: str | None = None
    set_aside: str | None = None
    """Why a sheet is not loaded unless it is asked for."""
    epoch: date | None = None
    """The day from which a workbook counts its dates."""
    has_error_cells = False
    text_columns: frozenset[int] = frozenset()
    """Columns that the format itself declares as text."""

    @abstractmethod
    def blocks(self, shape: Shape) -> Iterator[Block]:
        """The rows below the header, in order."""

    def far_rows(self) -> Iterator[Row]:
        """Where to seek the header if it is not in `top`."""
        return iter(())

    def last_row(self) -> list[str]:
        """The last of a file whose header may lie too far down to be found."""
        return []


def as_text(column: Any) -> Any:
    return column if column.type == pa.string() else column.cast(pa.string()).fill_null("")


def likely_header(grids: Sequence[Grid]) -> tuple[Grid, Row] | None:
    """Without names to look for, the header is the first full row under the best-fitting delimiter."""

    def fit(pair: tuple[Grid, Row]) -> tuple[bool, int, int]:
        grid, header = pair
        alike, width = sum(len(row.cells) == len(header.cells) for row in grid.top), len(header.cells)
        return width > 1 and 2 * alike >= sum(bool(row.cells) for row in grid.top), alike, width

    return max(((grid, header) for grid in grids if (header := _first_full_row(grid))), key=fit, default=None)


def _first_full_row(grid: Grid) -> Row | None:
    filled = [sum(bool(cell.strip()) for cell in row.cells) for row in grid.top]
    widths = Counter(count for count in filled if count)
    usual = max(widths, key=lambda count: (widths[count], count), default=0)
    return next((row for row, count in zip(grid.top, filled, strict=True) if usual and 2 * count > usual), None)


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
