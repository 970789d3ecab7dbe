"""Reading the value of each cell of a column. The work is per distinct value, not per row."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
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
_MANY_DATES = 5_000


class Respelled(NamedTuple):
    written: Any
    values: Any = None
    years: Any = None


def all_true(mask: Any) -> bool:
    return bool(pc.all(mask, min_count=0).as_py())


def _recode(indices: Any, values: list[str | None]) -> Any:
    """One value per code as a dictionary column, in the form Parquet takes: unique, and without nulls."""
    coded = pa.array(values, pa.string()).dictionary_encode()
    same = len(coded.dictionary) == len(values)
    return pa.DictionaryArray.from_arrays(
        indices if same else coded.indices.take(indices), coded.dictionary, safe=False
    )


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
            # As numbers: once pyspark.pandas is imported, Arrow ignores a datetime's zone.
            moments = self._in_date_order(written, spelling.read_timestamp, field)
            found = [moment and (moment - _EPOCH) // timedelta(microseconds=1) for moment in moments]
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
        written = _written(values)
        chosen = self._in_date_order(written, spelling.read_date, field)
        years = np.array([day.year if day else NO_YEAR for day in chosen], np.int32)
        return Respelled(
            _recode(indices, written), pa.array(chosen, pa.date32()).take(indices), _recode_years(indices, years)
        )

    def _in_date_order(self, written: list[str | None], read: Callable[..., Any], field: Field) -> list[Any]:
        readings = [read(text or "", field.earliest_year, self._grid.epoch) for text in written]
        differing = [(text, days) for text, days in zip(written, readings, strict=True) if days[0] != days[1]]
        for text, days in differing:
            if None in days:
                self.date_order.prove(days.index(None) ^ 1, field.quote(str(text)))
            else:
                self.date_order.doubt(field.quote(str(text)))
        option = self.date_order.best_so_far() if differing else 0
        return [days[option] for days in readings]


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


def _recode_years(indices: Any, years: Any) -> Any:
    return pa.DictionaryArray.from_arrays(indices, pa.array(years), safe=False)


def _written(values: Any) -> list[str | None]:
    texts = pc.utf8_trim_whitespace(values).to_pylist()
    return [None if text.lower() in spelling.NULL_WORDS else text for text in texts]


def _upper(column: Any) -> Any:
    return pc.ascii_upper(column) if all_true(pc.string_is_ascii(column)) else pc.utf8_upper(column)


def _trimmed(column: Any) -> Any:
    column = column.cast(pa.string())
    if all_true(pc.ascii_is_alnum(column)):
        return column
    trimmed = pc.utf8_trim_whitespace(pc.utf8_rtrim(column, "\0"))
    return pc.if_else(pc.equal(trimmed, ""), None, trimmed)
