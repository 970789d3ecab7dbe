"""One local file: which tables it is for, and its rows as a text copy, under the user's settings."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from posixpath import basename

from adventureworks_assets.configuration import Configuration, ExtraTable, matches
from adventureworks_assets.digest import digest
from adventureworks_assets.errors import Refusal
from adventureworks_assets.settings import Settings
from adventureworks_assets.sources.base import DATA_FILE
from adventureworks_assets.sources.reading.copy_files import CopyFiles
from adventureworks_assets.sources.reading.evidence import Given
from adventureworks_assets.sources.reading.formats import is_table_folder, open_grids, refusing_damage
from adventureworks_assets.sources.reading.grid import Grid, likely_header
from adventureworks_assets.sources.reading.header import applicable_delete_when, applicable_renames
from adventureworks_assets.sources.reading.layout import Layout, Reading, reader_version, snake_case, squash
from adventureworks_assets.sources.reading.matching import (
    NO_TABLE,
    Match,
    Matcher,
    Mismatch,
    Unrelated,
    hinted_table,
    match_extra,
    refuse_if_headless,
    require_header,
)
from adventureworks_assets.sources.reading.text_copy import TextCopy

__all__ = ["Contents", "Reader", "Unrelated", "extra_rule"]


@dataclass(frozen=True)
class Contents:
    matches: list[Match]
    """One for a file; for a workbook, one for each sheet to load."""
    left_alone: dict[str, str] = field(default_factory=dict)
    """The sheets that are not loaded, with the reason."""


def extra_rule(file: str, configuration: Configuration) -> tuple[str, ExtraTable] | None:
    """The extra table that takes this file, and its rule."""
    for name, rule in configuration.extra.items():
        if rule.takes(file):
            if not rule.one_per_file:
                return name, rule
            stem = re.sub(r"(\.\w+)(\.gz)?$", "", basename(file))
            own = re.sub(r"[^a-z0-9]+", "_", snake_case(stem)).strip("_")[:50]
            return own if own[:1].isalpha() else f"{name}_{own}".rstrip("_"), rule
    return None


class Reader:
    def __init__(self, settings: Settings, layouts: Sequence[Layout], taken: Collection[str]) -> None:
        """`taken` holds the names that an extra table cannot have."""
        self._settings, self._configuration = settings, settings.configuration
        self._layouts, self._taken = layouts, taken
        self.rules = digest(reader_version(), self._configuration.model_dump(), self._layouts)

    def is_ignored(self, name: str) -> bool:
        return matches(name, self._configuration.ignore)

    def likely_table(self, name: str) -> str | None:
        """Going by the name alone."""
        if rule := extra_rule(name, self._configuration):
            return rule[0]
        hinted = self._hinted(name, is_data=bool(DATA_FILE.search(name)))
        return hinted.table if hinted else None

    def _hinted(self, name: str, is_data: bool) -> Layout | None:
        return hinted_table(basename(name), self._layouts) if is_data else None

    def identify(self, name: str, path: Path, earlier_table: str | None) -> Contents:
        """`earlier_table` has a delivery under this name, whose successor cannot be just passed over."""
        extra = extra_rule(name, self._configuration)
        if extra and extra[0] in self._taken:
            raise Refusal(f"it would be the extra table {extra[0]}, a name that is taken; exclude or rename it")
        hinted = self._hinted(name, bool(DATA_FILE.search(name)) or is_table_folder(path))
        try:
            with refusing_damage():
                grids = open_grids(path)
                if grids and grids[0].sheet is not None:
                    return self._identify_sheets(name, grids, hinted, earlier_table)
                return Contents([self._match(name, grids, hinted, earlier_table)])
        except Mismatch:
            raise
        except Refusal as refusal:
            if table := earlier_table or (extra[0] if extra else hinted and hinted.table):
                raise Mismatch(table, str(refusal)) from None
            raise Unrelated(str(refusal)) from None
        except Unrelated as why:
            if not earlier_table:
                raise
            cause = f"it replaces a file of {earlier_table} but has no header of that table"
            raise Mismatch(earlier_table, cause if str(why) == NO_TABLE else f"{cause}: {why}") from None

    def _match(
        self, name: str, grids: Sequence[Grid], hinted: Layout | None, earlier_table: str | None, is_alone: bool = True
    ) -> Match:
        columns, delete_when = self._configuration.columns, self._configuration.form_of(name).delete_when or {}
        if extra := extra_rule(name, self._configuration):
            match = match_extra(extra[0], grids, columns, delete_when)
            require_header(match)
            if missing := [column for column in extra[1].key if snake_case(column) not in match.positions]:
                raise Mismatch(extra[0], f"the key column {missing[0]} of {extra[0]} is missing")
            return match
        try:
            return Matcher(self._layouts, columns, delete_when).match(grids, hinted, name, earlier_table)
        except Unrelated:
            # Among other sheets, any note with a number would look like a row of a narrow table.
            if hinted and (is_alone or len(hinted.fields) > 2):
                refuse_if_headless(grids, hinted)
            raise

    def _identify_sheets(
        self, name: str, grids: Sequence[Grid], hinted: Layout | None, earlier_table: str | None
    ) -> Contents:
        patterns, extra = self._configuration.form_of(name).sheets, extra_rule(name, self._configuration)
        reasons = {grid: _why_not_chosen(grid, patterns) for grid in grids}
        chosen = [grid for grid in grids if not reasons[grid]]
        if extra and len(chosen) > 1 and patterns is None:
            reasons |= _unlike_the_others(chosen)
        found, failures = [], []
        for grid in chosen:
            try:
                if not reasons[grid] and any("".join(row.cells).strip() for row in grid.top):
                    hint = hinted_table(str(grid.sheet), self._layouts) or hinted
                    found.append(self._match(name, [grid], hint, earlier_table, is_alone=len(chosen) == 1))
            except Unrelated as why:
                reasons[grid] = str(why)
            except Mismatch as mismatch:
                failures.append(Mismatch(mismatch.table, f"sheet {grid.sheet}: {mismatch}"))
        if failures:
            raise Mismatch(failures[0].table, "; ".join(map(str, failures)))
        left_alone = {str(grid.sheet): reason for grid, reason in reasons.items() if reason}
        if found:
            return Contents(found, left_alone)
        if not left_alone:
            raise Refusal("it is empty: it has no header")
        causes = "; ".join(f"sheet {sheet}: {reason}" for sheet, reason in left_alone.items())
        raise Unrelated(NO_TABLE if set(left_alone.values()) == {NO_TABLE} else causes)

    def read(self, name: str, match: Match, number: int, copy: CopyFiles, assumed: Mapping[str, str]) -> Reading:
        """`assumed` decides what the file and the settings leave open. Raises Undecided if nothing does."""
        with refusing_damage():
            return TextCopy(match, Given(self._given(name), habits=assumed), number).write(copy)

    def read_again(self, name: str, table: str, reading: Reading, path: Path, number: int, copy: CopyFiles) -> Reading:
        """What decided the first reading still holds, unless a setting now says otherwise."""
        renames, delete_when = {table: self._renames(table, reading)}, self._delete_when(name, reading)
        own = [layout for layout in self._layouts if layout.table == table]
        with refusing_damage():
            grids = [grid for grid in open_grids(path) if reading.sheet in (None, grid.sheet)]
            if own:
                match = Matcher(own, renames, delete_when).match_again(grids)
            else:
                match = match_extra(table, grids, renames, delete_when)
            if match is None:
                raise Refusal(f"it no longer fits {table}")
            return TextCopy(match, Given(self._given(name), earlier=reading.assumed), number).write(copy)

    def would_read_otherwise(self, name: str, table: str, reading: Reading) -> bool:
        given = self._given(name)
        return (
            reading.version != self.version_for(table)
            or self._renames(table, reading) != reading.renamed
            or self._delete_when(name, reading) != reading.delete_when
            or any(given.get(setting, value) != value for setting, value in reading.assumed.items())
        )

    def version_for(self, table: str) -> str:
        return next((layout for layout in self._layouts if layout.table == table), Layout(table)).version

    def _renames(self, table: str, reading: Reading) -> dict[str, str]:
        return reading.renamed | applicable_renames(reading.header, self._configuration.columns.get(table, {}))

    def _delete_when(self, name: str, reading: Reading) -> dict[str, list[str]]:
        given = self._configuration.form_of(name).delete_when
        return reading.delete_when if given is None else applicable_delete_when(reading.header, given)

    def _given(self, name: str) -> dict[str, str]:
        open_questions = {"date_order", "decimal_mark"}
        sources = self._settings, self._configuration.form_of(name)
        return {k: v for each in sources for k, v in each.model_dump(include=open_questions, exclude_none=True).items()}


def _why_not_chosen(grid: Grid, patterns: list[str] | None) -> str | None:
    if patterns is None:
        return grid.set_aside and f"{grid.set_aside}; to load it, name it in `sheets`"
    return None if matches(str(grid.sheet), patterns) else "`sheets` does not choose it"


def _unlike_the_others(sheets: Sequence[Grid]) -> dict[Grid, str | None]:
    """An extra table takes the first sheet with columns and rows, and those that share most of its columns."""
    headers = {grid: headed[1] for grid in sheets if (headed := likely_header([grid]))}
    names = {grid: set(map(squash, header.cells)) - {""} for grid, header in headers.items()}
    first = max(names, key=lambda grid: (len(names[grid]) > 1, grid.top[-1] != headers[grid]), default=sheets[0])
    return {
        grid: f"its columns are not those of sheet {first.sheet}; choose with `sheets`"
        for grid, own in names.items()
        if grid is not first and 2 * len(own & names[first]) < len(names[first])
    }
