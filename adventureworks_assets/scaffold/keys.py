"""Guessing a key: columns that are named like one, and that tell all rows apart."""

import re
from itertools import combinations

import pyarrow as pa
import pyarrow.compute as pc

_IDENTIFIER = re.compile(r"(^|_)(id|key|code|no|nr|number|uuid|guid|sku|line|line_item)$")
_ENOUGH_ROWS = 10
"""In fewer, any column is unique by chance."""
_CANDIDATES, _WIDEST = 6, 3


def guess_key(rows: pa.Table) -> list[str]:
    usable = [f for f in rows.schema if not rows[f.name].null_count and _can_identify(f.type)]
    named = [f.name for f in usable if _IDENTIFIER.search(f.name)]
    first = [f.name for f in usable[:1] if f.name == rows.column_names[0]]
    dates = [f.name for f in usable if pa.types.is_temporal(f.type)]
    # A later identifier alone refers to another table, as a rule.
    options: list[tuple[str, ...]] = [(name,) for name in (["id"] if "id" in named else []) + named[:1]]
    if len(rows) >= _ENOUGH_ROWS:
        candidates = list(dict.fromkeys(first + named + dates))[:_CANDIDATES]
        options += [(name,) for name in first if _looks_like_a_key(rows[name])]
        options += [each for width in range(2, _WIDEST + 1) for each in combinations(candidates, width)]
    return next((list(key) for key in options if len(rows) and is_unique(rows, list(key))), [])


def is_unique(rows: pa.Table, key: list[str]) -> bool:
    return len(rows.select(key).group_by(key).aggregate([])) == len(rows)


def _looks_like_a_key(values: pa.ChunkedArray) -> bool:
    """Codes, rising numbers and dates do. Names and amounts are unique only until the next file."""
    if pa.types.is_string(values.type):
        return bool(pc.all(pc.match_substring_regex(values, r"^(\S*\d\S*|[A-Z_-]+)$")).as_py())
    return pa.types.is_temporal(values.type) or bool(pc.all(pc.less(values[:-1], values[1:])).as_py())


def _can_identify(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_string(kind) or pa.types.is_temporal(kind))
