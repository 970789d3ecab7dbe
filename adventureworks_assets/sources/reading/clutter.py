"""Leaving out what is not data: blank rows, repeated headers, rulers, titles and footnotes.

Prose counts as a title or footnote only next to a header or at the end of the file. Between data
rows it may be a damaged row, so it stays and is quarantined where it can be seen.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from adventureworks_assets.errors import Refusal
from adventureworks_assets.sources.reading.characters import is_digits
from adventureworks_assets.sources.reading.grid import Block, Row, Shape, as_text, blocks_of
from adventureworks_assets.sources.reading.header import Match
from adventureworks_assets.sources.reading.layout import squash
from adventureworks_assets.sources.reading.respelling import all_true
from adventureworks_assets.sources.reading.spelling import looks_like_date

_RULER = re.compile(r"[-=_*~#+|\s\x1a]*|(<{7}|>{7}|\|{7}) .*")
_FENCE = re.compile(r"```\w*")
_TOTAL = re.compile(r"(?i)(grand |sub)?totals?:?")
_LONGEST_FOOTNOTE = 200


class Clutter:
    def __init__(self, match: Match, shape: Shape) -> None:
        layout = match.layout
        self._shape, self._markers = shape, match.markers
        self._key = [match.positions[name] for name in layout.key]
        self._has_text_key = all(field.kind == "text" for field in layout.fields if field.name in layout.key)
        self._names = [squash(cell) for cell in match.header.cells]
        self._named = [n for n, name in enumerate(self._names[: shape.needed]) if name] or [0]
        self._few = max(2, len(self._named) // 2)
        self._notes: list[Row] = []
        self._last_blank = -1
        self.skipped = 0

    def remove(self, blocks: Iterable[Block]) -> Iterator[Block]:
        self.skipped, self._notes = 0, []
        for block in blocks:
            suspects = self._suspects(block)
            dropped, kept_notes, previous = [], [], -1
            taken = (as_text(column.take(suspects)).to_pylist() for column in block.columns if len(suspects))
            for index, cells in zip(suspects.tolist(), zip(*taken, strict=True), strict=True):
                line = int(block.lines[index])
                row = block.ragged.get(line) or Row(line, list(cells))
                verdict = self._judge(row)
                if verdict == "data" or index > previous + 1 or len(self._notes) > _LONGEST_FOOTNOTE:
                    kept_notes += self._take_notes()
                if verdict == "header":
                    self.skipped += len(self._take_notes())
                if verdict == "note":
                    self._notes.append(row)
                if verdict != "data":
                    dropped.append(index)
                self.skipped += verdict in ("blank", "header")
                previous = index
            if previous < len(block.lines) - 1:
                kept_notes += self._take_notes()
            yield from blocks_of(kept_notes, self._shape)
            if len(dropped) < len(block.lines):
                yield _without(block, dropped)
        self.skipped += len(self._take_notes())

    def _take_notes(self) -> list[Row]:
        notes, self._notes = self._notes, []
        return notes

    def _suspects(self, block: Block) -> Any:
        """The few rows worth a closer look: an empty or header-like cell where a data row has a value."""
        mask = np.isin(block.lines, list(block.ragged)) if block.ragged else np.zeros(len(block.lines), bool)
        probes = {self._named[min(1, len(self._named) - 1)], self._named[-1]}
        for position in probes:
            mask |= self._is_void_or_name(block.columns[position])
        if self._key and len(self._named) <= 3:
            first = as_text(block.columns[self._named[0]])
            mask |= pc.match_substring_regex(first, r"\pL{3}").to_numpy(zero_copy_only=False)
        return np.flatnonzero(mask)

    def _is_void_or_name(self, column: Any) -> Any:
        if pa.types.is_integer(column.type):
            return column.is_null().to_numpy(zero_copy_only=False)
        if pa.types.is_dictionary(column.type):
            found = self._is_void_or_name(column.dictionary)
            return found[column.indices.to_numpy()] if found.any() else np.zeros(len(column), bool)
        if is_digits(column):
            return np.zeros(len(column), bool)
        # Compiling the pattern below costs more than a small file's rows, so dates pass it by.
        numbered = any(name[:1].isdigit() for name in self._names)
        digits = pc.ascii_is_decimal(column if numbered else pc.utf8_slice_codeunits(column, 0, 1))
        found = np.zeros(len(column), bool)
        if not all_true(digits):
            others = pc.indices_nonzero(pc.invert(digits))
            squashed = pc.replace_substring_regex(pc.utf8_lower(column.take(others)), r"[^\pL\pN]+", "")
            found[others.filter(pc.is_in(squashed, pa.array(["", *self._names]))).to_numpy()] = True
        return found

    def _judge(self, row: Row) -> Literal["data", "blank", "header", "note"]:
        filled = {n: text for n, cell in enumerate(row.cells) if (text := cell.strip())}
        if any(filled.get(n, "").lower() in values - {""} for n, values in self._markers.items()):
            return "data"
        if (
            not filled
            or _FENCE.fullmatch(" ".join(filled.values()))
            or (self._key and _RULER.fullmatch(" ".join(filled.values())))
        ):
            self._last_blank = row.line
            return "blank"
        names = {n: squash(text) for n, text in filled.items()}
        if {self._names[n] for n in self._named} <= set(names.values()):
            if any(names.get(n) != self._names[n] for n in self._named):
                raise Refusal(f"line {row.line} repeats the header with its columns in another order; split the file")
            return "header"
        return "note" if self._is_note(row, filled) else "data"

    def _is_note(self, row: Row, filled: dict[int, str]) -> bool:
        position, text = next(iter(filled.items()))
        sentence = bool(re.search(r"[\s:]", text) and re.search(r"[^\W\d_]{3}", text))
        if position > self._named[0] or looks_like_date(text) or (not sentence and re.search(r"\d", text)):
            return False
        if _TOTAL.fullmatch(text) and len(filled) < len(self._named):
            return True
        if not self._key or (self._has_text_key and all(n in filled for n in self._key)):
            # Where any text could be a key, only its place and shape tell a note from a sparse row.
            follows_gap = bool(self._notes) or self._last_blank == row.line - 1
            apart = sentence and (follows_gap or len(row.cells) < self._shape.needed)
            labelled = bool(self._key) and (": " in text or (follows_gap and len(row.cells) == 1))
            return len(filled) == 1 < len(self._named) and (apart or labelled)
        if all(n != position and re.search(r"\d", filled.get(n, "")) for n in self._key):
            return False
        ragged = len(row.cells) != self._shape.width
        return len(filled) <= max(1, len(self._named) // 2) or (sentence and (ragged or len(filled) <= self._few))


def _without(block: Block, indices: list[int]) -> Block:
    if not indices:
        return block
    keep = np.ones(len(block.lines), bool)
    keep[indices] = False
    gone = set(block.lines[indices].tolist())
    # Decoded, so that no value of a dropped row lingers in a dictionary as evidence.
    columns = [as_text(column.filter(pa.array(keep))) for column in block.columns]
    return Block(columns, block.lines[keep], {line: row for line, row in block.ragged.items() if line not in gone})
