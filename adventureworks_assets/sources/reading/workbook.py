"""The sheets of an xlsx workbook as grids."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineWorkbook

from adventureworks_assets.errors import Refusal
from adventureworks_assets.sources import limits
from adventureworks_assets.sources.archive import enforce_directory_size
from adventureworks_assets.sources.reading.grid import FAR_ROWS, TOP_ROWS, Block, Grid, Row, Shape, blocks_of
from adventureworks_assets.sources.reading.spelling import UNCALCULATED, unmistakable

_FILLED_CELL = re.compile(rb'c [^<>]*?\br=["\']([A-Z]+)(\d+)["\'][^<>]*(?<!/)>')
_FORMULA_OR_ERROR = re.compile(rb"""[<:]f[ >/]|t=["']e["']""")
_EPOCHS = {False: date(1899, 12, 30), True: date(1904, 1, 1)}
_ROWS_OF_PIVOT_FILTERS = 10


@dataclass
class _Markup:
    """What the library does not tell of a sheet."""

    path: str
    hidden: bool
    pivots: list[tuple[int, int]]
    """The first row and column of each pivot table."""
    unread: dict[int, dict[int, str]] = field(default_factory=dict)
    """By row and column, the cells that the library would give as empty or 0: errors and uncalculated formulas."""


class SheetGrid(Grid):
    def __init__(self, sheet: Any, markup: _Markup, epoch: date) -> None:
        self._sheet, self._markup = sheet, markup
        self.sheet, self.epoch = sheet.name, epoch
        self.has_error_cells = bool(markup.unread)
        self.top = list(islice(self._rows(), TOP_ROWS))

    @cached_property
    def set_aside(self) -> str | None:  # type: ignore[override]
        top, left = self._sheet.start
        # A pivot table beside or below the data leaves the sheet a sheet of data.
        if any(column <= left and row <= top + _ROWS_OF_PIVOT_FILTERS for row, column in self._markup.pivots):
            return "it is a pivot table"
        return "it is hidden" if self._markup.hidden else None

    def _rows(self) -> Iterator[Row]:
        left = self._sheet.start[1]
        for line, values in enumerate(self._sheet.iter_rows(), 1):
            cells = [value if isinstance(value, str) else _text(value) for value in values]
            for column, text in self._markup.unread.get(line, {}).items():
                if column >= left:
                    cells += [""] * (column - left + 1 - len(cells))
                    cells[column - left] = text
            yield Row(line, cells)

    def far_rows(self) -> Iterator[Row]:
        return islice(self._rows(), FAR_ROWS)

    def blocks(self, shape: Shape) -> Iterator[Block]:
        return blocks_of(islice(self._rows(), shape.header_line, None), shape)


def _text(value: object) -> str:
    if isinstance(value, float):
        # A workbook keeps 15 digits; more are an artefact of binary floating point.
        return unmistakable(f"{value:.15g}")
    return value.isoformat() if isinstance(value, date | datetime) else str(value)


def workbook_grids(path: Path) -> list[SheetGrid]:
    """The sheets that are not empty."""
    try:
        sheets, epoch = _read_markup(path)
    except (ElementTree.ParseError, LookupError, RuntimeError, ValueError) as error:
        # So `zipfile` and the XML parser report a garbled method, flag, encoding or number.
        raise BadZipFile(str(error)) from None
    with path.open("rb") as file:
        workbook = CalamineWorkbook.from_filelike(file)
    loaded = {name: workbook.get_sheet_by_name(name, load_merged_cells=False) for name in workbook.sheet_names}
    return [SheetGrid(sheet, sheets[name], epoch) for name, sheet in loaded.items() if sheet.end is not None]


def _read_markup(path: Path) -> tuple[dict[str, _Markup], date]:
    enforce_directory_size(path)
    with ZipFile(path) as archive:
        if not any(name.startswith("xl/") for name in archive.namelist()):
            raise Refusal("it is a zip file but no workbook; an archive is opened if its name ends in .zip")
        with_formulas = _enforce_size(archive)
        book = _xml(archive, "xl/workbook.xml")
        sheets = _sheets(archive, book)
        for markup in sheets.values():
            if markup.path in with_formulas:
                markup.unread = _unread_cells(archive, markup.path, _is_set(book, "calcPr", "fullCalcOnLoad"))
    return sheets, _EPOCHS[_is_set(book, "workbookPr", "date1904")]


def _xml(archive: ZipFile, path: str) -> ElementTree.Element:
    if path not in archive.namelist():
        raise BadZipFile(f"it lacks {path}; save it as xlsx")
    limits.enforce(archive.getinfo(path).file_size, limits.ARCHIVE_DIRECTORY_BYTES, f"the size in bytes of {path}")
    return ElementTree.fromstring(archive.read(path))


def _is_set(book: ElementTree.Element, element: str, attribute: str) -> bool:
    return any(each.get(attribute) in ("1", "true") for each in book.iterfind(f"{{*}}{element}"))


def _related(archive: ZipFile, path: str, kind: str = "") -> dict[str, str]:
    folder, file = posixpath.split(path)
    if (relations := f"{folder}/_rels/{file}.rels") not in archive.namelist():
        return {}
    return {
        each.get("Id", ""): posixpath.normpath(posixpath.join(folder, each.get("Target", ""))).lstrip("/")
        for each in _xml(archive, relations)
        if each.get("Type", "").endswith(kind)
    }


def _sheets(archive: ZipFile, book: ElementTree.Element) -> dict[str, _Markup]:
    paths, sheets = _related(archive, "xl/workbook.xml"), {}
    for sheet in book.iterfind("{*}sheets/{*}sheet"):
        path = next((paths.get(value, "") for name, value in sheet.items() if name.endswith("}id")), "")
        pivots = (_xml(archive, pivot) for pivot in _related(archive, path, "/pivotTable").values())
        places = [_place(location.get("ref", "")) for pivot in pivots for location in pivot.iterfind("{*}location")]
        sheets[sheet.get("name", "")] = _Markup(path, sheet.get("state", "visible") != "visible", places)
    return sheets


def _place(reference: str) -> tuple[int, int]:
    """`B3` is row 3 and, counted from nought, column 1."""
    found = re.match(r"([A-Z]+)(\d+)", reference)
    if not found:
        raise BadZipFile(f"{reference!r} is no cell")
    return int(found[2]), sum((ord(letter) - 64) * 26**n for n, letter in enumerate(reversed(found[1]))) - 1


def _unread_cells(archive: ZipFile, path: str, awaits_calculation: bool) -> dict[int, dict[int, str]]:
    """Programs that write formulas store no result, or 0 for every one and a request to calculate."""
    found: dict[tuple[int, int], str] = {}
    zeros, line, calculated = [], 0, not awaits_calculation
    with archive.open(path) as xml:
        for _, row in ElementTree.iterparse(xml):
            if row.tag.endswith("}row"):
                line, column, space = int(row.get("r", line + 1)), -1, row.tag.removesuffix("row")
                for cell in row:
                    column = _place(cell.attrib["r"])[1] if "r" in cell.attrib else column + 1
                    value, kind = cell.findtext(f"{space}v"), cell.get("t")
                    if kind == "e":
                        found[line, column] = value or "#VALUE!"
                    elif cell.find(f"{space}f") is None:
                        continue
                    elif value == "0":
                        zeros.append((line, column))
                    elif value or kind in ("str", "inlineStr"):
                        calculated = True
                    else:
                        found[line, column] = UNCALCULATED
                row.clear()
    unread: dict[int, dict[int, str]] = {}
    for (line, column), text in (found | dict.fromkeys([] if calculated else zeros, UNCALCULATED)).items():
        unread.setdefault(line, {})[column] = text
    return unread


def _enforce_size(archive: ZipFile) -> set[str]:
    """Gives the sheets with formulas or errors. A sheet is held as one rectangle, so a far-off cell costs much."""
    unpacked = sum(member.file_size for member in archive.infolist())
    limits.enforce(unpacked, limits.WORKBOOK_UNPACKED_BYTES, "its unpacked size in bytes")
    cells, with_formulas = 0, set()
    for path in archive.namelist():
        if "worksheets/" in path:
            rows, letters, rest = 0, set(), b""
            with archive.open(path) as xml:
                while chunk := xml.read(limits.MIB):
                    found = _FILLED_CELL.findall(rest + chunk)
                    letters |= {column for column, _ in found}
                    rows = max(rows, max((int(row) for _, row in found), default=0))
                    with_formulas |= {path} if _FORMULA_OR_ERROR.search(rest + chunk) else set()
                    rest = chunk[-200:]
            columns = max((_place(f"{name.decode()}1")[1] + 1 for name in letters), default=0)
            limits.enforce(columns, limits.COLUMNS, "its number of columns")
            cells += rows * columns
            limits.enforce(cells, limits.WORKBOOK_CELLS, "its number of cells")
    return with_formulas
