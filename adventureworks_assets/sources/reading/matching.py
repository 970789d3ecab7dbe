"""Finding a file's header, and the table that it belongs to."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import partial
from itertools import groupby
from posixpath import basename

from adventureworks_assets.errors import Refusal
from adventureworks_assets.sources import limits
from adventureworks_assets.sources.reading.grid import FAR_ROWS, Grid, Row, likely_header
from adventureworks_assets.sources.reading.header import (
    DeleteWhen,
    Match,
    applicable_delete_when,
    applicable_renames,
    renamed_cells,
)
from adventureworks_assets.sources.reading.layout import Field, Layout, snake_case, squash
from adventureworks_assets.sources.reading.spelling import looks_like_date, read_number

Renames = Mapping[str, Mapping[str, str]]
"""For each table, a file's name for a column and the table's."""

NO_TABLE = "its columns are those of no table"
_YEAR = re.compile(r"(19|20)\d\d")


class Mismatch(Refusal):
    """A file that is meant for a table but does not fit it."""

    def __init__(self, table: str, cause: str) -> None:
        super().__init__(cause)
        self.table = table


class Unrelated(Exception):
    """A file that belongs to no table; the message says why."""


def hinted_table(name: str, layouts: Sequence[Layout]) -> Layout | None:
    """The table that the name of a file, folder or sheet suggests. A table without a hint goes by its own name."""
    patterns = [(each.name_hint or re.escape(each.table).replace("_", r"[\W_]*"), each) for each in layouts]
    hits = [(len(hit[0]), layout) for pattern, layout in patterns if (hit := re.search(pattern, name.lower()))]
    return max(hits, key=lambda hit: hit[0])[1] if hits else None


class Matcher:
    def __init__(self, layouts: Sequence[Layout], renames: Renames, delete_when: DeleteWhen) -> None:
        self._layouts, self._renames, self._delete_when = layouts, renames, delete_when
        self._known = {squash(name) for each in layouts for f in each.fields for name in (f.name, *f.aliases)}
        self._known |= {squash(name) for mapping in renames.values() for name in mapping}

    def match(self, grids: Sequence[Grid], hinted: Layout | None, path: str, earlier_table: str | None) -> Match:
        """`grids` are the ways to see one file or sheet. Columns decide; names help with a poor match or a tie."""
        is_plausible = partial(_is_plausible, hinted=hinted, path=path)
        found = self._in_tops(grids, is_plausible)
        if not (best := _best(found, is_plausible)):
            far = (match for grid in grids for match in self._candidates(grid, grid.far_rows()))
            found += [match for match in far if len(match.positions) > 1]
            best = _best(found, is_plausible)
        if not best:
            raise Unrelated(_resemblance(max(found, key=_rank, default=None)))
        match = _settle_tie(best, hinted, path, earlier_table)
        if _is_report(match, hinted, path):
            if match.markers:
                raise Mismatch(match.layout.table, _resemblance(match))
            raise Unrelated(_resemblance(match))
        _require_columns(match, match.likely_renamings)
        return match

    def match_again(self, grids: Sequence[Grid]) -> Match | None:
        """For a file that was loaded, and so is not judged anew. Of several sheets, the one with rows."""
        found = self._in_tops(grids, lambda match: not match.lacking)
        if all(match.lacking for match in found):
            found += [match for grid in grids for match in self._candidates(grid, grid.far_rows())]
        match = max(found, key=lambda match: (_rank(match), bool(match.rows_below)), default=None)
        if match:
            _require_columns(match, {})
        return match

    def _in_tops(self, grids: Sequence[Grid], will_do: Callable[[Match], bool]) -> list[Match]:
        """A grid that does not split its rows gives one column at most, which cannot outrank two."""
        found = [match for grid in grids if grid.splits for match in self._candidates(grid, grid.top)]
        if any(len(match.positions) > 1 for match in _best(found, will_do)):
            return found
        return [match for grid in grids for match in self._candidates(grid, grid.top)]

    def _candidates(self, grid: Grid, rows: Iterable[Row]) -> Iterator[Match]:
        for row in rows:
            if not self._known.isdisjoint(map(squash, row.cells)):
                found = [
                    Match.of(layout, grid, row, self._renames.get(layout.table, {}), self._delete_when)
                    for layout in self._layouts
                ]
                yield from (match for match in found if match.positions)
                if any(not match.lacking and len(match.positions) > 3 for match in found):
                    return


def _share(match: Match) -> float:
    return len(match.positions) / len(match.layout.fields)


def _is_named_after_table(match: Match, path: str) -> bool:
    """`Products 2024.csv` is, and `risky_products.csv` is not."""
    name = match.grid.sheet or basename(path).partition(".")[0]
    return re.sub(r"\d", "", squash(name)).rstrip("s") == squash(match.layout.table).rstrip("s")


def _is_plausible(match: Match, hinted: Layout | None, path: str) -> bool:
    if match.markers and match.has_key:
        return True
    if len(match.layout.fields) == 1:
        # Many files have a Date column; a calendar is called so, or has nothing else.
        width = sum(bool(cell.strip()) for cell in match.header.cells)
        narrow = all(len(re.findall(r"[^,;\t|~]+", ",".join(row.cells))) <= width for row in match.grid.top[:2])
        return match.layout is hinted or (narrow and not match.unknown)
    # Few columns may be required, so those that the file has must be mostly the table's.
    outnumbered = 0 if _is_named_after_table(match, path) else 3 * len(match.unknown)
    if not match.lacking and len(match.positions) > max(len(match.layout.key), 1, outnumbered):
        return True
    return _share(match) > 0.7 or (match.layout is hinted and _share(match) >= 0.5)


def _is_report(match: Match, hinted: Layout | None, path: str) -> bool:
    """A selection of a table's columns with others of its own. Dated rows with their key are never passed over."""
    if match.has_key and (match.layout.dated_by or (match.markers and match.layout is hinted)):
        return False
    if not match.lacking and (len(match.unknown) == 1 or _is_named_after_table(match, path)):
        return False
    selects = len(match.absent) > 1 or _share(match) <= 0.5
    return selects and bool(match.unknown) and not match.likely_renamings


def _rank(match: Match) -> tuple[int, bool]:
    return len(match.positions), not match.lacking


def _best(found: list[Match], will_do: Callable[[Match], bool]) -> list[Match]:
    """Of those that will do, all of the highest rank."""
    ranks = groupby(sorted(found, key=_rank, reverse=True), _rank)
    return next(filter(None, (list(filter(will_do, tied)) for _, tied in ranks)), [])


def _settle_tie(tied: list[Match], hinted: Layout | None, path: str, earlier_table: str | None) -> Match:
    layouts = [match.layout for match in tied]
    names = [hinted_table(part, layouts) for part in reversed(path.split("/"))]
    for table in (*(layout.table for layout in (hinted, *names) if layout), earlier_table):
        if named := [match for match in tied if match.layout.table == table]:
            return named[0]
    fewest = min(len(match.absent) for match in tied)
    closest = [match for match in tied if len(match.absent) == fewest]
    if len(tables := sorted({match.layout.table for match in closest})) > 1 and not closest[0].lacking:
        raise Mismatch(tables[0], f"its columns fit {' and '.join(tables)} alike; put the table's name in its name")
    return closest[0]


def _title(column: Field) -> str:
    return column.name.title().replace("_", "").replace("Sku", "SKU")


def _resemblance(match: Match | None) -> str:
    if match is None or (len(match.positions) < 2 and (_share(match) != 0.5 and not match.markers)):
        return NO_TABLE
    table, others = match.layout.table, list(match.unknown.values())
    seen = f"it has {len(match.positions)} of the {len(match.layout.fields)} columns of {table}"
    if others:
        seen += f" and others ({', '.join(others[:3])}{', ...' * (len(others) > 3)}), like a report"
    if match.lacking and not match.markers:
        return (
            f"{seen}; to load it, give it {', '.join(map(_title, match.lacking))} or map them under [columns.{table}]"
        )
    return f'{seen}; to load it, map the others to a column or to "" under [columns.{table}]' if others else seen


def _require_columns(match: Match, renamings: Mapping[str, str]) -> None:
    table = match.layout.table
    limits.enforce(len(match.header.cells), limits.COLUMNS, "its number of columns")
    counts = Counter(match.names)
    causes = [f"column {name} stands twice" for name, n in match.positions.items() if counts[match.names[n]] > 1]
    # A feed of deletions needs only the key; reading it shows whether every row is one.
    needed = [] if match.markers and match.has_key else match.lacking
    spare = {squash(cell): cell for cell in match.unknown.values()}
    for column in match.absent:
        if column in needed or column.name in renamings:
            close = (spare[name] for name in get_close_matches(squash(column.name), spare, n=1, cutoff=0))
            nearest = renamings.get(column.name) or next(close, None)
            otherwise = "" if column in needed else ', and if not, map it to ""'
            advice = f' (nearest: "{nearest}"; if that is it, map it under [columns.{table}]{otherwise})'
            causes.append(f"column {_title(column)} of {table} is missing{advice if nearest else ''}")
    if causes:
        raise Mismatch(table, "; ".join(causes))


def refuse_if_headless(grids: Sequence[Grid], hinted: Layout) -> None:
    firsts = [next((row.cells for row in grid.top if "".join(row.cells).strip()), []) for grid in grids]
    if not any(firsts):
        raise Mismatch(hinted.table, "it is empty: it has no header")
    if any(cells[0].startswith("version https://git-lfs") for cells in firsts if cells):
        raise Mismatch(hinted.table, "it is a Git LFS pointer, not the file; run git lfs pull")
    typed = [n for n, field in enumerate(hinted.fields) if field.kind != "text"]
    # The last rows count too, for a header that lies below more rows than are searched.
    for cells in firsts + [grid.last_row() for grid in grids if len(typed) > 2]:
        if len(cells) == len(hinted.fields) and all(re.search(r"\d", cells[n]) for n in typed):
            names = ", ".join(field.name for field in hinted.fields)
            raise Mismatch(hinted.table, f"it has no header in its first {FAR_ROWS:,} rows; expected {names}")


def match_extra(table: str, grids: Sequence[Grid], renames: Renames, delete_when: DeleteWhen) -> Match:
    """For a table without a contract, from the ways to see one file or sheet."""
    if not (headed := likely_header(grids)):
        raise Mismatch(table, "it is empty: it has no header")
    grid, header = headed
    limits.enforce(len(header.cells), limits.COLUMNS, "its number of columns")
    renamed = applicable_renames(header.cells, renames.get(table, {}))
    names = [snake_case(cell) or f"column_{n}" for n, cell in enumerate(renamed_cells(header.cells, renamed), 1)]
    positions = {name: n for n, name in enumerate(names)}
    match = Match(Layout(table), grid, header, positions, renamed, applicable_delete_when(header.cells, delete_when))
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        require_header(match)
        raise Mismatch(table, f"column {twice[0]} stands twice")
    return match


def require_header(match: Match) -> None:
    """A mapped column is the user's word that the first row holds names."""
    if (match.header.line or match.grid.delimiter) and not match.renamed and _is_like_its_rows(match):
        first, table = ", ".join(match.header.cells[:4]), match.layout.table
        raise Mismatch(
            table,
            f"it has no header: its first row ({first}) is like those below; add a row of names or, "
            f"if these are names, map one of them under [columns.{table}]",
        )


def _is_like_its_rows(match: Match) -> bool:
    header = match.header.cells
    rows = [row.cells for row in match.rows_below if len(row.cells) == len(header) and row.cells != header]
    columns = [(cell.strip(), [row[n].strip() for row in rows if row[n].strip()]) for n, cell in enumerate(header)]
    typed = [(cell, values) for cell, values in columns if cell and _commonest_sort(values or [cell]) != "text"]
    if not typed:
        return sum(values.count(cell) for cell, values in columns) > 1
    # Years, or 1, 2, 3, may well name columns of numbers.
    numbers = [int(cell) for cell, _ in typed if re.fullmatch(r"\d{1,4}", cell)]
    if len(numbers) == len(typed) > 2 and numbers == list(range(numbers[0], numbers[0] + len(numbers))):
        return False
    if all(_YEAR.fullmatch(cell) and not all(map(_YEAR.fullmatch, values)) for cell, values in typed):
        return False
    return all(_commonest_sort([cell]) == _commonest_sort(values or [cell]) for cell, values in typed)


def _commonest_sort(cells: list[str]) -> str:
    def sort(cell: str) -> str:
        return "date" if looks_like_date(cell) else "text" if read_number(cell) == (None, None) else "number"

    return Counter(map(sort, cells)).most_common(1)[0][0]
