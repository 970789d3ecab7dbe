"""Answers from a column's bytes, against the same answers cell by cell."""

import re

import pyarrow as pa
from hypothesis import example, given
from hypothesis import strategies as st

from adventureworks_assets.sources.reading.characters import is_bare, is_digits, whole_numbers

CELLS = st.text("0123456789", max_size=11) | st.text("09/:xA`a -\0\u00a0\u0663", max_size=3)


@given(st.lists(CELLS, min_size=1, max_size=4), CELLS, CELLS)
@example(["", "12"], "", "")
@example(["0x10"], "", "")
@example(["1", "2"], "x", "y")
def test_a_slice_is_judged_by_its_own_cells(cells, before, after):
    column = pa.array([before, *cells, after])[1:-1]

    def all_fit(pattern):
        return all(re.fullmatch(pattern, cell) for cell in cells)

    numbers = whole_numbers(column)
    assert (numbers and numbers.to_pylist()) == (list(map(int, cells)) if all_fit("[0-9]{1,9}") else None)
    assert (is_digits(column), is_bare(column)) == (all_fit("[0-9]+"), all_fit("[!-`]+"))
