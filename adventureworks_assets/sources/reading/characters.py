"""Questions about all the cells of a text column, answered from its bytes, which costs a fraction of going by cell."""

from typing import Any

import numpy as np
import pyarrow as pa


def _bytes(column: Any) -> tuple[Any, Any] | None:
    """The bytes of all cells, and each cell's length. None unless every cell is plain text, and has some."""
    if column.type != pa.string() or column.null_count or not len(column):
        return None
    _, offsets, data = column.buffers()
    ends = np.frombuffer(offsets, np.int32, len(column) + 1, 4 * column.offset)
    lengths = ends[1:] - ends[:-1]
    return (np.frombuffer(data, np.uint8)[ends[0] : ends[-1]], lengths) if lengths.min() else None


def _digits(column: Any) -> tuple[Any, Any] | None:
    # A byte below the first digit wraps around.
    found = _bytes(column)
    return (digits, found[1]) if found and (digits := found[0] - ord("0")).max() < 10 else None


def is_digits(column: Any) -> bool:
    return _digits(column) is not None


def whole_numbers(column: Any) -> Any:
    """The cells as 32-bit numbers if each is one to nine bare digits; else None."""
    if not (found := _digits(column)):
        return None
    digits, lengths = found
    if len(digits) == len(lengths):
        return pa.array(digits.astype(np.int32))
    return column.cast(pa.int32()) if lengths.max() <= 9 else None


def is_bare(column: Any) -> bool:
    """Whether every cell is ASCII without spaces or small letters, as codes are: nothing to trim or to raise."""
    found = _bytes(column)
    return bool(found and found[0].min() > ord(" ") and found[0].max() < ord("a"))
