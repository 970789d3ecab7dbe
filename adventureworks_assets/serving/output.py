"""A stream of rows as CSV, JSON, Parquet or a workbook."""

import codecs
import csv
import io
import json
import math
from collections.abc import Callable, Iterator
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from adventureworks_assets.errors import Refusal

SHEET_ROWS = 1_048_575
SHEET_CELL_CHARACTERS = 32_767
_STARTS_A_FORMULA = r"^([=@\t\r]|[-+].*[^\d.,\s])"


def _rows(stream: Any) -> Iterator[tuple[Any, ...]]:
    for batch in stream:
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def csv_batch(batch: Any, for_spreadsheets: bool) -> Any:
    """In a file, text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def text(column: Any) -> Any:
        if pa.types.is_nested(column.type) or pa.types.is_interval(column.type):
            column = pa.array([None if value is None else _json(value) for value in column.to_pylist()], pa.string())
        if pa.types.is_binary(column.type):
            column = pa.array([None if value is None else _text(value) for value in column.to_pylist()], pa.string())
        if for_spreadsheets and (pa.types.is_string(column.type) or pa.types.is_dictionary(column.type)):
            return pc.replace_substring_regex(column.cast(pa.string()), _STARTS_A_FORMULA, r"'\1")
        return column

    return pa.record_batch([text(column) for column in batch.columns], names=batch.schema.names)


def write_csv(stream: Any, file: BinaryIO, for_spreadsheets: bool = False) -> None:
    names = pa.record_batch([pa.array([name]) for name in stream.schema.names], names=stream.schema.names)
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(column[0].as_py() for column in csv_batch(names, for_spreadsheets))
    # Without the byte order mark, Excel reads the file in the system's code page.
    file.write(codecs.BOM_UTF8 * for_spreadsheets + header.getvalue().encode())
    for batch in stream:
        arrow_csv.write_csv(csv_batch(batch, for_spreadsheets), file, arrow_csv.WriteOptions(include_header=False))


def _json(value: object) -> str:
    """Decimals keep every digit, which `json` would lose through float."""
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, float) and not math.isfinite(value):
        return "null"
    return json.dumps(value, ensure_ascii=False, default=_text)


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return f"\\x{value.hex()}"
    return value.isoformat() if isinstance(value, date) else str(value)


def write_json(stream: Any, file: BinaryIO) -> None:
    names, opening = [json.dumps(name, ensure_ascii=False) for name in stream.schema.names], "["
    for row in _rows(stream):
        fields = ", ".join(f"{name}: {_json(value)}" for name, value in zip(names, row, strict=True))
        file.write(f"{opening}{{{fields}}}".encode())
        opening = ",\n"
    file.write(b"[]\n" if opening == "[" else b"]\n")


def _write_parquet(stream: Any, file: BinaryIO) -> None:
    with pq.ParquetWriter(file, stream.schema) as writer:
        for batch in stream:
            writer.write_batch(batch)


def require_sheet_fits(rows: int, what: str) -> None:
    if rows > SHEET_ROWS:
        raise Refusal(f"{what} has more rows than the {SHEET_ROWS:,} that a sheet holds. Use CSV or Parquet.")


def _write_workbook(stream: Any, file: BinaryIO) -> None:
    from xlsxwriter import Workbook

    with Workbook(file, {"constant_memory": True, "remove_timezone": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(stream.schema) - 1, 16)
        day, moment = (book.add_format({"num_format": form}) for form in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss"))
        for line, row in enumerate(chain([stream.schema.names], _rows(stream))):
            require_sheet_fits(line, "The result")
            for n, value in enumerate(row):
                if isinstance(value, date) and value.year >= 1900:
                    sheet.write_datetime(line, n, value, moment if isinstance(value, datetime) else day)
                elif isinstance(value, bool | float) or (isinstance(value, int | Decimal) and _fits_a_cell(value)):
                    sheet.write(line, n, value)
                elif value is not None and sheet.write_string(line, n, _text(value)):
                    raise Refusal(f"Row {line} has text past the {SHEET_CELL_CHARACTERS:,} characters of a cell.")


def _fits_a_cell(number: int | Decimal) -> bool:
    """A sheet keeps 15 digits; a longer number is written as text so that none is lost."""
    return len(f"{Decimal(number):f}".replace(".", "").strip("-0")) <= 15


FILE_FORMATS: dict[str, Callable[[Any, BinaryIO], None]] = {
    "csv": partial(write_csv, for_spreadsheets=True),
    "json": write_json,
    "parquet": _write_parquet,
    "xlsx": _write_workbook,
}


def format_of(path: Path) -> str:
    if (name := path.suffix.lower().lstrip(".")) not in FILE_FORMATS:
        raise Refusal(f"{path.name} should end in .csv, .json, .parquet or .xlsx.")
    return name


def write_file(stream: Any, path: Path) -> None:
    """The file appears whole or not at all."""
    write, partial_file = FILE_FORMATS[format_of(path)], path.with_name(f".{path.name}.part")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with partial_file.open("wb") as file:
            write(stream, file)
        partial_file.replace(path)
    finally:
        partial_file.unlink(missing_ok=True)
