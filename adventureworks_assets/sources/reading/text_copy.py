"""Writing a matched file's rows as Parquet text, which any engine reads fast and in parallel."""

from collections import Counter
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date
from itertools import islice
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from adventureworks_assets.errors import Refusal
from adventureworks_assets.sources.reading.clutter import Clutter
from adventureworks_assets.sources.reading.copy_files import CopyFiles
from adventureworks_assets.sources.reading.evidence import Given, Undecided
from adventureworks_assets.sources.reading.grid import Block, Shape, as_text
from adventureworks_assets.sources.reading.inference import infer_kinds
from adventureworks_assets.sources.reading.layout import (
    DELETED,
    DELIVERY,
    FAULT,
    LINE,
    NO_YEAR,
    RAW,
    YEAR,
    Field,
    Reading,
    parsed,
)
from adventureworks_assets.sources.reading.matching import Match, Mismatch
from adventureworks_assets.sources.reading.respelling import Respeller
from adventureworks_assets.sources.reading.spelling import CELL_ERRORS, UNCALCULATED

Item = TypeVar("Item")


def _ahead(items: Iterator[Item]) -> Generator[Item, None, None]:
    """Make the next item in a thread while this one is used. Arrow frees the interpreter, so two cores work."""
    # A thread would cost a small file more than its rows do.
    yield from islice(items, 1)
    if (item := next(items, None)) is None:
        return
    with ThreadPoolExecutor(1) as thread:
        while item is not None:
            coming = thread.submit(next, items, None)
            yield item
            item = coming.result()


def _shape(match: Match) -> Shape:
    header, positions = match.header, match.positions
    kinds = {positions[field.name]: field.kind for field in match.layout.fields if field.name in positions}
    named = [n for n in (*positions.values(), *match.markers) if header.cells[n].strip()]
    dates = frozenset(n for n, kind in kinds.items() if kind == "date")
    whole = frozenset(n for n, kind in kinds.items() if kind in ("int", "long"))
    return Shape(header.line, len(header.cells), max(named, default=0) + 1, dates, whole)


def inferred_fields(match: Match, any_spelling: bool = False) -> tuple[Field, ...]:
    shape = _shape(match)
    blocks = Clutter(match, shape).remove(match.grid.blocks(shape))
    return tuple(
        Field(name, kind)
        for name, kind in infer_kinds(blocks, match.positions, match.grid.text_columns, any_spelling).items()
        if kind != "empty" or match.header.cells[match.positions[name]].strip()
    )


class TextCopy:
    def __init__(self, match: Match, given: Given, delivery: int) -> None:
        self._match, self._delivery, self._shape = match, delivery, _shape(match)
        self._clutter = Clutter(match, self._shape)
        self._respeller = Respeller(match.grid, given)
        self._fields = tuple(f for f in match.layout.fields if f.name in match.positions) or inferred_fields(match)

    def write(self, copy: CopyFiles) -> Reading:
        try:
            return self._write(copy)
        except Exception:
            # The error may be kept for the run's message, and its frames with it.
            copy.discard()
            raise

    def _write(self, copy: CopyFiles) -> Reading:
        """One pass as a rule; a second if evidence late in the file overturns how it began."""
        choices = self._respeller.date_order, self._respeller.decimal_mark
        years = self._write_once(copy)
        causes, settled = [], []
        for choice in choices:
            try:
                settled.append(choice.settle())
            except Refusal as refusal:
                causes.append(str(refusal))
        if causes:
            raise Undecided("; also ".join(causes))
        if not all(settled):
            years = self._write_once(copy)
        return Reading(
            version=self._match.layout.version,
            rows=years.total(),
            years=dict(sorted(years.items())),
            skipped_lines=self._clutter.skipped,
            sheet=self._match.grid.sheet,
            dates=(min(self._days), max(self._days)) if self._days else None,
            header=self._match.header.cells,
            kinds={field.name: field.kind for field in self._fields},
            extra_columns=list(self._match.unknown.values()),
            deletions=self._deletions,
            delete_when=self._match.delete_when,
            notes=[*(note for choice in choices for note in choice.notes), *self._notes.values()],
            renamed=self._match.renamed,
            shown={c.setting: c.options[next(iter(c.proofs))] for c in choices if len(c.proofs) == 1},
            assumed={name: value for choice in choices for name, value in choice.assumed.items()},
        )

    def _write_once(self, copy: CopyFiles) -> Counter[int]:
        copy.discard()
        years: Counter[int] = Counter()
        self._days: list[date] = []
        self._deletions = 0
        self._notes: dict[str, str] = {}
        blocks = _ahead(self._match.grid.blocks(self._shape))
        with closing(blocks), closing(_ahead(map(self._columns, self._clutter.remove(blocks)))) as read:
            for columns in read:
                counted = columns[YEAR].to_numpy()
                first = int(counted.min())
                years.update({first + n: int(rows) for n, rows in enumerate(np.bincount(counted - first)) if rows})
                copy.add(columns)
        return years

    def _columns(self, block: Block) -> dict[str, Any]:
        rows = len(block.lines)
        columns = {
            DELIVERY: pa.array(np.full(rows, self._delivery, np.int32)),
            LINE: pa.array(block.lines),
            YEAR: pa.array(np.full(rows, NO_YEAR, np.int32)),
        }
        cells = block.columns
        if block.ragged:
            cells = self._note_ragged(block, columns)
        if self._match.markers:
            columns[DELETED] = self._deleted(block, cells)
        if self._match.grid.has_error_cells:
            cells = self._without_errors(block, cells, columns)
        for field in self._fields:
            respelled = self._respeller.respell(cells[self._match.positions[field.name]], field)
            if respelled.written is not None:
                columns[field.name] = respelled.written
            if respelled.values is not None:
                columns[parsed(field.name, field.kind)] = respelled.values
            if field.name == self._match.layout.dated_by:
                self._days += filter(None, pc.min_max(respelled.values).as_py().values())
                if self._match.layout.by_year:
                    columns[YEAR] = respelled.years.dictionary_decode()
        return columns

    def _note_ragged(self, block: Block, columns: dict[str, Any]) -> list[Any]:
        """Keep a ragged row's text and blank its cells, which may be cut or shifted and prove nothing."""
        mask = pa.array(np.isin(block.lines, list(block.ragged)))
        rows = [block.ragged[line] for line in sorted(block.ragged)]
        faults = [f"the row has {len(row.cells)} cells, the header {self._shape.width}" for row in rows]
        for name, values in ((FAULT, faults), (RAW, [row.raw for row in rows])):
            columns[name] = pc.replace_with_mask(pa.nulls(len(mask), pa.string()), mask, pa.array(values))
        return [pc.if_else(mask, "", as_text(column)) for column in block.columns]

    def _deleted(self, block: Block, cells: list[Any]) -> Any:
        match, whole = self._match, ~np.isin(block.lines, list(block.ragged))
        deleted = np.zeros(len(whole), bool)
        for position, values in match.markers.items():
            marks = pc.utf8_lower(pc.utf8_trim_whitespace(as_text(cells[position])))
            deleted |= whole & pc.is_in(marks, pa.array(values, pa.string())).to_numpy(zero_copy_only=False)
        if match.lacking and len(kept := block.lines[whole & ~deleted]):
            table, names = match.layout.table, ", ".join(field.name for field in match.lacking)
            raise Mismatch(table, f"line {kept[0]} is no deletion, so it needs these columns of {table}: {names}")
        self._deletions += int(deleted.sum())
        return pa.array(deleted)

    def _without_errors(self, block: Block, cells: list[Any], columns: dict[str, Any]) -> list[Any]:
        """A workbook's error fails as a number or date by itself, but would pass for text."""
        cells, layout = list(cells), self._match.layout
        for field in self._fields:
            position = self._match.positions[field.name]
            if (index := pc.index(cells[position], UNCALCULATED).as_py()) >= 0:
                raise Refusal(
                    f"the formula for {field.name} on line {block.lines[index]} was never calculated; "
                    "open the workbook in a spreadsheet program, recalculate and save it"
                )
            errors = pc.is_in(cells[position], pa.array(CELL_ERRORS))
            if field.kind != "text" or (index := pc.index(errors, True).as_py()) < 0:
                continue
            if layout.fields and (field.required or field.name in layout.key):
                earlier = columns.get(FAULT, pa.nulls(len(errors), pa.string()))
                columns[FAULT] = pc.if_else(errors, f"{field.name} is an error in the workbook", earlier)
            else:
                first = f"{cells[position][index]} on line {block.lines[index]}"
                self._notes.setdefault(field.name, f"its errors in {field.name}, such as {first}, were left empty")
                cells[position] = pc.if_else(errors, "", cells[position])
        return cells
