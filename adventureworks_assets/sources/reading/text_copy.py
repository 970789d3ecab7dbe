"""Writing a matched file's rows as Parquet text, which any engine reads fast and in parallel."""

from collections import Counter
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from adventureworks_assets.errors import Refusal
from adventureworks_assets.sources.reading.clutter import Clutter
from adventureworks_assets.sources.reading.evidence import Undecided
from adventureworks_assets.sources.reading.grid import Block, Shape
from adventureworks_assets.sources.reading.inference import infer_kinds
from adventureworks_assets.sources.reading.layout import (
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
from adventureworks_assets.sources.reading.matching import Match
from adventureworks_assets.sources.reading.respelling import Respeller

_CODED = pa.dictionary(pa.int32(), pa.string())


class _Parts:
    """Parquet files that hold only the columns needed so far; an engine reads a missing one as null."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._writer: Any = None
        self._count = 0
        self._types: dict[str, Any] = {}
        folder.mkdir(parents=True, exist_ok=True)
        for earlier in folder.iterdir():
            earlier.unlink()

    def write(self, columns: dict[str, Any]) -> None:
        rows = len(columns[LINE])
        if not columns.keys() <= self._types.keys():
            self.close()
            self._types |= {name: column.type for name, column in columns.items()}
            self._count += 1
            self._writer = pq.ParquetWriter(
                self._folder / f"{self._count}.parquet",
                pa.schema(self._types),
                use_dictionary=[name for name, kind in self._types.items() if kind != pa.string() and name != LINE],
                column_encoding={LINE: "DELTA_BINARY_PACKED"},
                write_statistics=[name for name, kind in self._types.items() if kind != _CODED],
                store_schema=False,
                write_batch_size=16_384,
            )
        arrays = [
            columns[name].cast(kind) if name in columns else pa.nulls(rows, kind) for name, kind in self._types.items()
        ]
        self._writer.write_table(pa.table(arrays, names=list(self._types)))

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()


class TextCopy:
    def __init__(self, match: Match, given: Mapping[str, str | None], delivery: int) -> None:
        self._match, self._delivery = match, delivery
        layout, positions, header = match.layout, match.positions, match.header
        named = [n for n in positions.values() if header.cells[n].strip()]
        dates = frozenset(positions[field.name] for field in layout.fields if field.kind == "date")
        self._shape = Shape(header.line, len(header.cells), max(named, default=0) + 1, dates)
        self._clutter = Clutter(header.cells, self._shape, [positions[name] for name in layout.key])
        self._respeller = Respeller(match.grid, given)
        self._fields = layout.fields or self._inferred_fields()

    def _inferred_fields(self) -> tuple[Field, ...]:
        match = self._match
        kinds = infer_kinds(
            self._clutter.remove(match.grid.blocks(self._shape)), match.positions, match.grid.text_columns
        )
        return tuple(
            Field(name, kind)
            for name, kind in kinds.items()
            if kind != "empty" or match.header.cells[match.positions[name]].strip()
        )

    def write(self, folder: Path) -> Reading:
        """One pass as a rule; a second if evidence late in the file overturns how it began."""
        choices = self._respeller.date_order, self._respeller.decimal_mark
        years = self._write_once(folder)
        causes, settled = [], []
        for choice in choices:
            try:
                settled.append(choice.settle())
            except Refusal as refusal:
                causes.append(str(refusal))
        if causes:
            raise Undecided("; also ".join(causes))
        if not all(settled):
            years = self._write_once(folder)
        header, used = self._match.header.cells, set(self._match.positions.values())
        return Reading(
            version=self._match.layout.version,
            rows=years.total(),
            years=dict(sorted(years.items())),
            skipped_lines=self._clutter.skipped,
            sheet=self._match.grid.sheet,
            dates=(min(self._days), max(self._days)) if self._days else None,
            header=header,
            kinds={field.name: field.kind for field in self._fields},
            extra_columns=[cell.strip() for n, cell in enumerate(header) if n not in used and cell.strip()],
            renamed=self._match.renamed,
            shown={c.setting: c.options[next(iter(c.proofs))] for c in choices if len(c.proofs) == 1},
            assumed={name: value for choice in choices for name, value in choice.assumed.items()},
        )

    def _write_once(self, folder: Path) -> Counter[int]:
        parts = _Parts(folder)
        years: Counter[int] = Counter()
        self._days: list[date] = []
        try:
            for block in self._clutter.remove(self._match.grid.blocks(self._shape)):
                columns = self._columns(block)
                counted = columns[YEAR].to_numpy()
                first = int(counted.min())
                years.update({first + n: int(rows) for n, rows in enumerate(np.bincount(counted - first)) if rows})
                parts.write(columns)
        finally:
            parts.close()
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
        return [pc.if_else(mask, "", column.cast(pa.string())) for column in block.columns]
