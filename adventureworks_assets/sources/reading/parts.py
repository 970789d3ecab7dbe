"""A packed table folder as one grid. Its lines are counted on from part to part."""

import json
import tarfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from adventureworks_assets.errors import Refusal
from adventureworks_assets.sources import limits
from adventureworks_assets.sources.reading.grid import Block, Grid, Row, Shape, likely_header
from adventureworks_assets.sources.reading.text_stream import Content


class _Part(NamedTuple):
    name: str
    grid: Grid
    header: Row
    folder_columns: dict[str, str]


class FolderGrid(Grid):
    def __init__(self, path: Path, open_part: Callable[[Content], Sequence[Grid]]) -> None:
        self._parts: list[_Part] = []
        with tarfile.open(path, "r:") as packed:
            first, *members = packed.getmembers()
        with Content(path, first).open() as file:
            index = json.load(file)
        for member in members:
            try:
                headed = likely_header(open_part(Content(path, member)))
            except Refusal as refusal:
                raise Refusal(f"its part {member.name}: {refusal}") from None
            if headed:
                self._parts.append(_Part(member.name, *headed, index["parts"][member.name]))
        self._names: list[str] = index.get("columns") or self._names_of_all_parts()
        limits.enforce(len(self._names), limits.COLUMNS, "its number of columns")
        self.top = [Row(0, self._names)]
        texts = {part.header.cells[n] for part in self._parts for n in part.grid.text_columns}
        self.text_columns = frozenset(n for n, name in enumerate(self._names) if name in texts)
        if self._parts:
            _, grid, header, _ = self._parts[0]
            self.delimiter, self.epoch = grid.delimiter, grid.epoch
            self.top += [row for row in grid.top if row.line > header.line]

    def _names_of_all_parts(self) -> list[str]:
        names: dict[str, None] = {}
        for part in self._parts:
            cells = part.header.cells
            if len(set(filter(None, cells))) < sum(map(bool, cells)):
                raise Refusal(f"its part {part.name} has no header, or a column that stands twice")
            # In text, a first row of data would pass for new columns.
            least = min(len(names), len(cells)) if part.grid.delimiter else min(len(names), 1)
            if len(names.keys() & cells) < least:
                raise Refusal(f"its parts {self._parts[0].name} and {part.name} have different headers, or none")
            names |= dict.fromkeys(cells)
        return list(names | dict.fromkeys(name for part in self._parts for name in part.folder_columns))

    def blocks(self, shape: Shape) -> Iterator[Block]:
        """Small parts are joined, because each block has a fixed cost and becomes a row group."""
        waiting: list[Block] = []
        cells = 0
        for block in self._blocks_of_parts(shape):
            if waiting and [c.type for c in block.columns] != [c.type for c in waiting[0].columns]:
                yield _joined(waiting)
                waiting, cells = [], 0
            waiting.append(block)
            if (cells := cells + len(block.lines) * shape.width) > 500_000:
                yield _joined(waiting)
                waiting, cells = [], 0
        if waiting:
            yield _joined(waiting)

    def _blocks_of_parts(self, shape: Shape) -> Iterator[Block]:
        last = 0
        for part in self._parts:
            own, before = {name: n for n, name in enumerate(part.header.cells)}, last
            places = {n: own[name] for n, name in enumerate(self._names) if name in own}
            repetitive, whole = (
                frozenset(places[n] for n in each if n in places) for each in (shape.repetitive, shape.whole)
            )
            width = len(part.header.cells)
            for block in part.grid.blocks(Shape(part.header.line, width, width, repetitive, whole)):
                columns = [
                    block.columns[own[name]] if name in own else _constant(part.folder_columns.get(name, ""), block)
                    for name in self._names
                ]
                ragged = {n + before: row._replace(line=n + before) for n, row in block.ragged.items()}
                last = before + int(block.lines[-1])
                yield Block(columns, block.lines + before, ragged)


def _constant(value: str, block: Block) -> pa.Array:
    return pa.DictionaryArray.from_arrays(np.zeros(len(block.lines), np.int32), [value], safe=False)


def _joined(blocks: list[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    columns = [pa.concat_arrays(parts) for parts in zip(*(block.columns for block in blocks), strict=True)]
    ragged = {line: row for block in blocks for line, row in block.ragged.items()}
    return Block(columns, np.concatenate([block.lines for block in blocks]), ragged)
