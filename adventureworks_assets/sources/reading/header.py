"""How a row, taken as a header, fits a table's columns."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property

from adventureworks_assets.sources.reading.grid import Grid, Row
from adventureworks_assets.sources.reading.layout import Field, Layout, snake_case, squash

DeleteWhen = Mapping[str, list[str]]

_SIGNS = {"%": "percent", "$": "dollars", "€": "euros", "£": "pounds", "#": "number", "+": "plus", "<": "under"}
_SPELLED = str.maketrans({sign: f" {word} " for sign, word in (_SIGNS | {">": "over"}).items()})
_LIKENESS = 0.7


def distinct(cells: Sequence[str]) -> Sequence[str]:
    """The cells, with signs spelled out where nothing else tells two apart, as in `Margin %` and `Margin $`."""
    if len(set(map(squash, cells))) == len(cells):
        return cells
    counts = Counter(map(squash, cells))
    return [cell.translate(_SPELLED) if squash(cell) and counts[squash(cell)] > 1 else cell for cell in cells]


def applicable_renames(header: Sequence[str], renames: Mapping[str, str]) -> dict[str, str]:
    names = set(map(squash, distinct(header))) if renames else set()
    spellings = ((squash(s), ours) for theirs, ours in renames.items() for s in (theirs, theirs.translate(_SPELLED)))
    return {name: ours for name, ours in spellings if name in names}


def applicable_delete_when(header: Sequence[str], rule: DeleteWhen) -> dict[str, list[str]]:
    names = set(map(squash, header))
    return {column: values for column, values in rule.items() if squash(column) in names}


def renamed_cells(header: Sequence[str], renamed: Mapping[str, str]) -> list[str]:
    return [renamed.get(squash(cell), cell) for cell in distinct(header)] if renamed else list(distinct(header))


@dataclass(frozen=True)
class Match:
    layout: Layout
    grid: Grid
    header: Row
    positions: dict[str, int]
    renamed: dict[str, str]
    delete_when: dict[str, list[str]] = field(default_factory=dict)
    """Only for columns that the file has."""

    @classmethod
    def of(cls, layout: Layout, grid: Grid, row: Row, renames: Mapping[str, str], rule: DeleteWhen) -> "Match":
        renamed = applicable_renames(row.cells, renames)
        places = {squash(cell): n for n, cell in enumerate(renamed_cells(row.cells, renamed))}
        positions = {f.name: places.pop(squash(f.name)) for f in layout.fields if squash(f.name) in places}
        for each in layout.fields:
            for alias in map(squash, each.aliases):
                if each.name not in positions and alias in places:
                    positions[each.name] = places.pop(alias)
        return cls(layout, grid, row, positions, renamed, applicable_delete_when(row.cells, rule))

    @cached_property
    def names(self) -> list[str]:
        return [squash(cell) for cell in renamed_cells(self.header.cells, self.renamed)]

    @cached_property
    def markers(self) -> dict[int, set[str]]:
        """By position, the values that mark a row as a deletion, in lower case."""
        names = [squash(cell) for cell in self.header.cells]
        return {names.index(squash(c)): {v.strip().lower() for v in values} for c, values in self.delete_when.items()}

    @cached_property
    def unknown(self) -> dict[int, str]:
        """The header's cells that nothing explains. A column mapped to no name is explained."""
        used, added = {*self.positions.values(), *self.markers}, {"", *map(squash, self.layout.added)}
        cells = enumerate(self.header.cells)
        return {n: cell.strip() for n, cell in cells if n not in used and self.names[n] not in added}

    @cached_property
    def absent(self) -> list[Field]:
        return [each for each in self.layout.fields if each.name not in self.positions]

    @cached_property
    def lacking(self) -> list[Field]:
        """The absent columns that the table cannot do without."""
        return [each for each in self.absent if each.required or each.name in self.layout.key]

    @property
    def has_key(self) -> bool:
        return bool(self.layout.key) and all(name in self.positions for name in self.layout.key)

    @property
    def rows_below(self) -> list[Row]:
        return [row for row in self.grid.top if row.line > self.header.line and "".join(row.cells).strip()]

    @cached_property
    def likely_renamings(self) -> dict[str, str]:
        """For an absent column, the unknown one that is spelled much like it, or stands in its place."""
        found = self._in_place()
        for each in self.absent:
            likeness = {cell: _likeness(each.name, cell) for cell in self.unknown.values()}
            if likeness and max(likeness.values()) >= _LIKENESS:
                found[each.name] = max(likeness, key=likeness.__getitem__)
        return found

    def _in_place(self) -> dict[str, str]:
        gaps: dict[int, list[Field]] = {}
        after = 0
        for each in self.layout.fields:
            if each.name in self.positions:
                after = self.positions[each.name] + 1
            else:
                gaps.setdefault(after, []).append(each)
        found: dict[str, str] = {}
        for start, gap in gaps.items():
            if all(n in self.unknown and self._could_hold(n, each) for n, each in enumerate(gap, start)):
                found |= {each.name: self.unknown[n] for n, each in enumerate(gap, start)}
        return found

    def _could_hold(self, position: int, wanted: Field) -> bool:
        values = [cell for row in self.rows_below for cell in row.cells[position : position + 1] if cell.strip()]
        sign = r"[^\W\d]" if wanted.kind == "text" else r"." if wanted.kind == "boolean" else r"\d"
        return not values or any(re.search(sign, value) for value in values)


def _likeness(name: str, cell: str) -> float:
    """A shared first word counts for nothing: ProductRisk is not like ProductSKU, but SKU is."""
    ours, theirs = name.split("_"), snake_case(cell).split("_")
    if len(ours) > 1 and len(theirs) > 1 and ours[0] == theirs[0]:
        ours, theirs = ours[1:], theirs[1:]
    first, second = "".join(ours), "".join(theirs)
    shorter, longer = sorted((first, second), key=len)
    if len(shorter) > 1 and (longer.startswith(shorter) or longer.endswith(shorter)):
        return 0.9
    return SequenceMatcher(None, first, second).ratio()
