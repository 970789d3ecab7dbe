"""One local file: which table it is for, and its rows as a text copy, under the user's settings."""

from collections.abc import Iterable
from pathlib import Path

from adventureworks_assets.assets.catalog import RESERVED, Catalog
from adventureworks_assets.assets.extra import extra_rule
from adventureworks_assets.configuration import matches
from adventureworks_assets.digest import digest
from adventureworks_assets.errors import Refusal
from adventureworks_assets.lake.ledger import Delivery
from adventureworks_assets.settings import Settings
from adventureworks_assets.sources.reading.formats import open_grids, refusing_damage
from adventureworks_assets.sources.reading.layout import NO_YEAR, Kind, Reading, reader_version, snake_case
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


def _with_key(match: Match, key: Iterable[str]) -> Match:
    if missing := [name for name in key if snake_case(name) not in match.positions]:
        raise Mismatch(match.layout.table, f"the key column {missing[0]} of {match.layout.table} is missing")
    return match


class Intake:
    def __init__(self, settings: Settings, catalog: Catalog) -> None:
        self._settings, self._configuration = settings, settings.configuration
        self._layouts = catalog.layouts
        self._taken = RESERVED | {table.name for table in catalog.tables if table.contract}
        self.rules = digest(reader_version(), self._configuration.model_dump(), self._layouts)

    def is_ignored(self, name: str) -> bool:
        return matches(name, self._configuration.ignore)

    def likely_table(self, name: str) -> str | None:
        """Going by the name alone."""
        if rule := extra_rule(name, self._configuration):
            return rule[0]
        hinted = hinted_table(name, self._layouts)
        return hinted.table if hinted else None

    def identify(self, name: str, path: Path, earlier: Delivery | None) -> Match:
        """`earlier` is the delivery that stands under this name; its successor cannot be just passed over."""
        table = earlier.table if earlier else self.likely_table(name)
        extra = extra_rule(name, self._configuration)
        if extra and extra[0] in self._taken:
            raise Refusal(f"it would be the extra table {extra[0]}, a name that is taken; exclude or rename it")
        try:
            with refusing_damage():
                grids = open_grids(path)
                if extra:
                    return _with_key(match_extra(extra[0], grids, self._configuration.columns), extra[1].key)
                match = match_table(name, grids, self._layouts, self._configuration.columns)
        except Mismatch:
            raise
        except Refusal as refusal:
            if table:
                raise Mismatch(table, str(refusal)) from None
            raise Unrelated(str(refusal)) from None
        if match is None and earlier:
            raise Mismatch(earlier.table, f"it replaces a file of {earlier.table} but has no header of that table")
        if match is None:
            raise Unrelated("its columns are those of no table")
        return match

    def read(self, name: str, match: Match, number: int, folder: Path, assumed: dict[str, str]) -> Reading:
        with refusing_damage():
            return TextCopy(match, assumed | self._given(name), number).write(folder)

    def guess(self, match: Match) -> Reading:
        """A stand-in, for planning, that could hold any year."""
        kinds: dict[str, Kind] = dict.fromkeys(match.positions, "empty")
        return Reading(version="unread", rows=0, years=dict.fromkeys([NO_YEAR, *self._settings.years], 0), kinds=kinds)

    def read_again(self, delivery: Delivery, path: Path, folder: Path) -> Reading:
        """What decided the first reading still holds, unless a setting now says otherwise."""
        renames = {delivery.table: self._renames(delivery)}
        with refusing_damage():
            grids, own = (open_grids(path), [layout for layout in self._layouts if layout.table == delivery.table])
            match = (
                match_table(delivery.name, grids, own, renames) if own else match_extra(delivery.table, grids, renames)
            )
        if match is None:
            raise Refusal(f"it no longer fits {delivery.table}")
        return self.read(delivery.name, match, delivery.number, folder, delivery.reading.assumed)

    def would_read_otherwise(self, delivery: Delivery) -> bool:
        reading, given = delivery.reading, self._given(delivery.name)
        fields = [{f.name: f.kind for f in layout.fields} for layout in self._layouts if layout.table == delivery.table]
        return (
            reading.version != reader_version()
            or any(kinds != reading.kinds for kinds in fields)
            or self._renames(delivery) != reading.renamed
            or any(given.get(setting, value) != value for setting, value in reading.assumed.items())
        )

    def _renames(self, delivery: Delivery) -> dict[str, str]:
        configured = self._configuration.columns.get(delivery.table, {})
        return delivery.reading.renamed | applicable_renames(delivery.reading.header, configured)

    def _given(self, name: str) -> dict[str, str]:
        given = self._settings.model_dump(include={"date_order", "decimal_mark"}, exclude_none=True)
        for pattern, form in self._configuration.files.items():
            if matches(name, [pattern]):
                given |= form.model_dump(exclude_none=True)
        return given
