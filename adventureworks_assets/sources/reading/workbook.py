"""The sheets of an xlsx workbook as grids."""

import re
import zipfile
from collections.abc import Iterator
from datetime import date, datetime
from itertools import islice
from pathlib import Path
from typing import Any

from python_calamine import CalamineWorkbook

from adventureworks_assets.errors import Refusal
from adventureworks_assets.sources import limits
from adventureworks_assets.sources.reading.grid import TOP_ROWS, Block, Row, Shape, blocks_of
from adventureworks_assets.sources.reading.spelling import unmistakable

_FILLED_CELL = re.compile(rb'c [^<>]*?\br=["\']([A-Z]+)(\d+)["\'][^<>]*(?<!/)>')


class SheetGrid:
    delimiter: str | None = None
    text_columns: set[int] = set()

    def __init__(self, sheet: Any) -> None:
        self._sheet = sheet
        self.sheet: str | None = sheet.name
        self.top = list(islice(self._rows(), TOP_ROWS))

    def _rows(self) -> Iterator[Row]:
        for line, values in enumerate(self._sheet.iter_rows(), 1):
            yield Row(line, [value if isinstance(value, str) else _text(value) for value in values])

    def blocks(self, shape: Shape) -> Iterator[Block]:
        return blocks_of(islice(self._rows(), shape.header_line, None), shape)


def _text(value: object) -> str:
    if isinstance(value, float):
        # A workbook keeps 15 digits; more are an artefact of binary floating point.
        return unmistakable(f"{value:.15g}")
    return value.isoformat() if isinstance(value, date | datetime) else str(value)


def workbook_grids(path: Path) -> list[SheetGrid]:
    _enforce_size(path)
    with path.open("rb") as file:
        workbook = CalamineWorkbook.from_filelike(file)
    sheets = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in workbook.sheet_names)
    return [SheetGrid(sheet) for sheet in sheets if sheet.end is not None]


def _enforce_size(path: Path) -> None:
    """The library holds a sheet as one rectangle, so a far-off cell costs as much as a full sheet."""
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if not any(member.filename.startswith("xl/") for member in members):
            raise Refusal("it is a zip archive; unpack it first")
        unpacked = sum(member.file_size for member in members)
        limits.enforce(unpacked, limits.WORKBOOK_UNPACKED_BYTES, "its unpacked size in bytes")
        cells = 0
        for member in members:
            if "worksheets/" in member.filename:
                rows, columns = _extent(archive, member)
                limits.enforce(columns, limits.COLUMNS, "its number of columns")
                cells += rows * columns
                limits.enforce(cells, limits.WORKBOOK_CELLS, "its number of cells")


def _extent(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> tuple[int, int]:
    rows, letters, rest = 0, set(), b""
    with archive.open(member) as xml:
        while chunk := xml.read(limits.MIB):
            found = _FILLED_CELL.findall(rest + chunk)
            letters |= {column for column, _ in found}
            rows = max(rows, max((int(row) for _, row in found), default=0))
            rest = chunk[-200:]
    numbers = (sum((letter - 64) * 26**n for n, letter in enumerate(reversed(name))) for name in letters)
    return rows, max(numbers, default=0)
