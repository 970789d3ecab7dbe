"""One local file: which tables it is for, and its rows as a text copy, under the user's settings."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from adventureworks_assets.configuration import Configuration, ExtraTable, matches
from adventureworks_assets.digest import digest
from adventureworks_assets.errors import Refusal
from adventureworks_assets.settings import Settings
from adventureworks_assets.sources.reading.formats import open_grids, refusing_damage
from adventureworks_assets.sources.reading.layout import Layout, Reading, reader_version, snake_case
from adventureworks_assets.sources.reading.matching import (
    Match,
    Mismatch,
    applicable_renames,
    hinted_table,
    match_extra,
    match_table,
)
from adventureworks_assets.sources.reading.text_copy import TextCopy


class Unrelated(Exception):
    """A file that belongs to no table; the message says why."""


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
            stem = re.sub(r"(\.\w+)(\.gz)?$", "", file.rpartition("/")[2])
            own = re.sub(r"[^a-z0-9]+", "_", snake_case(stem)).strip("_")[:50]
            return own if own[:1].isalpha() else f"{name}_{own}".rstrip("_"), rule
    return None


def _with_key(match: Match, key: Iterable[str]) -> Match:
    if missing := [name for name in key if snake_case(name) not in match.positions]:
        raise Mismatch(match.layout.table, f"the key column {missing[0]} of {match.layout.table} is missing")
    return match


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
        hinted = hinted_table(name, self._layouts)
        return hinted.table if hinted else None

    def identify(self, name: str, path: Path, earlier_table: str | None) -> Contents:
        """`earlier_table` has a delivery under this name, whose successor cannot be just passed over."""
        table = earlier_table or self.likely_table(name)
        extra = extra_rule(name, self._configuration)
        if extra and extra[0] in self._taken:
            raise Refusal(f"it would be the extra table {extra[0]}, a name that is taken; exclude or rename it")
        try:
            with refusing_damage():
                grids = open_grids(path)
                if extra:
                    return Contents(
                        [_with_key(match_extra(extra[0], grids, self._configuration.columns), extra[1].key)]
                    )
                match = match_table(name, grids, self._layouts, self._configuration.columns)
        except Mismatch:
            raise
        except Refusal as refusal:
            if table:
                raise Mismatch(table, str(refusal)) from None
            raise Unrelated(str(refusal)) from None
        if match is None and earlier_table:
            raise Mismatch(earlier_table, f"it replaces a file of {earlier_table} but has no header of that table")
        if match is None:
            raise Unrelated("its columns are those of no table")
        return Contents([match])

    def read(self, name: str, match: Match, number: int, folder: Path, assumed: Mapping[str, str]) -> Reading:
        """`assumed` decides what the file and the settings leave open. Raises Undecided if nothing does."""
        with refusing_damage():
            return TextCopy(match, {**assumed, **self._given(name)}, number).write(folder)

    def read_again(self, name: str, table: str, reading: Reading, path: Path, number: int, folder: Path) -> Reading:
        """What decided the first reading still holds, unless a setting now says otherwise."""
        renames = {table: self._renames(table, reading)}
        with refusing_damage():
            grids, own = open_grids(path), [layout for layout in self._layouts if layout.table == table]
            match = match_table(name, grids, own, renames) if own else match_extra(table, grids, renames)
        if match is None:
            raise Refusal(f"it no longer fits {table}")
        return self.read(name, match, number, folder, reading.assumed)

    def would_read_otherwise(self, name: str, table: str, reading: Reading) -> bool:
        given = self._given(name)
        return (
            reading.version != self.version_for(table)
            or self._renames(table, reading) != reading.renamed
            or any(given.get(setting, value) != value for setting, value in reading.assumed.items())
        )

    def version_for(self, table: str) -> str:
        return next((layout for layout in self._layouts if layout.table == table), Layout(table)).version

    def _renames(self, table: str, reading: Reading) -> dict[str, str]:
        return reading.renamed | applicable_renames(reading.header, self._configuration.columns.get(table, {}))

    def _given(self, name: str) -> dict[str, str]:
        open_questions = {"date_order", "decimal_mark"}
        sources = self._settings, self._configuration.form_of(name)
        return {k: v for each in sources for k, v in each.model_dump(include=open_questions, exclude_none=True).items()}
