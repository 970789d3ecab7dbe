"""Check a file's header, and the table that it belongs to."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from adventureworks_assets.errors import Refusal
from adventureworks_assets.sources import limits
from adventureworks_assets.sources.reading.grid import TOP_ROWS, Grid, Row
from adventureworks_assets.sources.reading.layout import Layout, snake_case, squash

Renames = Mapping[str, Mapping[str, str]]
"""For each table, a file's name for a column and the table's."""

_DATA_FILE = re.compile(r"(?i)\.(csv|tsv|jsonl|ndjson|xlsx|xlsm|xls|parquet)(\.gz)?$")


class Mismatch(Refusal):
    """A file that is meant for a table but does not fit it."""

    def __init__(self, table: str, cause: str) -> None:
        super().__init__(cause)
        self.table = table


@dataclass(frozen=True)
class Match:
    layout: Layout
    grid: Grid
    header: Row
    positions: dict[str, int]
    renamed: dict[str, str]


def hinted_table(name: str, layouts: Sequence[Layout]) -> Layout | None:
    """The table that a data file's name suggests."""
    stem = name.rpartition("/")[2].lower()
    hits = [(len(hit[0]), layout) for layout in layouts if (hit := re.search(layout.name_hint, stem))]
    return max(hits, key=lambda hit: hit[0])[1] if hits and _DATA_FILE.search(name) else None


def applicable_renames(header: list[str], renames: Mapping[str, str]) -> dict[str, str]:
    names = {squash(cell) for cell in header}
    return {squash(theirs): ours for theirs, ours in renames.items() if squash(theirs) in names}


def _names(row: Row, renamed: Mapping[str, str]) -> list[str]:
    return [squash(renamed.get(name, name)) for name in map(squash, row.cells)]


def match_table(name: str, grids: Sequence[Grid], layouts: Sequence[Layout], renames: Renames) -> Match | None:
    """None if the file belongs to no table. Columns decide; the name helps with a poor or narrow match."""
    hinted = hinted_table(name, layouts)
    sheets: dict[str | None, Match] = {}
    for grid in grids:
        for match in _candidates(grid, layouts, renames):
            best = sheets.get(grid.sheet)
            if _is_plausible(match, hinted) and (best is None or _rank(match, hinted) > _rank(best, hinted)):
                sheets[grid.sheet] = match
    if not sheets:
        _refuse_if_headless(grids, hinted)
        return None
    match = max(sheets.values(), key=lambda found: _rank(found, hinted))
    holding = [str(sheet) for sheet, found in sheets.items() if _holds_rows(found)]
    if len(holding) > 1:
        raise Mismatch(match.layout.table, f"its sheets {', '.join(holding)} each hold a table; save each as a file")
    match = sheets[holding[0]] if holding and match.grid.sheet else match
    _require_columns(match)
    return match


def _holds_rows(match: Match) -> bool:
    below = (row for row in match.grid.top if row.line > match.header.line)
    return _is_complete(match) and any("".join(row.cells).strip() for row in below)


def _candidates(grid: Grid, layouts: Sequence[Layout], renames: Renames) -> list[Match]:
    wanted = {layout.table: {squash(field.name): field.name for field in layout.fields} for layout in layouts}
    known = {name for names in wanted.values() for name in names}
    known |= {squash(name) for mapping in renames.values() for name in mapping}
    found = []
    for row in grid.top:
        if not known.isdisjoint(map(squash, row.cells)):
            for layout in layouts:
                columns, renamed = (wanted[layout.table], applicable_renames(row.cells, renames.get(layout.table, {})))
                positions = {columns[name]: n for n, name in enumerate(_names(row, renamed)) if name in columns}
                found.append(Match(layout, grid, row, positions, renamed))
            if any(_is_complete(match) and len(match.positions) > 3 for match in found):
                break
    return found


def _is_complete(match: Match) -> bool:
    return len(match.positions) == len(match.layout.fields)


def _is_plausible(match: Match, hinted: Layout | None) -> bool:
    share = len(match.positions) / len(match.layout.fields)
    if len(match.layout.fields) == 1:
        # Many files have a Date column; a calendar is called so, or has nothing else.
        alone = all(len(re.findall(r"[^,;\t|]+", ",".join(row.cells))) <= 1 for row in match.grid.top[:2])
        return share == 1 and (match.layout is hinted or alone)
    return share > 0.7 or (match.layout is hinted and share >= 0.5)


def _rank(match: Match, hinted: Layout | None) -> tuple[int, bool, bool]:
    return len(match.positions), _is_complete(match), match.layout is hinted


def _require_columns(match: Match) -> None:
    table, cells = match.layout.table, match.header.cells
    limits.enforce(len(cells), limits.COLUMNS, "its number of columns")
    counts = Counter(_names(match.header, match.renamed))
    causes = [f"column {name} stands twice" for name in match.positions if counts[squash(name)] > 1]
    spare = {squash(cell): cell.strip() for n, cell in enumerate(cells) if n not in match.positions.values()}
    spare.pop("", None)
    for field in match.layout.fields:
        if field.name not in match.positions:
            title = field.name.title().replace("_", "").replace("Sku", "SKU")
            nearest = [spare[name] for name in get_close_matches(squash(field.name), spare, n=1, cutoff=0)]
            advice = f' (nearest: "{nearest[0]}"; if that is it, map it under [columns.{table}])' if nearest else ""
            causes.append(f"column {title} of {table} is missing{advice}")
    if causes:
        raise Mismatch(table, "; ".join(causes))


def _refuse_if_headless(grids: Sequence[Grid], hinted: Layout | None) -> None:
    if hinted is None:
        return
    firsts = [next((row.cells for row in grid.top if "".join(row.cells).strip()), []) for grid in grids]
    if not any(firsts):
        raise Mismatch(hinted.table, "it is empty: it has no header")
    if any(cells[0].startswith("version https://git-lfs") for cells in firsts if cells):
        raise Mismatch(hinted.table, "it is a Git LFS pointer, not the file; run git lfs pull")
    typed = [n for n, field in enumerate(hinted.fields) if field.kind != "text"]
    for cells in firsts:
        if len(cells) == len(hinted.fields) and all(re.search(r"\d", cells[n]) for n in typed):
            names = ", ".join(field.name for field in hinted.fields)
            raise Mismatch(hinted.table, f"it has no header in its first {TOP_ROWS} rows; expected {names}")


def match_extra(table: str, grids: Sequence[Grid], renames: Renames) -> Match:
    """For a table without a contract, the header is the first full row under the best-fitting delimiter."""
    headed = [(grid, header) for grid in grids if (header := _first_full_row(grid))]
    if not headed:
        raise Mismatch(table, "it is empty: it has no header")
    if len({grid.sheet for grid, _ in headed}) > 1:
        raise Mismatch(table, "it has several filled sheets; save each as a file")

    def fit(pair: tuple[Grid, Row]) -> tuple[bool, int, int]:
        grid, header = pair
        alike = sum(len(row.cells) == len(header.cells) for row in grid.top)
        return (
            len(header.cells) > 1 and 2 * alike >= sum(bool(row.cells) for row in grid.top),
            alike,
            len(header.cells),
        )

    grid, header = max(headed, key=fit)
    limits.enforce(len(header.cells), limits.COLUMNS, "its number of columns")
    renamed = applicable_renames(header.cells, renames.get(table, {}))
    names = [snake_case(renamed.get(squash(cell), cell)) or f"column_{n}" for n, cell in enumerate(header.cells, 1)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise Mismatch(table, f"column {twice[0]} stands twice")
    return Match(Layout(table), grid, header, {name: n for n, name in enumerate(names)}, renamed)


def _first_full_row(grid: Grid) -> Row | None:
    filled = [sum(bool(cell.strip()) for cell in row.cells) for row in grid.top]
    widths = Counter(count for count in filled if count)
    usual = max(widths, key=lambda count: (widths[count], count), default=0)
    return next((row for row, count in zip(grid.top, filled, strict=True) if usual and 2 * count > usual), None)
