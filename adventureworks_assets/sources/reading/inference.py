"""The types of an extra table's columns, from all of their values."""

from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from adventureworks_assets.errors import Refusal
from adventureworks_assets.sources.reading.grid import Block
from adventureworks_assets.sources.reading.layout import Kind
from adventureworks_assets.sources.reading.respelling import all_true
from adventureworks_assets.sources.reading.spelling import CELL_ERRORS, NULL_WORDS

# A leading zero marks a code, such as a postal code, and more than 18 digits an identifier.
_GROUPED = r"[1-9]\d{0,2}(?:,\d{3}){1,3}(?:\.\d{1,4})?|[1-9]\d{0,2}(?:\.\d{3}){1,3},\d{1,4}"
_PATTERNS: dict[Kind, str] = {
    "boolean": r"(?i:true|false)",
    "long": r"-?(?:0|[1-9]\d{0,17})",
    "money": rf"-?[$€£]?(?:(?:0|[1-9]\d{{0,13}})(?:[.,]\d{{1,4}})?|{_GROUPED})(?: ?€)?",
    "double": rf"-?(?:(?:0|[1-9]\d{{0,14}})(?:[.,]\d{{1,30}})?(?:[eE][+-]\d\d?)?|{_GROUPED})",
    "date": r"\d{4}-\d\d-\d\d|\d\d?[-/.]\d\d?[-/.]\d{4}",
    "timestamp": r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?",
}
_CLOCK = r"[T ]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?i: ?[ap]m)? ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?)?"
_ANY_TIMESTAMP = rf"(?:\d{{4}}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}})(?:{_CLOCK})?"
_ANY_DOUBLE = rf"{_PATTERNS['double']}|-?\.\d{{1,30}}|-?\d(?:\.\d{{1,30}})?e\d\d?"
_NUMBERS: list[Kind] = ["long", "money", "double"]
_WORDS = {"long": "whole numbers", "money": "decimals", "double": "floating-point numbers", "text": "text"}


def infer_kinds(
    blocks: Iterable[Block], positions: Mapping[str, int], declared_text: frozenset[int], any_spelling: bool
) -> dict[str, Kind]:
    """Without `any_spelling`, 1e3 and times that are not ISO are text: extra tables must keep their types."""
    patterns = _PATTERNS | {"timestamp": _ANY_TIMESTAMP, "double": _ANY_DOUBLE} if any_spelling else _PATTERNS
    possible = {
        name: [kind for kind in _PATTERNS if n not in declared_text or kind in ("date", "timestamp")]
        for name, n in positions.items()
    }
    kinds: dict[str, Kind] = dict.fromkeys(positions, "empty")
    for block in blocks:
        whole = pa.array([int(line) not in block.ragged for line in block.lines]) if block.ragged else None
        for name, n in positions.items():
            values = _values(block.columns[n] if whole is None else block.columns[n].filter(whole))
            if len(values) and kinds[name] != "text":
                possible[name] = [kind for kind in possible[name] if _all_fit(values, patterns[kind])]
                kinds[name] = next(iter(possible[name]), "text")
    return kinds


def _values(column: Any) -> Any:
    values = pc.utf8_trim_whitespace(column.unique().cast(pa.string()))
    return values.filter(
        pc.invert(
            pc.is_in(pc.utf8_lower(values), pa.array(sorted(NULL_WORDS | {error.lower() for error in CELL_ERRORS})))
        )
    )


def _all_fit(values: Any, pattern: str) -> bool:
    return all_true(pc.match_substring_regex(values, f"^(?:{pattern})$"))


def merge_kinds(files: Iterable[tuple[str, Mapping[str, Kind]]]) -> dict[str, Kind]:
    """The table's columns over its files, oldest first. Numbers widen, and anything fits a text column."""
    merged: dict[str, Kind] = {}
    set_by: dict[str, str] = {}
    for file, kinds in files:
        for name, kind in kinds.items():
            before = merged.setdefault(name, "empty")
            if before == "empty":
                merged[name], set_by[name] = kind, file
            elif kind in _NUMBERS and before in _NUMBERS:
                merged[name] = max(kind, before, key=_NUMBERS.index)
            elif kind not in (before, "empty") and before != "text":
                now, then = (_WORDS.get(each, f"{each}s") for each in (kind, before))
                raise Refusal(f"{file}: the type of column {name} conflicts: {now} here, {then} in {set_by[name]}")
    return merged
