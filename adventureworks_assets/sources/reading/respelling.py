"""Reading the value of each cell of a column. The work is per distinct value, not per row."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from adventureworks_assets.sources.reading import evidence, spelling
from adventureworks_assets.sources.reading.characters import is_bare, whole_numbers
from adventureworks_assets.sources.reading.grid import Grid, as_text
from adventureworks_assets.sources.reading.layout import NO_YEAR, Field

ARROW_TYPES = {
    "int": pa.int32(),
    "long": pa.int64(),
    "money": pa.decimal128(18, 4),
    "rate": pa.decimal128(18, 6),
    "double": pa.float64(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
    "boolean": pa.bool_(),
}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NO_DAY = int(np.datetime64("NaT").view(np.int64))
_MANY_DATES = 5_000


class Respelled(NamedTuple):
    written: Any
    values: Any = None
    years: Any = None


def all_true(mask: Any) -> bool:
    return bool(pc.all(mask, min_count=0).as_py())


def _coded(indices: Any, values: Any) -> Any:
    return pa.DictionaryArray.from_arrays(indices, values, safe=False)


def _recode(indices: Any, values: Sequence[str | None]) -> Any:
    """One value per code as a dictionary column, in the form Parquet takes: unique, and without nulls."""
    coded = pa.array(values, pa.string()).dictionary_encode()
    return _coded(indices if len(coded.dictionary) == len(values) else coded.indices.take(indices), coded.dictionary)


class Respeller:
    def __init__(self, grid: Grid, given: evidence.Given) -> None:
        self._grid = grid
        self.date_order = evidence.date_order(given)
        self.decimal_mark = evidence.decimal_mark(given)

    def respell(self, column: Any, field: Field) -> Respelled:
        if pa.types.is_integer(column.type):
            with suppress(pa.ArrowInvalid):
                return Respelled(None, column.cast(ARROW_TYPES[field.kind]))
            column = as_text(column)
        if field.kind == "timestamp" and (iso := _iso_timestamps(column)):
            return iso
        if field.kind in ("text", "empty"):
            if is_bare(column):
                return Respelled(column)
            return Respelled(_upper(_trimmed(column)) if field.upper_case else _trimmed(column))
        if field.kind in ("int", "long") and (numbers := whole_numbers(column)) is not None:
            return Respelled(None, numbers if field.kind == "int" else numbers.cast(ARROW_TYPES[field.kind]))
        coded = column.dictionary_encode() if column.type == pa.string() else column
        indices, values = coded.indices, coded.dictionary
        if field.kind == "date":
            return self._dates(indices, values, field)
        written = _written(values)
        if field.kind == "timestamp":
            both = [spelling.read_timestamp(text or "", field.earliest_year, self._grid.epoch) for text in written]
            # As numbers: once pyspark.pandas is imported, Arrow ignores a datetime's zone.
            counts = [[own and (own - _EPOCH) // timedelta(microseconds=1) for own in pair] for pair in both]
            readings = np.array(counts, "datetime64[us]").reshape(-1, 2).T
            option = self._date_order_of(written, readings, field)
            found = [pair[option] for pair in counts]
        elif field.kind == "boolean":
            found = [spelling.read_boolean(text) if text else None for text in written]
        else:
            found = self._numbers(written, field)
        return Respelled(_recode(indices, written), pa.array(found, ARROW_TYPES[field.kind]).take(indices))

    def _numbers(self, written: list[str | None], field: Field) -> list[Any]:
        choice, readings = self.decimal_mark, []
        for text in written:
            numbers = spelling.read_number(text) if text else (None, None)
            plain = (spelling.as_kind(numbers[0], field.kind), spelling.as_kind(numbers[1], field.kind))
            if text and plain[0] != plain[1]:
                if None in numbers:
                    choice.prove(numbers.index(None) ^ 1, field.quote(text))
                else:
                    choice.doubt(field.quote(text), self._lean(text))
            readings.append(plain)
        option = choice.best_so_far() if any(first != second for first, second in readings) else 0
        return [plain[option] for plain in readings]

    def _lean(self, text: str) -> str | None:
        """`$90,000` is ninety thousand wherever the sign leads; so, less surely, in a file split at commas."""
        if "," not in text:
            return None
        return "firm" if text.lstrip("-(")[:1] in "$£" else "slight" if self._grid.delimiter == "," else None

    def _dates(self, indices: Any, values: Any, field: Field) -> Respelled:
        if len(values) > _MANY_DATES and all_true(pc.match_substring_regex(values, spelling.TIME_OF_DAY)):
            days = pc.replace_substring_regex(values, spelling.TIME_OF_DAY, "").dictionary_encode()
            shortened = self._dates(days.indices.take(indices), days.dictionary, field)
            return shortened._replace(written=pa.DictionaryArray.from_arrays(indices, values))
        cells, earliest, epoch = values.to_numpy(False).tolist(), field.earliest_year, self._grid.epoch
        texts, *both = zip(*[_read_day(cell, earliest, epoch) for cell in cells], strict=True) if cells else [()] * 3
        readings = np.array(both, np.int64).view("datetime64[D]")
        days = readings[self._date_order_of(texts, readings, field)]
        unread = np.isnat(days)
        dates = pa.array(days.view(np.int64).astype(np.int32), mask=unread if unread.any() else None).view(pa.date32())
        years = np.where(unread, NO_YEAR, days.astype("datetime64[Y]").view(np.int64) + 1970).astype(np.int32)
        written = _coded(indices, values) if list(texts) == cells else _recode(indices, texts)
        return Respelled(written, dates.take(indices), _coded(indices, pa.array(years)))

    def _date_order_of(self, written: Sequence[str | None], readings: Any, field: Field) -> int:
        """`readings` holds an array of the values under each order. One example of each kind of evidence is enough."""
        unread = np.isnat(readings)
        differing = (readings[0] != readings[1]) & ~unread.all(axis=0)
        for option in (0, 1):
            for n in np.flatnonzero(differing & unread[1 - option])[:1]:
                self.date_order.prove(option, field.quote(str(written[n])))
        for n in np.flatnonzero(differing & ~unread.any(axis=0))[:1]:
            self.date_order.doubt(field.quote(str(written[n])))
        return self.date_order.best_so_far() if differing.any() else 0


@lru_cache(maxsize=1 << 16)
def _read_day(cell: str, earliest_year: int, epoch: date | None) -> tuple[str | None, int, int]:
    """As written, and its number under each order. Every block of every file has much the same days."""
    text = _trimmed_cell(cell)
    first, second = (
        (day - _EPOCH.date()).days if day else _NO_DAY for day in spelling.read_date(text or "", earliest_year, epoch)
    )
    return text, first, second


def _iso_timestamps(column: Any) -> Respelled | None:
    """Nearly every timestamp is distinct, so a column in one ISO form is left to Arrow."""
    text = as_text(column)
    text = pc.if_else(pc.equal(text, ""), None, text)
    for kind in (ARROW_TYPES["timestamp"], pa.timestamp("us")):
        with suppress(pa.ArrowInvalid):
            # Arrow is slow to fail, so one value goes first.
            text.drop_null()[:1].cast(kind)
            moments = text.cast(kind).cast(ARROW_TYPES["timestamp"])
            return Respelled(text.dictionary_encode(), moments)
    return None


def _written(values: Any) -> list[str | None]:
    return list(map(_trimmed_cell, values.to_pylist()))


def _trimmed_cell(cell: str) -> str | None:
    return None if (text := cell.strip()).lower() in spelling.NULL_WORDS else text


def _upper(column: Any) -> Any:
    return pc.ascii_upper(column) if all_true(pc.string_is_ascii(column)) else pc.utf8_upper(column)


def _trimmed(column: Any) -> Any:
    column = column.cast(pa.string())
    if all_true(pc.ascii_is_alnum(column)):
        return column
    trimmed = pc.utf8_trim_whitespace(pc.utf8_rtrim(column, "\0"))
    return pc.if_else(pc.equal(trimmed, ""), None, trimmed)
